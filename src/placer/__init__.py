"""Put Kubernetes workloads on the right nodes.

The names in `__all__` and `placer.torchx.place` are public. Every other module is private.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from placer.core.errors import PlacerError

if TYPE_CHECKING:
    from placer.api import apply, load_profile, place, simulate

__version__ = "0.2.0"
__all__ = ["PlacerError", "apply", "load_profile", "place", "simulate"]


def __getattr__(name: str) -> Any:
    # The command line imports this package too, and should pay only for what it runs.
    if name in __all__:
        return getattr(import_module("placer.api"), name)
    if name == "torchx":
        return import_module("placer.torchx")
    raise AttributeError(f"module 'placer' has no attribute {name!r}")
