"""Gather the facts about images that planning will need, before it starts."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from placer.cluster import NO_CLUSTER, Cluster
from placer.core.errors import Failures, FieldError, PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location
from placer.inventory.objects import Inventory
from placer.inventory.workload_objects import SkipReason, WorkloadObject
from placer.kube.pod_spec_paths import FieldScope
from placer.oci.references import Image, LookupFailed, RegistrySettings
from placer.pipeline.stages import options_for, real_cluster, survey
from placer.plan.planner import Planner
from placer.profile.choice import Options
from placer.profile.model import Profile
from placer.scheduler.platforms import ImageFacts, no_facts

LOCK = "placer.lock"


def lock_path(profile: Profile) -> str:
    """Return the lock beside the profile's file, or else the one in the working folder."""
    beside = os.path.join(os.path.dirname(profile.path), LOCK)
    return LOCK if not os.path.exists(beside) and os.path.exists(LOCK) else beside


def locked_facts(profile: Profile) -> ImageFacts:
    """Return what the lock knows, if there is one."""
    if not os.path.exists(path := lock_path(profile)):
        return no_facts
    from placer.oci.lock import Lock

    lock = Lock(path)

    @lru_cache(4096)
    def facts(name: str) -> tuple[str, ...] | None:
        image = lock.get(name)
        return image.platforms if image else None

    return facts


def named(inventory: Inventory, profile: Profile, notes: list[Finding]) -> dict[str, Location]:
    """Return each image that the inputs name, with its first use. Add what was passed over to `notes`."""
    used: dict[str, Location] = {}

    def note(entry: WorkloadObject) -> None:
        if entry.skip and entry.skip.why is SkipReason.UNKNOWN_KIND:
            notes.append(Finding.warning("its images are not listed, as its kind is not known", entry.locate()))
        if entry.skip and entry.skip.why is SkipReason.CHART_MISSING:
            notes.append(Finding.warning(f"its images are not listed, as {entry.skip.detail}", entry.locate()))
        if entry.skip and entry.skip.why in (SkipReason.GUESSED, SkipReason.NOT_MODELLED):
            notes.append(Finding.warning(f"its images may differ, as {entry.skip.detail}", entry.locate()))
        for workload in entry.workloads:
            if not workload.knows_its_images and workload.layer is FieldScope.POD:
                notes.append(Finding("its image comes from its operator, so it is not listed", entry.locate()))
            for image in workload.images():
                if image not in used:
                    used[image] = entry.locate(workload.image_route(image))

    survey(inventory, profile, note, with_overlays=True).raise_errors()
    return used


def failure(image: str, answer: LookupFailed, where: Location) -> PlacerError:
    """Describe a look-up that failed."""
    return PlacerError(f"cannot look up {image}: {answer}", where)


def planner(
    inventory: Inventory,
    profile: Profile,
    options: Options,
    settings: RegistrySettings,
    progress: Callable[[int, int], None] | None = None,
    *,
    cluster: Cluster = NO_CLUSTER,
) -> Planner:
    """Return a planner that knows every image that a rule with `architectures` applies to."""
    locked = locked_facts(profile)
    options, real = options_for(inventory, profile, options), real_cluster(inventory, profile, cluster)
    base = Planner(profile, options, locked, inventory, real)
    if not profile.uses_images:
        return base
    needed: dict[str, Location] = {}

    def note(entry: WorkloadObject) -> None:
        with suppress(FieldError):  # The main pass reports it.
            for image, route in () if entry.skip else base.wanted_images(entry.workloads):
                if image not in needed and locked(image) is None:
                    needed[image] = entry.locate(route)

    survey(inventory, profile, note, with_overlays=True)
    if not needed:
        return base
    from placer.oci.lock import Lock
    from placer.oci.resolver import Resolver

    answers = Resolver(Lock(lock_path(profile)), settings).resolve(needed, progress)
    failures = {image: each for image, each in answers.items() if isinstance(each, LookupFailed)}
    if failures and not settings.skip_unknown:
        errors = [failure(image, failures[image], where) for image, where in needed.items() if image in failures]
        raise Failures([*errors, PlacerError("to leave such pods' architecture alone, pass --on-unknown-image skip")])
    found = {image: each.platforms for image, each in answers.items() if isinstance(each, Image)}
    return Planner(profile, options, lambda image: found.get(image) or locked(image), inventory, real)
