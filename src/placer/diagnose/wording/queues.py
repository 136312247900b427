"""The reasons for which Volcano, Kueue and a namespace's quota hold a pod back."""

from __future__ import annotations

from placer.diagnose import remedies
from placer.diagnose.wording.phrases import EFFECT, KEY, NAME, QUOTED, VALUE, phrase
from placer.scheduler.reasons import Cause

_AMOUNTS = r"[\w./=,-]{0,600}\w"

VOLCANO = (
    phrase(
        Cause.GANG,
        r"tasks in gang unschedulable|pod group is not ready|can possibly be ass(?:ig|gi)ned to"
        r"|as the podgroup phase is Pending",
        "the pod's gang is not ready",
    ),
    phrase(
        Cause.QUEUE,
        rf"queue resource quota insufficient(?:: insufficient {KEY})?|resource in cluster is overused",
        "",
        remedies.VOLCANO_QUEUE,
    ),
    phrase(Cause.QUOTA, r"resource quota insufficient(?=, requested)"),
    phrase(
        Cause.QUEUE,
        r"unable to find job queue|can only submit job to (?:leaf queue|queue with state Open)",
        "",
        remedies.NO_QUEUE,
    ),
)

KUEUE = (
    phrase(
        Cause.TAINT,
        # Go prints the fields in order: key, value, effect and time.
        rf"untolerated taint \{{(?P<key>{KEY})\s(?:(?P<value>{VALUE})\s)?{EFFECT}[^{{}}]{{0,60}}\}} in flavor "
        rf"(?P<pool>{NAME})",
    ),
    phrase(
        Cause.SELECTOR,
        rf"flavor (?P<pool>{NAME}) doesn't match (?:with )?node affinity",
        "the pod's node selector or affinity does not match",
        remedies.FLAVOR_LABELS,
    ),
    phrase(
        Cause.QUEUE,
        rf"insufficient quota for {KEY} (?:in )?flavor {NAME}(?:, [^>]{{0,200}}> maximum capacity \([^()]{{0,60}}\))?"
        rf"|resource {KEY} unavailable in ClusterQueue",
        "",
        remedies.NEVER_FITS_QUEUE,
    ),
    phrase(
        Cause.QUEUE,
        rf"insufficient unused quota (?:in cohort )?for {KEY} (?:in )?flavor {NAME}(?:, \S{{1,30}} more needed)?"
        rf"|borrowing limit for {KEY} (?:in )?flavor {NAME} exceeded|workloads in the cohort[^.]{{0,40}} prioritized",
    ),
    phrase(
        Cause.QUEUE,
        rf"(?-i:(?:Local|Cluster)Queue) (?:{NAME} )?(?:doesn't exist|is inactive|is stopped|not found)"
        rf"|flavor {NAME} not found",
        "",
        remedies.NO_QUEUE,
    ),
    phrase(Cause.QUEUE, r"Workload namespace doesn't match ClusterQueue selector", "", remedies.QUEUE_NAMESPACE),
    phrase(
        Cause.GANG,
        rf"topology {QUOTED} (?:allows to fit only|doesn't allow to fit)[\w ]{{0,40}}(?:\(s\))?",
        "",
        remedies.QUEUE_TOPOLOGY,
    ),
    phrase(Cause.QUEUE, rf"no topology domains at level(?:: {KEY})?", "", remedies.NO_DOMAINS),
)

API_SERVER = (
    phrase(
        Cause.QUOTA,
        rf"exceeded quota: {NAME}(?:, requested: {_AMOUNTS}, used: {_AMOUNTS}, limited: {_AMOUNTS})?"
        rf"|status unknown for quota: {NAME}|quota is \w{{1,30}}, current usage is \w{{1,30}}",
    ),
    phrase(
        Cause.QUOTA, rf"failed quota: {NAME}: must specify {_AMOUNTS}|is limited by quota", "", remedies.MUST_SPECIFY
    ),
    phrase(Cause.QUOTA, r"insufficient quota to (?:match these scopes|consume)", "", remedies.QUOTA_SCOPE),
    phrase(
        Cause.QUOTA,
        rf"(?:(?:max|min)imum {KEY} usage|{KEY} max limit to request ratio) per (?:Container|Pod) is [\w.]{{0,30}}\w"
        r"(?:, but [a-z ]{1,20} is [\w.]{0,30}\w)?",
        "",
        remedies.LIMIT_RANGE,
    ),
)
