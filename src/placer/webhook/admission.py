"""Decide one AdmissionReview. Nothing here waits or keeps state, so it can be stopped and run again elsewhere."""

from __future__ import annotations

import json
import re
from base64 import b64encode
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from placer.core.edits import json_patch
from placer.core.errors import PlacerError
from placer.core.words import printable
from placer.kube.created_pods import at_admission
from placer.kube.paths import as_map, as_text, get
from placer.kube.workloads import Workload
from placer.oci import references
from placer.plan.draft import edits_of
from placer.plan.planner import Placement, Planner, Status
from placer.webhook import limits
from placer.webhook.metrics import RequestOutcome

API_VERSION, KIND = "admission.k8s.io/v1", "AdmissionReview"
_LONGEST_WARNING = 1000
_LONGEST_NAMESPACE = 63
_HEAD_BYTES = 2048
_encode = json.JSONEncoder(check_circular=False).encode
Platforms = Mapping[str, tuple[str, ...]]


class Malformed(Exception):
    """The body is not an AdmissionReview."""


class Sender(Struct, frozen=True):
    """Whom an answer is for."""

    uid: str
    namespace: str


class ReviewAnswer(Struct, frozen=True):
    """An AdmissionReview to send back, and a line for the log if the pod was not placed."""

    body: bytes
    outcome: RequestOutcome
    log: str = ""


class ImagesNeeded(Struct, frozen=True):
    """The images to look up before the review can be decided."""

    images: list[str]


def decide(body: bytes, planner: Planner, found: Platforms, *, deny: bool) -> ReviewAnswer | ImagesNeeded | Malformed:
    """Answer a review, given the platforms that registries have been asked for."""
    try:
        request = _request(body)
    except Malformed as error:
        return error
    sender = Sender(request["uid"], as_text(request.get("namespace")))
    try:
        return _decide(request, sender, planner, found)
    except MemoryError:
        raise
    except Exception as error:
        # Whatever went wrong, the API server gets an answer.
        return not_placed(sender, error, deny=deny)


def not_placed(sender: Sender, error: Exception, *, deny: bool) -> ReviewAnswer:
    """Return the answer for a pod that placer has failed on."""
    # A bug's text might quote the pod.
    problem = _short(str(error) if isinstance(error, PlacerError) else f"internal error ({type(error).__name__})")
    log = f"{printable(sender.namespace[:_LONGEST_NAMESPACE])}: a pod was not placed: {problem}"
    if deny:
        status = {"code": 403, "message": f"placer: {problem}"}
        return ReviewAnswer(_review(sender, allowed=False, status=status), RequestOutcome.DENIED, log)
    warning = f"placer left this pod unchanged: {problem}"
    return ReviewAnswer(_review(sender, warnings=[warning]), RequestOutcome.WARNED, log)


def sender_of(body: bytes) -> Sender | None:
    """Find whom to answer without parsing a large body. The API server writes these fields before the pod."""
    if len(body) <= limits.SMALL_BODY:
        request = _request(body)
        return Sender(request["uid"], as_text(request.get("namespace")))
    head = body[:_HEAD_BYTES].decode(errors="replace")
    uid = re.search(r'"request"\s*:\s*\{\s*"uid"\s*:\s*"([^"\\]+)"', head)
    namespace = re.search(r'"namespace"\s*:\s*"([^"\\]+)"', head)
    return Sender(uid[1], namespace[1] if namespace else "") if uid else None


def _decide(request: dict[str, Any], sender: Sender, planner: Planner, found: Platforms) -> ReviewAnswer | ImagesNeeded:
    pod = as_map(request.get("object"))
    kind = as_map(request.get("kind")) or {"kind": pod.get("kind")}
    is_pod = kind.get("kind") == "Pod" and not kind.get("group") and not request.get("subResource")
    if not (is_pod and request.get("operation") == "CREATE"):
        return ReviewAnswer(_review(sender), RequestOutcome.IGNORED)
    if not isinstance(pod.get("spec"), dict):
        raise PlacerError("it has no spec")
    namespace = sender.namespace or as_text(get(pod, ("metadata", "namespace")))
    workload = at_admission(pod, namespace, planner.profile.kinds)
    if found:
        locked = planner.facts
        planner = Planner(planner.profile, planner.options, lambda image: found.get(image) or locked(image))
    elif planner.profile.uses_images and not workload.is_daemon and (images := _unlocked_images(planner, workload)):
        return ImagesNeeded(images)
    return _placed(sender, pod, planner.admit(workload).placements[0])


def _unlocked_images(planner: Planner, workload: Workload) -> list[str]:
    images = dict.fromkeys(image for image, _ in planner.wanted_images([workload]))
    # The lock remembers each name that it is asked for.
    if any(len(image) > references.LONGEST for image in images):
        raise PlacerError("cannot look up an image: its name is too long")
    unlocked = [image for image in images if planner.facts(image) is None]
    if len(unlocked) > limits.MOST_IMAGES:
        raise PlacerError(f"it has more than {limits.MOST_IMAGES} images to look up; add them to placer.lock")
    return unlocked


def _placed(sender: Sender, pod: dict[str, Any], placement: Placement) -> ReviewAnswer:
    if placement.status is Status.CONFLICT and placement.conflict:
        raise placement.conflict
    response: dict[str, Any] = {}
    if warnings := [f"placer: {_short(each.text)}" for each in placement.remarks if each.is_warning]:
        response["warnings"] = warnings
    if not placement.changes:
        return ReviewAnswer(_review(sender, **response), RequestOutcome.UNCHANGED)
    patch = b64encode(_encode(json_patch(pod, edits_of(placement.changes))).encode()).decode()
    if len(patch) > limits.LARGEST_BODY:
        raise PlacerError(f"its patch is larger than {limits.LARGEST_BODY >> 20} MiB; make the pod smaller")
    return ReviewAnswer(_review(sender, **response, patchType="JSONPatch", patch=patch), RequestOutcome.PATCHED)


def _short(text: str) -> str:
    return printable(text[:_LONGEST_WARNING])[:_LONGEST_WARNING]


def _review(sender: Sender, **response: Any) -> bytes:
    response = {"uid": sender.uid, "allowed": True, **response}
    return _encode({"apiVersion": API_VERSION, "kind": KIND, "response": response}).encode()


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
