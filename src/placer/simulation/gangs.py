"""Find the pods that start together: those of a Volcano Job, of a PodGroup, or of a job in a queue."""

from __future__ import annotations

from collections.abc import Sequence

from placer.kube import gangs
from placer.kube.admission import Flavored
from placer.kube.paths import as_text, get
from placer.kube.policies import queue_name
from placer.scheduler.causes import Cause
from placer.simulation.cohorts import Cohort
from placer.simulation.queues import VOLCANO, Queues
from placer.simulation.results import Reason
from placer.simulation.tasks import Gang, Task
from placer.simulation.world import World

_PLUGINS = "scheduling.x-k8s.io"
_PLUGINS_LABEL = f"{_PLUGINS}/pod-group"
_VOLCANO_ANNOTATIONS = ("scheduling.k8s.io/group-name", f"{VOLCANO}/group-name")


def _pod_group(cohort: Cohort) -> tuple[str, str] | None:
    """Return the API group and the name of the PodGroup that some pods name."""
    if name := cohort.labels.get(_PLUGINS_LABEL):
        return _PLUGINS, name
    annotations = cohort.workload.merged("annotations") if cohort.pod.scheduler == "volcano" else {}
    return next(((VOLCANO, annotations[key]) for key in _VOLCANO_ANNOTATIONS if key in annotations), None)


class Gangs:
    """Gives tasks their gangs."""

    def __init__(self, world: World) -> None:
        self._world, self._queues = world, Queues(world)
        self._groups: dict[tuple[str, str, str], Gang] = {}

    def add(self, tasks: Sequence[Task], flavors: Sequence[Sequence[Flavored]]) -> None:
        """Take the tasks of one object, each with the flavors that its queue could give it."""
        cohorts = [task.cohort for task in tasks if task.cohort]
        # Pods that run have been admitted, and a gang that has started is not held back again.
        if not any(task.slots for task in tasks) or any(task.kept or task.leaving() for task in tasks):
            for task in tasks:
                if task.slots and task.cohort and (queue := queue_name(task.cohort.workload)):
                    doubt = Reason(Cause.QUEUE, f"placer does not model how queue {queue} admits an update")
                    task.doubts.append(doubt)
                    task.hopes.append(doubt)
            return
        gang = Gang(name=str(tasks[0].identity))
        if minimum := gangs.minimum([each.workload for each in cohorts]):
            gang.minimum = minimum.total or 0
            gang.shares = {task: share for task, share in zip(tasks, minimum.shares, strict=True) if share}
            self._queues.volcano(gang, tasks)
        if any(flavors):
            self._queues.kueue(gang, tasks, flavors)
        for task, cohort in zip(tasks, cohorts, strict=True):
            task.gang = gang if gang.minimum or gang.admissions else self._named(task, cohort)

    def _named(self, task: Task, cohort: Cohort) -> Gang | None:
        if (named := _pod_group(cohort)) is None:
            return None
        (group, name), namespace = named, task.identity.namespace
        data = self._world.find(group, "PodGroup", namespace, name)
        if data is None:
            task.doubts.append(Reason(Cause.GANG, f"its PodGroup {name} is not in the input or --cluster", "add it"))
            return None
        if (group, namespace, name) not in self._groups:
            written = as_text(get(data, ("spec", "minMember")))
            residents = (each for each in self._world.in_namespace(namespace) if _pod_group(each) == named)
            others = sum(len(each.members) for each in residents)
            minimum = max(0, (int(written) if written.isdecimal() else 0) - others)
            self._groups[group, namespace, name] = Gang(name=f"PodGroup {name}", minimum=minimum)
        return self._groups[group, namespace, name]
