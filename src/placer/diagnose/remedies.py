"""What to do about each cause. Each sentence is printed on its own line, and indented lines are to paste."""

from __future__ import annotations

from placer.scheduler.reasons import Cause

USUAL = {
    Cause.SELECTOR: (
        "If the pod is meant for these nodes, correct its nodeSelector or node affinity. "
        "`placer check --nodes` names the label at fault."
    ),
    Cause.CAPACITY: (
        "Lower the pod's request, free some room on these nodes, or add nodes that are large enough. What counts "
        "is what the pods there request, not what they use: see `kubectl describe node`."
    ),
    Cause.RESOURCE_NOT_OFFERED: (
        "Check that its device plugin runs on the nodes with that hardware and tolerates their taints, and that the "
        "pod spells the resource as the plugin does. If that pool is at zero, see the autoscaler's events instead."
    ),
    Cause.DEVICE: (
        "No free device meets the pod's ResourceClaim. See `kubectl describe resourceclaim` and "
        "`kubectl get resourceslices`, and check that the driver is running."
    ),
    Cause.TOO_MANY_PODS: (
        "These nodes run as many pods as they may, however small the pods are. Add nodes, remove pods, or raise "
        "the kubelet's maxPods. On EKS the limit comes from the instance type's IP addresses, and prefix "
        "delegation raises it."
    ),
    Cause.CORDON: "Run `kubectl uncordon` on them once their maintenance is over.",
    Cause.NODE_NOT_READY: (
        "Mend the nodes, not the pod: `kubectl describe node` says what is wrong under Conditions. "
        "A node that is only starting clears by itself."
    ),
    Cause.NO_NODES: "The cluster has no nodes. Check `kubectl get nodes` and the autoscaler.",
    Cause.VOLUME_UNBOUND: (
        "A claim has no volume, and `kubectl describe pvc` says why. Most often its StorageClass does not exist, "
        "the cluster has no default one, or the class's provisioner is not running."
    ),
    Cause.VOLUME_ZONE: (
        "The pod can run only where its volume is, and `kubectl describe pv` names that zone or node. Make room "
        "there, or add a node there that the pod may use. For new volumes, give the StorageClass "
        "`volumeBindingMode: WaitForFirstConsumer`."
    ),
    Cause.VOLUME_LIMIT: (
        "These nodes have as many volumes attached as they may (`kubectl describe csinode`). Add nodes, or use "
        "a machine type that takes more disks."
    ),
    Cause.POD_AFFINITY: (
        "The pod must run beside another, and none that matches is in reach of these nodes. Check that the other "
        "pod is running, and the rule's labelSelector, namespaces and topologyKey; or make the rule preferred."
    ),
    Cause.POD_ANTI_AFFINITY: (
        "Each of these nodes, or its zone, already holds a pod that this one must avoid. Add nodes, run fewer "
        "replicas, or make the anti-affinity preferred. If a Deployment's rollout is stuck, set maxSurge: 0 and "
        "maxUnavailable: 1."
    ),
    Cause.SPREAD: (
        "On these nodes the pod would break its topologySpreadConstraints. Make room in the zone or node that has "
        "the fewest replicas, raise maxSkew, or set whenUnsatisfiable: ScheduleAnyway. If that domain has only "
        "tainted nodes, set nodeTaintsPolicy: Honor."
    ),
    Cause.HOST_PORT: (
        "Another pod on each of these nodes holds a host port that this one asks for; with hostNetwork, every "
        "containerPort is one. Drop or change the hostPort, or run at most one such pod a node. If a rollout is "
        "stuck, set maxSurge: 0 and maxUnavailable: 1, so that an old pod frees the port first."
    ),
    Cause.QUOTA: (
        "The namespace's quota refuses the pod, so it was never created, and more nodes will not help. See "
        "`kubectl describe resourcequota`, then raise the quota, or ask for less, or remove what is not needed."
    ),
    Cause.GANG: (
        "The pod starts only when its whole gang can. `kubectl describe podgroup` has the PodGroup's events, and "
        "the other members' events say what stops them. Check also that its queue is open and has room "
        "(`kubectl describe queue`), and that minAvailable is no more than the number of pods."
    ),
    Cause.QUEUE: (
        "The job waits for its queue, not for a node. `kubectl describe clusterqueue` shows the quota and what "
        "uses it. Wait for other jobs to end, ask for less, or raise the quota."
    ),
    Cause.AUTOSCALER_LIMIT: "If the pod is meant for that pool, raise its maximum size, or free some room in it.",
    Cause.AUTOSCALER_BACKOFF: (
        "The autoscaler could not get a node, and will try again. Its log and the cloud's say why: most often a "
        "cloud quota, no machines of that type in the zone, or no free IP addresses. Mend that, or allow more "
        "machine types and zones."
    ),
    Cause.IMAGE_PLATFORM: (
        "The node has an OS or architecture that the image lacks. `placer images` lists the image's platforms. Give "
        "the pod a selector on kubernetes.io/arch or kubernetes.io/os for one of them, or build the image for this one."
    ),
    Cause.KUBELET_REFUSED: (
        "The node's kubelet refused the pod, and that pod is not tried again. Delete it, so that its controller makes "
        "another. If that is refused too, see `kubectl describe node` and the kubelet's log."
    ),
    Cause.OTHER: "placer does not know this reason. Look for it in the documentation of the program that gave it.",
}

