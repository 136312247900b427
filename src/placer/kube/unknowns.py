"""What leaves it open whether a pod runs."""

from __future__ import annotations

from msgspec import Struct

ADD_IT = "add it to --cluster"


class Unknown(Struct, frozen=True):
    """Something that could keep a pod from running."""

    message: str
    fix: str = ""
    may_help: bool = False
    """Whether it could also get the pod a place that placer does not find."""
