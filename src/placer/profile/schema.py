"""The JSON Schema of a profile, for editors."""

from __future__ import annotations

from typing import Any

from placer.kube.labels import ARCHITECTURES
from placer.kube.taints import EFFECTS
from placer.pools.supply import REQUIREMENT_OPERATORS
from placer.profile import model
from placer.profile.reader import TOLERATE_BY, VERSION

Schema = dict[str, Any]

_STRING: Schema = {"type": "string"}
_SCALAR: Schema = {"type": ["string", "number", "boolean"]}
_LABEL: Schema = {"type": ["string", "number", "boolean", "null"]}
_COUNT: Schema = {"type": "integer", "minimum": 0}
_PATH: Schema = {"type": ["string", "null"]}


def _about(description: str, schema: Schema) -> Schema:
    return {"description": description, **schema}


def _object(*required: str, **properties: Schema) -> Schema:
    schema = {"type": "object", "additionalProperties": False, "properties": properties}
    return {**schema, "required": list(required)} if required else schema


def _map(values: Schema) -> Schema:
    return {"type": ["object", "null"], "additionalProperties": values}


def _some(item: Schema) -> Schema:
    return {"anyOf": [item, {"type": ["array", "null"], "items": item}]}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _definitions() -> dict[str, Schema]:
    effect = {"enum": [*EFFECTS, "NO_SCHEDULE", "PREFER_NO_SCHEDULE", "NO_EXECUTE", "", None]}
    amounts = _map({"type": ["string", "number"]})
    selector = _some({"anyOf": [_STRING, {"type": "object"}]})
    mode = _about("How strongly to tie workloads to the pool.", {"enum": list(model.MODES)})
    pool = _about('A name, a list of them, or "*" for all.', _some(_SCALAR))
    taints = _some({"anyOf": [_STRING, _ref("taint")]})
    fields = {
        name: _about(f"Where the {name} field is; null if there is none.", _PATH)
        for name in ("nodeSelector", "tolerations", "affinity")
    }
    return {
        "onConflict": _about("What to do when a pod rules its pool out.", {"enum": list(model.POLICIES)}),
        "resources": _object(requests=amounts, limits=amounts),
        "taint": _object("key", key=_STRING, value=_LABEL, effect=effect, timeAdded=_about("Ignored.", _PATH)),
        "toleration": _object(
            key=_STRING,
            operator={"enum": ["Equal", "Exists"]},
            value=_LABEL,
            effect=effect,
            tolerationSeconds={"type": "integer"},
        ),
        "requirement": _object(
            "key",
            "operator",
            key=_STRING,
            operator={"enum": list(REQUIREMENT_OPERATORS)},
            values=_some(_SCALAR),
            minValues=_about("How many values a pod must leave Karpenter to choose from.", _COUNT),
        ),
        "release": _object(
            "name",
            "chart",
            name=_SCALAR,
            namespace=_SCALAR,
            chart={"anyOf": [_STRING, _object("repo", "name", repo=_STRING, name=_STRING, version=_SCALAR)]},
            values=_about("Values files, in Helm's order.", _some(_STRING)),
            set=_about("As Helm's --set.", _map(_LABEL)),
            edit=_about("The file that placer edits. The default is the last values file.", _STRING),
            annotations=_about("Such as placer/pool or placer/ignore.", _map(_SCALAR)),
            postRenderer=_about("Whether it is deployed through placer.", {"type": "boolean"}),
        ),
        "allPools": _object(labels=_map(_LABEL), taints=taints),
        "pool": _object(
            labels=_about("Node labels that become the nodeSelector.", _map(_LABEL)),
            otherLabels=_about("Labels on the nodes that are not selected.", _map(_some(_LABEL))),
            taints=_about("key=value:Effect; each becomes a toleration.", taints),
            tolerate=_about("The operator of those tolerations.", {"enum": list(TOLERATE_BY)}),
            instanceTypes=_about("Names or globs; each gives a node shape.", _some(_STRING)),
            capacity=_about(
                "One node's allocatable resources, or a list with one entry for each shape.", _some(amounts)
            ),
            requirements=_about("What new nodes are like, as in Karpenter.", _some(_ref("requirement"))),
            minNodes=_about("The fewest nodes that it has.", _COUNT),
            maxNodes=_about("The most nodes that it can have.", _COUNT),
            limits=_about("The most of each resource that its nodes can have in all.", amounts),
            kubelet=_about(
                "The kubelet's settings, as in an EC2NodeClass.",
                _object(
                    maxPods=_COUNT,
                    podsPerCore=_COUNT,
                    kubeReserved=amounts,
                    systemReserved=amounts,
                    evictionHard=amounts,
                ),
            ),
            retired=_about("true, or the reason why workloads should leave it.", {"type": ["boolean", "string"]}),
            tolerations=_about("Tolerations to add as they are.", _some(_ref("toleration"))),
            resources=_about("Requests and limits for the main container.", _ref("resources")),
            workloadLabels=_about("Labels to set on each workload, such as a Kueue queue.", _map(_LABEL)),
        ),
        "match": _object(
            kind=_about("Job, or batch.volcano.sh/Job.", _some(_STRING)),
            name=_about("Globs.", _some(_SCALAR)),
            namespace=_about("Globs.", _some(_SCALAR)),
            component=_about("A part of a custom kind, such as worker.", _some(_SCALAR)),
            path=_about("Globs on the file's path.", _some(_STRING)),
            chart=_about("Globs on the name of the chart that it came from.", _some(_STRING)),
            accelerator=_about("Whether it asks for a GPU or another accelerator, in any way.", {"type": "boolean"}),
            image=_about("Globs.", _some(_STRING)),
            labels=_about("A map or a kubectl selector.", selector),
            annotations=_about("A map or a kubectl selector.", selector),
            requests=_about("A resource that some container asks for, or a glob.", _some(_STRING)),
            storage=_about("Whether it has a volume claim.", {"type": "boolean"}),
            expr=_about("JMESPath on the object.", _some(_STRING)),
        ),
        "rule": _object(
            match=_some(_ref("match")),
            exclude=_some(_ref("match")),
            pool=pool,
            mode=mode,
            resources=_ref("resources"),
            container=_about("The container that gets the resources.", _STRING),
            architectures=_about("In order of preference, or any.", _some({"enum": [*ARCHITECTURES, "any"]})),
            onConflict=_ref("onConflict"),
            skip=_about("true, or the reason to leave these alone.", {"type": ["boolean", "string"]}),
        ),
        "values": _object(
            "at",
            pool=pool,
            at=_about("Dotted paths in the values; . is the top level.", _some(_STRING)),
            **fields,
            mode=mode,
            onConflict=_ref("onConflict"),
        ),
        "site": _object(
            "path",
            path=_about("The path of a pod spec, with [*] and .* as wildcards.", _STRING),
            **fields,
            containers=_some(_STRING),
            component=_STRING,
        ),
    }


def schema() -> Schema:
    """Return the schema."""
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "placer profile",
        **_object(
            version={"const": VERSION},
            extends=_about("Files, relative to this one, or bundled names.", _some(_STRING)),
            pools=_about("Facts about nodes.", _map({"anyOf": [_ref("pool"), {"type": "null"}]})),
            allPools=_about("Labels and taints to add to every pool.", _ref("allPools")),
            extendedResourceToleration=_about(
                "Whether the cluster tolerates each extended resource that a pod requests.", {"type": "boolean"}
            ),
            onConflict=_ref("onConflict"),
            rules=_about("Tried in order for each pod template.", _some(_ref("rule"))),
            values=_about("For `placer values`.", _some(_ref("values"))),
            releases=_about("Releases that only a script deploys.", _some(_ref("release"))),
            exclude=_about("Paths that searches leave out, as globs.", _some(_STRING)),
            kinds=_about("Your own kinds, as group/Kind.", _map(_some({"anyOf": [_STRING, _ref("site")]}))),
        ),
        "$defs": _definitions(),
    }