NAME_THE_TAINT = (
    "The message does not name the taint. To find it, run\n"
    "  kubectl get nodes -o json > nodes.json\n"
    "and then diagnose again with --nodes nodes.json."
)
NAME_THE_GROUPS_TAINT = (
    "The message does not name the taint. Look in the node group's definition, or diagnose again with a profile "
    "that describes the group."
)
NO_USE = "Do not tolerate it: that pool is retired, or lacks a label or a device that the pod asks for."
PASSING_TAINT = (
    "No known pool that could run the pod has a lasting taint, so it is a passing one, or on other nodes. See:\n"
    "  kubectl get nodes -o custom-columns=NAME:.metadata.name,TAINTS:.spec.taints"
)
ONLY_NODE = "Add a node for ordinary pods. If this one is to run everything, take the taint off it:"
NO_WORKERS = "No node is for ordinary pods. Add some, or find out why they have not joined."
FARGATE = "Add a Fargate profile that selects the pod and create it again, or add EC2 nodes."
NETWORK_NOT_READY = "On a new cluster, that is most often a missing network plugin."
NOT_INITIALISED = "The cloud controller manager takes this taint off, so check that it is running."
DISK_FULL = "Free some disk space on these nodes, or give them larger disks; the taint then clears by itself."
DEVICE = (
    "Either other pods hold all of it, or these nodes do not offer it: look under Allocatable in "
    "`kubectl describe node`. If it is there, wait for those pods or add such nodes. If it is missing or 0, check "
    "that its device plugin runs on the nodes with that hardware and tolerates their taints."
)
HUGE_PAGES = (
    "Either other pods hold the huge pages, or the nodes have none of that size: look under Allocatable in "
    "`kubectl describe node`. Reserve more in the kernel, and restart the kubelet."
)
NODE_NAME = "The pod is tied to a node by name. Check that the node still exists."
SCHEDULER_AFFINITY = "The scheduler's own profile keeps pods off these nodes. See addedAffinity in its configuration."
AVOIDED = (
    "A pod that already runs there has an anti-affinity rule against this one's labels. Add nodes, or narrow that "
    "pod's rule or make it preferred. If it is this pod's older version, set maxSurge: 0 and maxUnavailable: 1."
)
EITHER_AFFINITY = "Check the pod's podAffinity too: this version does not say which of the two failed."
NO_TOPOLOGY_LABEL = (
    "These nodes lack the label that a topologySpreadConstraint names as its topologyKey. Label them, correct the "
    "key, or set whenUnsatisfiable: ScheduleAnyway."
)
NO_CLAIM = "Create that claim in the pod's namespace, or correct the claimName."
CLAIM_LEAVING = (
    "The claim goes once no pod uses it. Delete the pods that do, and create the claim again; a StatefulSet does "
    "that itself. Save its data first, as the volume may go with it."
)
NO_CLASS = (
    "Name a class from `kubectl get storageclass` in the claim, which must be created again for that; or install "
    "the class, or create a PersistentVolume for the claim."
)
NOT_PROVISIONED = "The class's provisioner has made no volume. Check that it is running, and read its log."
NOT_KNOWN = "placer cannot tell from the snapshot. `kubectl describe pod` has its scheduler's own reasons."
DELETED = "It needs no fix."
CUT_SHORT = "What is missing may be what decides. `kubectl describe pod` shows the whole message."
CHOOSE_A_POOL = "The message does not say which tainted pool is the pod's own. Tolerate only that one."
CLAIM_OF_ANOTHER = (
    "Another claim has the name that the pod's ephemeral volume needs. If it is an earlier pod's, it goes with that "
    "pod. Otherwise rename the volume."
)
VOLUME_GONE = "The claim's volume no longer exists. Restore the PersistentVolume, or create the claim again, empty."
NO_VOLUME = (
    "No free PersistentVolume that these nodes can reach meets the claim, and its StorageClass makes none there. "
    "Create one with the claim's class, size and access mode, or check the class's provisioner and allowedTopologies."
)
STORAGE_FULL = "The storage driver has too little room for these nodes (`kubectl get csistoragecapacities -A`)."
VOLUME_IN_USE = (
    "Another pod uses the volume, and it cannot be shared. Give each pod its own, or stop the other first: "
    "for a Deployment, set `strategy: {type: Recreate}`."
)
GATED = (
    "No scheduler looks at the pod until the controller that added its spec.schedulingGates takes them off. "
    "Ask that controller why it waits; for Kueue, see `kubectl describe workload`."
)
SILENT = (
    "Events are kept for only an hour, so look at the pod's status.conditions. If it has none, no scheduler has "
    "seen it: check spec.schedulerName, and that this scheduler is running."
)
NEW_NODE_TOO_SMALL = (
    "Even a new, empty node there would not have that much beside its DaemonSets. Lower the request, or allow "
    "larger machines."
)
NEW_NODE_LACKS_DEVICE = (
    "A new node there would not offer enough of it. Allow a machine type that does. A node group at zero must also "
    "declare the resource to the autoscaler, in its tags or annotations."
)
NEW_NODE_LABELS = (
    "If the pod is meant for that pool, correct its selector, or give the pool the label. A node group at zero "
    "must declare its labels to the autoscaler, in its tags or annotations."
)
NODE_POOL_LABELS = "If the pod is meant for that NodePool, correct its selector, or let the NodePool offer that label."
NO_INSTANCE_TYPE = (
    "No instance type meets the NodePool's requirements and the pod's together. Look for two that contradict each "
    "other, such as an architecture, family or zone, and widen one. `DoesNotExist` in the message marks such a key."
)
OWN_CLASH = (
    "Unless the pod asks for nodes without that label, its requirements contradict each other, and no NodePool can "
    "help. Compare its nodeSelector and affinity with the zones of its volumes (`kubectl describe pv`), and those "
    "with each other."
)
CLAIM_UNDER_WAY = "This passes by itself in a moment. If it does not, see `kubectl describe resourceclaim`."
NO_DEVICE_CLASS = "Install the driver that brings that DeviceClass, or correct the claim's deviceClassName."
NO_RESOURCE_CLAIM = "Create that ResourceClaim, or the template that it is made from, in the pod's namespace."
ACCELERATOR_NODES = "These nodes have accelerators. Leave them to pods that ask for one."
NO_OFFERING = (
    "The instance types that would fit are not on offer in the allowed zones and capacity types, or have run out. "
    "Allow more types, zones or on-demand capacity, and check the node class's subnets."
)
NO_NODE_POOLS = "Karpenter has no NodePool that is ready. See `kubectl describe nodepool` and its node class."
NODE_POOL_LIMIT = "If the pod is meant for that NodePool, raise its spec.limits, or free some room in it."
CLUSTER_LIMIT = "Raise the autoscaler's limit for the whole cluster, or free some room."
NO_GROUP = (
    "The autoscaler names no node group that it could grow. Check that the pod's pool has autoscaling on and is "
    "below its maximum, in the ConfigMap kube-system/cluster-autoscaler-status."
)
GROUP_NOT_READY = "Too many of that group's nodes are not ready. See `kubectl get nodes`, and mend or remove them."
GROUP_AT_ZERO = "That group may be scaled to zero, and it does not grow for a pod that its taint keeps off."
VOLCANO_QUEUE = (
    "The job waits for its queue. `kubectl describe queue` shows its state, its capability and what is in use. "
    "Wait for other jobs to end, remove PodGroups that are left over, ask for less, or give the queue more."
)
NO_QUEUE = "Create or open that queue, or correct the queue's name in the job. A queue's status says why it is closed."
NEVER_FITS_QUEUE = (
    "The queue could not grant this even when empty, so waiting will not help. Ask for less, or add quota."
)
FLAVOR_LABELS = "If the job is meant for that flavor, make its selector agree with the flavor's nodeLabels."
QUEUE_NAMESPACE = "Label the namespace as the ClusterQueue's namespaceSelector asks, or use another queue."
QUEUE_TOPOLOGY = "No one domain of that topology has room for all the pods. Wait, run fewer, or ask for a wider level."
NO_DOMAINS = (
    "No ready node has the flavor's nodeLabels and every label of its Topology. Label the nodes, or mend those."
)
MUST_SPECIFY = (
    "The namespace's quota counts these, so every container must state them, init containers too. Add them, or "
    "give the namespace a LimitRange with defaults."
)
LIMIT_RANGE = "A LimitRange refuses the pod. See `kubectl describe limitrange`, and keep within it or change it."
QUOTA_SCOPE = "That priority class may be used only where a ResourceQuota allows it. Add one, or use another class."
KUBELET_FULL = (
    "The node was full when the pod reached it. If the pod sets nodeName, which bypasses the scheduler, use a "
    "selector instead. Otherwise delete the pod, and its controller makes another."
)
KUBELET_LABELS = (
    "The node lacked a label that the pod selects, as happens for a moment when a node restarts. Delete the failed "
    "pod. If the pod sets nodeName, check that it agrees with the selector."
)
KUBELET_DEVICE = (
    "The node could not hand over the device. Check that its device plugin is running and healthy there, then "
    "delete the pod so that its controller makes another."
)
KUBELET_NUMA = (
    "The node's topology or CPU manager cannot align the pod's CPUs, memory and devices, which the scheduler does "
    "not know. Ask for what fits one NUMA node, in whole cores, or relax the kubelet's policy."
)
KUBELET_OS = "The pod is for another OS than the node's. Give it a selector on kubernetes.io/os."
KUBELET_SYSCTL = "Allow the sysctl with the kubelet's allowedUnsafeSysctls and select those nodes, or drop it."

STATEFUL_SET = (
    "A StatefulSet does not replace a Pending pod. After mending its template, delete the pod, so that it is made "
    "again."
)
PERHAPS_STATEFUL_SET = (
    "If the pod belongs to a StatefulSet, delete it after mending the template: a Pending one is not replaced."
)
SCALING_UP = (
    "An autoscaler is adding a node for the pod, so wait a few minutes. If it is still Pending then, check that "
    "the node joined, and that it has the labels and resources that the autoscaler expected."
)
FITS_NOW = (
    "By this snapshot, the pod fits a node. Either the message is out of date and the scheduler will try again "
    "within five minutes, or the cause is one that placer does not model."
)
SCHEDULED = "Scheduling needs no fix. If it still does not start, its later events, from the kubelet, say why."
