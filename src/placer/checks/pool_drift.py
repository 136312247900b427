"""Pools whose description no longer matches the real nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from placer.checks.model import Problem, Scene
from placer.diagnostics.exits import Severity
from placer.diagnostics.words import count
from placer.kube import labels
from placer.kube.affinity import equalities
from placer.kube.taints import Fit, Taint, tolerated
from placer.profile.model import Pool
from placer.scheduler.filters import term_fit
from placer.yamltext.render import inline


def _unlisted(pool: Pool, taints: Sequence[Taint]) -> list[Taint]:
    listed = pool.all_tolerations()
    return [taint for taint in taints if not taint.is_transient and tolerated(taint, listed) is not Fit.FITS]


def _may_be_empty(pool: Pool, scene: Scene) -> bool:
    """Whether it is retired or autoscaled, by its own account or as part of a NodePool in the cluster."""
    selector = equalities(pool.labels)
    growing = (each for each in scene.targets.values() if each.scales_up)
    return pool.is_retired or pool.supply.is_autoscaled or any(term_fit(selector, each) is Fit.FITS for each in growing)


def check(scene: Scene) -> Iterator[Problem]:
    """Compare each pool with the nodes that have its labels."""
    pools, nodes = list(scene.profile.pools.values()) if scene.nodes else [], scene.nodes
    keys = list({key for pool in pools for key in pool.labels})
    alike: dict[tuple[tuple[str | None, ...], tuple[Taint, ...]], list[str]] = {}
    for node in nodes:
        alike.setdefault((tuple([node.labels.get(key) for key in keys]), node.taints), []).append(node.name)
    sizes: Counter[str] = Counter()
    drift: dict[str, dict[Taint, list[str]]] = {}
    for (values, taints), names in alike.items():
        own = set(zip(keys, values, strict=True))
        matching = [pool for pool in pools if pool.labels.items() <= own]
        sizes.update({pool.name: len(names) for pool in matching})
        # A GPU pool often has another pool's labels and one more; its nodes are its own.
        closest = [
            pool for pool in matching if not any(pool.labels.items() < other.labels.items() for other in matching)
        ]
        if not all(_unlisted(pool, taints) for pool in closest):
            continue
        for pool in closest:
            # Without labels, only a shared taint key says that a node is in the pool.
            if pool.labels or {each.key for each in pool.taints} & {each.key for each in taints}:
                for taint in _unlisted(pool, taints):
                    drift.setdefault(pool.name, {}).setdefault(taint, []).extend(names)
    for pool in pools:
        path = f"pools.{pool.name}"
        if not sizes[pool.name] and not _may_be_empty(pool, scene):
            message = f"pool {pool.name} has no nodes: none is labelled {labels.spell(dict(pool.labels))}"
            fix = "check its labels; if it scales to zero, say so with `minNodes: 0`"
            yield Problem((), message, fix, severity=Severity.WARNING, where=pool.where, path=path)
        for taint, names in drift.get(pool.name, {}).items():
            nodes_with_it = f"{count(len(names), 'node')} such as {names[0]}"
            message = f"pool {pool.name} does not list the taint {taint}, which is on {nodes_with_it}"
            fix = f"add to {path}.taints:\n  - {inline(str(taint))}" + (
                f"\n  # Beware: {taint.caution}." if taint.caution else ""
            )
            # Pods still run on the pool's other nodes, and `import` leaves such a taint out.
            is_partial = pool.labels.keys() & set(labels.POOL_NAME_KEYS) and len(names) < sizes[pool.name]
            severity = Severity.ERROR if taint.blocks and not is_partial else Severity.WARNING
            yield Problem((), message, fix, severity=severity, where=pool.where, path=path)
