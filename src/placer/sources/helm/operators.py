"""The pods that a chart's operator starts: a stand-in for each sort that its values reach, or else the sign of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from placer.inventory.workload_objects import Suspicion, WorkloadObject
from placer.kube.objects import IGNORE, KubeObject, identify
from placer.kube.paths import as_list, as_map, as_text, get, leaves
from placer.kube.pod_spec_paths import FIELDS, Contents, Fields, PodSpecPath
from placer.kube.workloads import Workload
from placer.pipeline.registry import is_expanded
from placer.profile.model import Profile
from placer.sources.helm.operator_settings import Landing, Setting, settings_of
from placer.sources.helm.post_renderers import is_hook
from placer.sources.helm.rendered import Rendered, RenderedTask
from placer.sources.helm.renderer import RenderedId, RenderedObjects
from placer.sources.helm.value_paths import field_named

HOLDER = "values"
"""The key of a stand-in that has its scheduling fields."""
_WITH_PODS = (("", "pods"), ("batch", "jobs"))
_DEPLOYERS = ("argocd", "flux")
"""What these create comes from manifests, which placer sees."""


class SettingTask(RenderedTask):
    """A task for the pods that some settings are for."""

    settings: Sequence[Setting] = ()


def with_started_pods(
    rendered: Rendered, objects: RenderedObjects, tasks: Sequence[RenderedTask], profile: Profile
) -> list[RenderedTask]:
    """Return a release's tasks, and those for the pods that its operators start."""
    with_pods = {(task.key.template, task.key.kind) for task in tasks if task.entry.workloads}
    with_pods.update((key.template, key.kind) for key, obj in objects.items() if is_expanded(identify(obj)))

    def is_in_pod(landing: Landing) -> bool:
        is_field = landing.is_whole and any(map(field_named, landing.route))
        return is_field and (landing.key.template, landing.key.kind) in with_pods

    running = [task for task in tasks if task.entry.workloads and not is_hook(task.entry.found.data)]
    roles = _creating_roles(objects)
    starting = [task for task in running if any(_account(each) in roles for each in task.entry.workloads)]
    groups = list(settings_of(rendered.renderer, rendered.layers, is_in_pod, may_cache=rendered.may_cache))
    for task in () if groups else starting[:1]:
        first, *others = task.entry.workloads
        role = next(roles[name] for name in map(_account, task.entry.workloads) if name in roles)
        if first.merged("labels").get("app.kubernetes.io/part-of") not in _DEPLOYERS:
            task.entry = replace(
                task.entry, workloads=[replace(first, origin=replace(first.origin, role=role)), *others]
            )
    landings = [landing for group in groups for setting in group for landing in setting.landings]
    return [
        *(task for task in tasks if not _is_explained(task, landings)),
        *(_stand_in(rendered, group, _operators(group[0], running, starting), profile) for group in groups),
    ]


def _is_explained(task: RenderedTask, landings: Sequence[Landing]) -> bool:
    """Whether an object of an unknown kind seems to hold pods only for the settings that it has."""
    signs = (task.entry.suspicion or Suspicion()).signs
    own = {step for each in landings if each.key == task.key for step in each.route}
    return bool(signs) and all(sign.key in own for sign in signs)


def _operators(setting: Setting, running: Sequence[RenderedTask], starting: Sequence[RenderedTask]) -> list[Workload]:
    """Return the workloads that read a setting, going by the best sign of that."""
    keys = {each.key for each in setting.landings}
    names, charts = {key.name for key in keys if key.kind == "ConfigMap"}, set(map(_chart_of, keys))
    beside = [task for task in running if _chart_of(task.key) in charts]
    choices = (
        [task for task in running if task.key in keys],
        [task for task in running if any(_names_one(each.spec, names) for each in task.entry.workloads)],
        [task for task in beside if task in starting],
        beside,
    )
    return [workload for task in next(filter(None, choices), ()) for workload in task.entry.workloads]


def _chart_of(key: RenderedId) -> str:
    return key.template.partition("/templates/")[0]


def _names_one(spec: dict[str, Any], config_maps: set[str]) -> bool:
    return any(
        value in config_maps
        for route, value in leaves(spec)
        if "configMap" in repr(route[-2:-1]) and isinstance(value, str)
    )


def _stand_in(rendered: Rendered, group: Sequence[Setting], operators: list[Workload], profile: Profile) -> SettingTask:
    first, fields = group[0], dict[str, Any]()
    for each in group:
        if data := each.path.as_field(each.form.read(each.value, profile.pools.values())):
            fields[each.path.field.value] = data
    key = RenderedId(first.landings[0].key.template, "value", str(first.path))
    ignored = ",".join(filter(None, (each.merged("annotations").get(IGNORE) for each in operators)))
    obj = {"metadata": {"annotations": {**rendered.marks, **({IGNORE: ignored} if ignored else {})}}, HOLDER: fields}
    namespace = operators[0].identity.namespace if operators else rendered.release.install.namespace
    identity = replace(identify(obj), kind=key.kind, name=key.name, namespace=namespace)
    held = {each.path.field.value for each in group}
    selector, tolerations, affinity = (name if name in held else None for name in FIELDS)
    site = PodSpecPath(
        HOLDER,
        fields=Fields(selector, tolerations, affinity),
        contents=Contents(containers=(), init_containers=(), supplied=True, sized=False),
    )
    origin = replace(rendered.origin(key), setting=first.path.route, operators=tuple(operators))
    entry = WorkloadObject(
        found=KubeObject((), obj, identity),
        locator=rendered.locator(key),
        workloads=[Workload(obj, identity, site, (HOLDER,), origin)],
        is_written=False,
    )
    task = SettingTask(entry, rendered, key)
    task.settings = group
    return task


def _account(workload: Workload) -> str:
    return as_text(workload.spec.get("serviceAccountName") or workload.spec.get("serviceAccount")) or "default"


def _creating_roles(objects: RenderedObjects) -> dict[str, str]:
    """Return a role that may create pods for each service account that has one."""
    roles = {("ClusterRole", name) for name in ("cluster-admin", "admin", "edit")}
    roles.update((key.kind, key.name) for key, obj in objects.items() if key.kind.endswith("Role") and _may_create(obj))
    return {
        name: " ".join(role)
        for key, obj in objects.items()
        if key.kind.endswith("RoleBinding")
        and (role := (as_text(get(obj, ("roleRef", "kind"))), as_text(get(obj, ("roleRef", "name"))))) in roles
        for name in _accounts(obj)
    }


def _accounts(binding: dict[str, Any]) -> Iterator[str]:
    subjects = map(as_map, as_list(binding.get("subjects")))
    return (as_text(each.get("name")) for each in subjects if each.get("kind") == "ServiceAccount")


def _may_create(role: dict[str, Any]) -> bool:
    def has(rule: Any, key: str, wanted: str) -> bool:
        return any(each in (wanted, "*") for each in as_list(get(rule, (key,))))

    return any(
        has(rule, "verbs", "create") and has(rule, "apiGroups", group) and has(rule, "resources", resource)
        for rule in as_list(role.get("rules"))
        for group, resource in _WITH_PODS
    )
