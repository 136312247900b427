"""The functions that `import placer` offers."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable
from typing import Any

from placer import loader
from placer.cluster import Cluster
from placer.core.edits import applied, under
from placer.core.errors import PlacerError
from placer.inventory.inputs import Input
from placer.inventory.objects import Inventory
from placer.oci.references import RegistrySettings
from placer.pipeline import images
from placer.pipeline.driver import Run
from placer.pipeline.stages import plan_only, rewrite
from placer.plan.planner import Planner
from placer.profile.choice import Options
from placer.profile.model import Profile
from placer.yamltext import limits
from placer.yamltext.source_file import SourceFile, decode

ProfileLike = Profile | str | os.PathLike[str]

_log = logging.getLogger("placer")


def load_profile(path_or_name: str | os.PathLike[str]) -> Profile:
    """Load a profile from a file, or a bundled one by name. A string with `/` or `.` is a file."""
    if isinstance(path_or_name, str):
        return loader.load([path_or_name])
    return loader.load([os.path.join(os.curdir, path_or_name)])


def apply(text: str, profile: ProfileLike, *, namespace: str | None = None, pool: str | None = None) -> str:
    """Return YAML or JSON text with its workloads placed, and no other character changed."""
    if not isinstance(text, str):
        raise PlacerError(f"apply takes text, not {type(text).__name__}; for a dict, use place")
    source = SourceFile.of_text("<text>", text)
    (rewritten,) = _run(rewrite, Input(source=source), profile, Options(namespace or "", pool or "")).rewrites
    return decode(source.edited(rewritten.splices))


def place(
    obj: dict[str, Any], profile: ProfileLike, *, namespace: str | None = None, pool: str | None = None
) -> dict[str, Any]:
    """Return a placed copy of an object or a List."""
    if not isinstance(obj, dict):
        raise PlacerError(f"place takes a dict, not {type(obj).__name__}; for text, use apply")
    data = _copy(obj, 0)
    run = _run(plan_only, Input.of_data(_as_json(data)), profile, Options(namespace or "", pool or ""))
    patch = [under(entry.found.route, change.edit) for entry, plan in run.written_plans for change in plan.changes]
    result: dict[str, Any] = _copy(applied(data, patch), 0)
    return result


def simulate(
    objects: Any, cluster: Any, profile: ProfileLike | None = None, *, release_name: str = ""
) -> dict[str, Any]:
    """Say whether a release would run on a cluster, as `placer simulate -o json` does.

    `objects` and `cluster` are each an object, a List, or a list of those. With no cluster, pass None and a profile.
    """
    from placer.pipeline.simulate import simulate as run
    from placer.report import simulation
    from placer.simulation.what_if import WhatIf

    if profile is not None and not isinstance(profile, Profile):
        profile = load_profile(profile)
    saved = Cluster.of(_documents(cluster, "cluster"))
    items = [_as_json(_copy(each, 0)) for each in _documents(objects, "objects")]
    inventory = Inventory([Input.of_data({"apiVersion": "v1", "kind": "List", "items": items})], cluster=saved)
    result = run(inventory, saved, profile or Profile(), WhatIf(), release_name=release_name)
    for note in result.notes:
        _log.log(logging.WARNING if note.is_warning else logging.INFO, "%s", note)
    return simulation.document(result)


def _documents(value: Any, name: str) -> list[dict[str, Any]]:
    """Return the objects of an argument. An empty YAML document is None, and holds none."""
    given = [value] if isinstance(value, dict | str | bytes) or not isinstance(value, Iterable) else list(value)
    for each in given:
        if each is not None and not isinstance(each, dict):
            raise PlacerError(f"{name} takes dicts, not {type(each).__name__}; load JSON or YAML text first")
    return [each for each in given if isinstance(each, dict)]


def _copy(value: Any, depth: int) -> Any:
    """Copy so that no two parts are one object, which `copy.deepcopy` would preserve."""
    if depth > limits.DEPTH:
        raise PlacerError(limits.TOO_DEEP)
    if isinstance(value, dict):
        return {key: _copy(each, depth + 1) for key, each in value.items()}
    return [_copy(each, depth + 1) for each in value] if isinstance(value, list | tuple) else value


def _as_json(value: Any) -> Any:
    """Turn what other YAML loaders give, such as dates, into the strings that kubectl sees."""
    if isinstance(value, dict):
        return {str(key): _as_json(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_as_json, value))
    return value if isinstance(value, str | int | float | None) else str(value)


def _run(command: Callable[[Inventory, Planner], Run], given: Input, profile: ProfileLike, options: Options) -> Run:
    if not isinstance(profile, Profile):
        profile = load_profile(profile)
    inventory = Inventory([given], namespace=options.namespace)
    run = command(inventory, images.planner(inventory, profile, options, RegistrySettings()))
    for note in run.notes:
        _log.log(logging.WARNING if note.is_warning else logging.INFO, "%s", note)
    return run
