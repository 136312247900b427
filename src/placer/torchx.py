"""Place a TorchX dry run before it is scheduled. torchx itself is never imported."""

from __future__ import annotations

from typing import Any, TypeVar

from placer import api
from placer.core.errors import PlacerError

__all__ = ["place"]

_Info = TypeVar("_Info")


def place(
    dryrun_info: _Info, profile: api.ProfileLike, *, namespace: str | None = None, pool: str | None = None
) -> _Info:
    """Edit the request in what `runner.dryrun` returned, and return that for `runner.schedule`.

    The namespace defaults to the one in the run's scheduler configuration.
    """
    request = getattr(dryrun_info, "request", None)
    resource = getattr(request, "resource", None)
    if request is None or not isinstance(resource, dict):
        raise PlacerError('this is not a Kubernetes dry run; pass the result of runner.dryrun(app, "kubernetes", cfg)')
    configured = (getattr(dryrun_info, "_cfg", None) or {}).get("namespace")
    request.resource = api.place(_plain(resource), profile, namespace=namespace or configured, pool=pool)
    return dryrun_info


def _plain(value: Any) -> Any:
    """Turn the Kubernetes client's models, whose attributes are in snake_case, into JSON data."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if names := getattr(value, "attribute_map", None):
        fields = {key: getattr(value, attribute) for attribute, key in names.items()}
        return {key: _plain(each) for key, each in fields.items() if each is not None}
    return value
