"""Answer one AdmissionReview."""

from __future__ import annotations

import json
from base64 import b64encode
from dataclasses import replace
from typing import Any

from placer.diagnostics.errors import PlacerError
from placer.diagnostics.words import printable
from placer.edits import json_patch
from placer.integrations.webhook.lookups import Lookups
from placer.integrations.webhook.owners import as_workload
from placer.kube.paths import as_map, as_text, get
from placer.plan.draft import Draft, edits_of
from placer.plan.planner import Placement, Planner, Status
from placer.profile.model import TOLERATE
from placer.report import streams

API_VERSION, KIND = "admission.k8s.io/v1", "AdmissionReview"
OUTCOMES = PATCHED, UNCHANGED, IGNORED, WARNED, DENIED = ("patched", "unchanged", "ignored", "warned", "denied")
_LONGEST_WARNING = 1000


class Malformed(Exception):
    """The body is not an AdmissionReview."""


class Reviewer:
    """Places Pods as they are created. `planner` may be swapped at any time."""

    def __init__(self, planner: Planner, lookups: Lookups, *, deny: bool) -> None:
        self.planner = planner
        self._lookups = lookups
        self._deny = deny

    async def review(self, body: bytes) -> tuple[dict[str, Any], str]:
        """Return the answer, and its outcome for the metrics."""
        request = _request(body)
        try:
            response, outcome = await self._respond(request)
        except Exception as error:
            # Whatever went wrong, the API server gets an answer. A bug's text might quote the pod.
            problem = str(error) if isinstance(error, PlacerError) else f"internal error ({type(error).__name__})"
            problem = printable(problem)[:_LONGEST_WARNING]
            streams.say([printable(f"{as_text(request.get('namespace'))}: a pod was not placed: {problem}")])
            if self._deny:
                response, outcome = {"allowed": False, "status": {"code": 403, "message": f"placer: {problem}"}}, DENIED
            else:
                response, outcome = {"warnings": [f"placer left this pod unchanged: {problem}"]}, WARNED
        response = {"uid": request["uid"], "allowed": True, **response}
        return {"apiVersion": API_VERSION, "kind": KIND, "response": response}, outcome

    async def _respond(self, request: dict[str, Any]) -> tuple[dict[str, Any], str]:
        pod = as_map(request.get("object"))
        kind = as_map(request.get("kind")) or {"kind": pod.get("kind")}
        is_pod = kind.get("kind") == "Pod" and not kind.get("group") and not request.get("subResource")
        if not (is_pod and request.get("operation") == "CREATE"):
            return {}, IGNORED
        if not isinstance(pod.get("spec"), dict):
            raise PlacerError("it has no spec")
        placement = await self._place(pod, as_text(request.get("namespace") or get(pod, ("metadata", "namespace"))))
        if placement.status is Status.CONFLICT and placement.conflict:
            raise placement.conflict
        response: dict[str, Any] = {}
        if warnings := [f"placer: {printable(each.text)}" for each in placement.remarks if each.is_warning]:
            response["warnings"] = warnings
        if not placement.changes:
            return response, UNCHANGED
        patch = json.dumps(json_patch(pod, edits_of(placement.changes)))
        return {**response, "patchType": "JSONPatch", "patch": b64encode(patch.encode()).decode()}, PATCHED

    async def _place(self, pod: dict[str, Any], namespace: str) -> Placement:
        planner = self.planner
        workload = as_workload(pod, namespace, planner.profile.kinds)
        if workload.is_daemon:
            # It is tied to one node already, so anything but a toleration could strand it.
            choice = replace(planner.choose(workload), mode=TOLERATE, architectures=())
            return planner.carry_out(Draft(pod), workload, choice)
        if planner.profile.uses_images:
            locked = planner.facts
            if wanted := [image for image, _ in planner.wanted_images([workload]) if locked(image) is None]:
                found = await self._lookups.platforms(wanted)
                planner = Planner(planner.profile, planner.options, lambda image: found.get(image) or locked(image))
        return planner.plan([workload]).placements[0]


def _request(body: bytes) -> dict[str, Any]:
    try:
        review = as_map(json.loads(body))
    except (ValueError, RecursionError):
        raise Malformed("the body is not JSON") from None
    request = as_map(review.get("request"))
    if (review.get("apiVersion"), review.get("kind")) != (API_VERSION, KIND):
        raise Malformed(f"the body is not an {KIND} of {API_VERSION}")
    if not (isinstance(request.get("uid"), str) and request["uid"]):
        raise Malformed("request.uid is missing")
    return request
