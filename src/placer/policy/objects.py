"""The objects that have a cluster enforce a profile."""

from __future__ import annotations

from typing import Any

from placer.kube.created_pods import LABELS, NAME, OPT_IN_LABEL, opted_in
from placer.kube.objects import Object
from placer.policy.placement import Program
from placer.yamltext.render import dump

_GROUP = "admissionregistration.k8s.io"
_TITLE = f"""\
# Made by `placer policy`. Change the profile and run that again, rather than edit this.
# Opt a namespace in with: kubectl label namespace NAME {OPT_IN_LABEL}=true
# Pools' sizes are not checked here.
"""


def _object(api_version: str, kind: str, **spec: Any) -> Object:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": NAME, "labels": LABELS}, "spec": spec}


def render(program: Program, version: str | None, *, deny: bool) -> str:
    """Return a MutatingAdmissionPolicy of some version, or with none Kyverno's, and the policy that validates."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    constraints = {"namespaceSelector": opted_in(), "resourceRules": [rule]}
    # With two mutations, a failure of the second would leave a pod half placed.
    mutating = {
        "matchConstraints": constraints,
        "failurePolicy": "Ignore",
        "reinvocationPolicy": "IfNeeded",
        "variables": program.variables.used_by(program.patch),
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": program.patch}}],
    }
    if version:
        objects = [
            _object(f"{_GROUP}/{version}", "MutatingAdmissionPolicy", **mutating),
            _object(f"{_GROUP}/{version}", "MutatingAdmissionPolicyBinding", policyName=NAME),
        ]
    else:
        # Kyverno would otherwise patch controllers too, at a pod's paths.
        autogen: Object = {"podControllers": {"controllers": []}}
        objects = [_object("policies.kyverno.io/v1", "MutatingPolicy", autogen=autogen, **mutating)]
    words = "placer: " if deny else "placer left this pod unchanged: "
    validations = [{"expression": f'{program.problem} == ""', "messageExpression": f'"{words}" + {program.problem}'}]
    if not deny:
        # A mutation fails in silence, as when it costs too much.
        validations.append({"expression": f"!{program.has_changes}", "message": "placer did not place this pod"})
    validating = {
        "matchConstraints": constraints,
        "failurePolicy": "Fail",
        "variables": program.variables.used_by(*(each["expression"] for each in validations)),
        "validations": validations,
    }
    actions = ["Deny" if deny else "Warn"]
    objects += [
        _object(f"{_GROUP}/v1", "ValidatingAdmissionPolicy", **validating),
        _object(f"{_GROUP}/v1", "ValidatingAdmissionPolicyBinding", policyName=NAME, validationActions=actions),
    ]
    return _TITLE + "---\n".join(map(dump, objects))
