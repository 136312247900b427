"""Changes as JSON Patch, and as `kubectl patch` commands."""

from __future__ import annotations

import json
import shlex
import string
from collections.abc import Iterator, Sequence
from typing import Any

from placer.core.edits import Add, Insert, json_patch, pointer
from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.core.locations import ResourceId
from placer.core.words import defused, printable
from placer.inventory.workload_objects import WorkloadObject
from placer.kube.paths import as_text, get
from placer.plan.draft import Change, edits_of
from placer.plan.planner import Plan

Plans = Sequence[tuple[WorkloadObject, Plan]]


def as_json(data: Any) -> str:
    """Return data as every JSON output spells it."""
    return defused(json.dumps(data, indent=2), "\\u{:04x}") + "\n"


def jsonpatch(plans: Plans) -> str:
    """Return a patch for each object that changes, relative to that object."""
    changed = ((entry, plan.changes) for entry, plan in plans if plan.changes)
    return as_json([record(entry.locate().file, entry.identity, entry.found.data, each) for entry, each in changed])


def record(file: str, identity: ResourceId | None, data: Any, changes: Sequence[Change]) -> dict[str, Any]:
    """Describe the patch of one object, or of a values file, which has no identity."""
    return {
        "file": file,
        "apiVersion": identity and identity.api_version,
        "kind": identity and identity.kind,
        "namespace": identity and (identity.namespace or None),
        "name": identity and identity.name,
        "patch": json_patch(data, edits_of(changes)),
    }


def kubectl(plans: Plans) -> tuple[str, list[Finding]]:
    """Return one shell command for each object that changes, and what to know before running them."""
    commands, notes = [], []
    for entry, plan in plans:
        if not plan.changes:
            continue
        identity = entry.identity
        if not get(entry.found.data, ("metadata", "name")):
            raise PlacerError("it has no name to patch; use the output of `kubectl get`", entry.locate())
        resource = identity.kind.lower() + (f".{identity.version}.{identity.group}" if identity.group else "")
        patch = [*_guards(entry, plan), *json_patch(entry.found.data, edits_of(plan.changes))]
        words = ["kubectl", "patch", "--type=json"]
        if identity.namespace:
            words.append(f"--namespace={identity.namespace}")
        words += [f"--patch={json.dumps(patch, separators=(',', ':'))}", "--", f"{resource}/{identity.name}"]
        commands.append(" ".join(map(_quoted, words)) + "\n")
        if problem := _what_else(entry, plan):
            notes.append(Finding(problem, entry.locate()))
    return "".join(commands), notes


def _quoted(word: str) -> str:
    """Quote a word for a shell. What must not be printed as it is goes into `$'...'` as escapes."""
    if printable(word) == word:
        return shlex.quote(word)
    plain = string.ascii_letters + string.digits + "/._-="
    content = word.encode(errors="backslashreplace")
    return "$'" + "".join(chr(byte) if chr(byte) in plain else f"\\x{byte:02x}" for byte in content) + "'"


def _guards(entry: WorkloadObject, plan: Plan) -> Iterator[dict[str, Any]]:
    """Make the patch fail if the object is no longer the one that was planned."""
    obj = entry.found.data
    if version := as_text(get(obj, ("metadata", "resourceVersion"))):
        yield {"op": "test", "path": "/metadata/resourceVersion", "value": version}
        return
    routes = []
    for change in plan.changes:
        # An index is right only if its whole list is as it was. A null tests for absence.
        depth = len(change.route) - isinstance(change.route[-1], int)
        while depth > 1 and get(obj, change.route[: depth - 1]) is None:
            depth -= 1
        routes.append(change.route[:depth])
    for route in dict.fromkeys(routes):
        yield {"op": "test", "path": pointer(route), "value": get(obj, route)}


def _what_else(entry: WorkloadObject, plan: Plan) -> str:
    obj = entry.found.data
    identity = entry.found.identity
    kind = identity.group, identity.kind
    if kind == ("", "Pod"):
        only_adds = all(isinstance(each.edit, Add | Insert) or get(obj, each.route) is None for each in plan.changes)
        if only_adds and all("tolerations" in each.route for each in plan.changes):
            return ""
        return "a live Pod is immutable but for added tolerations, so this patch will be refused; recreate the Pod"
    if kind == ("apps", "StatefulSet") and obj.get("status") and _unready(obj) > 0:
        ordinal = as_text(get(obj, ("spec", "ordinals", "start"))) or "0"
        is_first = not (get(obj, ("status", "readyReplicas")) or get(obj, ("status", "availableReplicas")))
        pod = f"{identity.name}-{ordinal}" if is_first else "the Pending one"
        return f"a StatefulSet does not replace a Pending pod, so delete {pod} after patching"
    if kind == ("batch", "Job"):
        is_waiting = get(obj, ("spec", "suspend")) is True and not get(obj, ("status", "startTime"))
        if is_waiting and not any("resources" in each.route for each in plan.changes):
            return ""
        return "a live Job's template is immutable unless it was created suspended; recreate the Job"
    return ""


def _unready(stateful_set: dict[str, Any]) -> int:
    made, ready, available = (
        get(stateful_set, ("status", key)) for key in ("replicas", "readyReplicas", "availableReplicas")
    )
    ready = ready or available
    return made - (ready if isinstance(ready, int) else 0) if isinstance(made, int) else 0
