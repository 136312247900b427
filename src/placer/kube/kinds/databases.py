"""The operators of databases."""

from __future__ import annotations

from msgspec.structs import replace

from placer.kube.expressions import Count, Is, Not, Number, Test, both, has, plus
from placer.kube.kinds.parts import NONE, POD, Listing, Sites, no_containers
from placer.kube.pod_spec_paths import AFFINITY, Contents, Fields, Hazard, Pods, PodSpecPath, Role

# CloudNativePG.
_CNPG_INSTANCES = Number("/spec.instances", 1)

# Zalando's Postgres operator.
# Its nodeAffinity stands in the spec itself. Its resources take only some names, and only as strings.
_ZALANDO_FIELDS = Fields(selector=None, affinity=".")
_ZALANDO_CONTENTS = Contents(
    containers=("sidecars[*]",), supplied=True, images=("dockerImage",), sized=False, also_read=("resources",)
)
_LOGICAL_BACKUPS = Hazard(
    (AFFINITY,),
    "the logical backup job takes these tolerations but not this nodeAffinity, so it may run on any node",
    when=has("enableLogicalBackup"),
)

# Percona's operators for MySQL, MongoDB and PostgreSQL.
_SPREAD = Hazard(
    (AFFINITY,),
    "affinity.advanced takes the place of the operator's anti-affinity, so replicas may now share a node; "
    "add a podAntiAffinity there, or choose one pool, which needs only a nodeSelector",
    when=Not(Is("affinity.antiAffinityTopologyKey", ("none",))),
    only_if_new=True,
)
_ENABLED = has("enabled")


def _server(
    path: str, *, when: Test = True, role: Role = Role.MAIN, stateful: bool = False, image: str = "image"
) -> PodSpecPath:
    return PodSpecPath(
        path,
        when=when,
        role=role,
        fields=Fields(affinity="affinity.advanced"),
        contents=Contents(containers=("sidecars[*]",), supplied=True, resources="resources", images=(image,)),
        pods=Pods(count=Number("size"), stateful=stateful, labels="labels"),
        hazards=(_SPREAD,),
    )


def _replica_set(path: str, when: Test = True) -> Sites:
    extras = (
        replace(
            _server(f"{path}.{key}", when=both(when, _ENABLED), stateful=key != "arbiter", image="/spec.image"),
            component=key,
            role=Role.HELPER if key == "arbiter" else Role.MAIN,
        )
        for key in ("arbiter", "nonvoting", "hidden")
    )
    return (_server(path, when=when, stateful=True, image="/spec.image"), *extras)


def _postgres(path: str, count: Count, *, when: Test = True, requires: str | None = None) -> PodSpecPath:
    contents = no_containers(resources="resources")
    pods = Pods(count=count, labels="metadata.labels")
    return PodSpecPath(
        path, requires=requires, when=when, role=Role.HELPER, fields=Fields(selector=None), contents=contents, pods=pods
    )


_SHARDED = has("/spec.sharding.enabled")
_BACKREST = "spec.backups.pgbackrest"
_BACKED_UP = Not(Is("/spec.backups.enabled", ("false",)))
_INSTANCES = _postgres("spec.instances[*]", Number("replicas", 1))

KINDS: Listing = {
    "postgresql.cnpg.io/Cluster": (
        PodSpecPath(
            "spec",
            fields=Fields(selector="affinity.nodeSelector", tolerations="affinity.tolerations"),
            contents=no_containers(resources="resources", images=("imageName",)),
            pods=Pods(
                count=_CNPG_INSTANCES,
                stateful=True,
                labels="inheritedMetadata.labels",
                given_labels={"cnpg.io/cluster": "{name}"},
            ),
        ),
    ),
    "postgresql.cnpg.io/Pooler": (
        PodSpecPath(
            POD,
            requires="spec",
            fields=Fields(stub={"containers": []}),
            contents=Contents(main=("pgbouncer",), supplied=True),
            pods=Pods(count=_CNPG_INSTANCES),
        ),
    ),
    "acid.zalan.do/postgresql": (
        PodSpecPath(
            "spec",
            fields=_ZALANDO_FIELDS,
            hazards=(_LOGICAL_BACKUPS,),
            caution="any tolerations here replace the `toleration` in the operator's configuration, if it has one",
            contents=_ZALANDO_CONTENTS,
            pods=Pods(count=Number("numberOfInstances"), stateful=True, given_labels={"cluster-name": "{name}"}),
        ),
    ),
    "mongodbcommunity.mongodb.com/MongoDBCommunity": (
        PodSpecPath(
            f"spec.statefulSet.{POD}",
            requires="spec",
            component="mongod",
            contents=Contents(main=("mongod",), supplied=True),
            pods=Pods(count=plus(Number("/spec.members"), Number("/spec.arbiters", 0)), stateful=True),
        ),
    ),
    "pxc.percona.com/PerconaXtraDBCluster": (
        _server("spec.pxc", stateful=True),
        _server("spec.haproxy", when=_ENABLED, role=Role.HELPER),
        _server("spec.proxysql", when=_ENABLED, role=Role.HELPER),
        PodSpecPath(
            "spec.backup.storages.*",
            component="backup",
            role=Role.HELPER,
            contents=no_containers(resources="resources"),
            pods=NONE,
        ),
    ),
    "psmdb.percona.com/PerconaServerMongoDB": (
        *_replica_set("spec.replsets[*]"),
        *_replica_set("spec.sharding.configsvrReplSet", _SHARDED),
        _server("spec.sharding.mongos", when=_SHARDED, role=Role.HELPER, image="/spec.image"),
        _server("spec.search", when=_ENABLED, role=Role.HELPER),
    ),
    "pgv2.percona.com/PerconaPGCluster": (
        replace(_INSTANCES, role=Role.MAIN, pods=replace(_INSTANCES.pods, stateful=True)),
        _postgres("spec.logicalReplicas[*]", 1),
        _postgres("spec.proxy.pgBouncer", Number("replicas", 1)),
        _postgres(
            f"{_BACKREST}.repoHost", 1, requires=_BACKREST, when=both(_BACKED_UP, has(f"/{_BACKREST}.repos[*].volume"))
        ),
        _postgres(f"{_BACKREST}.jobs", 0, requires=_BACKREST, when=_BACKED_UP),
        _postgres(f"{_BACKREST}.restore", 1, when=_ENABLED),
        _postgres("spec.dataSource.pgbackrest", 1),
        _postgres("spec.dataSource.postgresCluster", 1),
    ),
}
