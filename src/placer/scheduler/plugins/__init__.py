"""The registry of the scheduler's filters. Each is one module, named as in kube-scheduler."""

from __future__ import annotations

from functools import cache

from placer.scheduler.framework import NodePlugin, Plugin
from placer.scheduler.plugins.dynamic_resources import DynamicResources
from placer.scheduler.plugins.node_affinity import NodeAffinity
from placer.scheduler.plugins.node_name import NodeName
from placer.scheduler.plugins.node_resources import NodeResources
from placer.scheduler.plugins.taint_toleration import TaintToleration

NODE_PLUGINS: tuple[NodePlugin, ...] = (
    NodeName(),
    TaintToleration(),
    NodeAffinity(),
    NodeResources(),
    DynamicResources(),
)
"""Those that can judge a node without its pods, and so those that `check` runs."""


@cache
def all_plugins() -> tuple[Plugin, ...]:
    """Return every plugin, in the order in which they run. Only a simulation loads the rest."""
    from placer.scheduler.plugins.inter_pod_affinity import InterPodAffinity
    from placer.scheduler.plugins.node_ports import NodePorts
    from placer.scheduler.plugins.node_volume_limits import NodeVolumeLimits
    from placer.scheduler.plugins.pod_topology_spread import PodTopologySpread
    from placer.scheduler.plugins.volume_binding import VolumeBinding
    from placer.scheduler.plugins.volume_restrictions import VolumeRestrictions

    return (
        *NODE_PLUGINS,
        NodePorts(),
        VolumeRestrictions(),
        VolumeBinding(),
        NodeVolumeLimits(),
        PodTopologySpread(),
        InterPodAffinity(),
    )
