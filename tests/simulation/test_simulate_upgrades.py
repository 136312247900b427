"""What a deploy deletes, and the phases of its hooks and waves."""

import json

import pytest

import placer
from placer.cluster.redaction import redacted
from placer.yamltext.render import dump
from tests.support.helpers import listed, stream, write
from tests.support.simulating import app, bound, brief, finding_ids, mounts, nodes, reason, record, running, simulate

HELM = {"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": "default"}
KEEP, WAVE = "helm.sh/resource-policy", "argocd.argoproj.io/sync-wave"


def marked(obj, annotations):
    obj["metadata"].setdefault("annotations", {}).update(annotations)
    return obj


def hook(when, name="migrate", cpu="3", replicas=1, **more):
    return marked(app(name, replicas, cpu, "Job"), {"helm.sh/hook": when, **more})


def tracked(name="old", **more):
    return {"argocd.argoproj.io/tracking-id": f"shop:apps/Deployment:default/{name}", **more}


def upgrade(release, cluster, name="shop"):
    return placer.simulate(release, [record(), *nodes(1), *cluster], release_name=name)


def old(annotations=HELM, name="old", cpu="3"):
    return running(marked(app(name, cpu=cpu), annotations), "n0")


@pytest.mark.parametrize(
    ("annotations", "verdict"),
    [
        (HELM, "runs"),
        ({**HELM, KEEP: "keep"}, "pending"),
        ({**HELM, "meta.helm.sh/release-namespace": "other"}, "pending"),
        ({**HELM, "meta.helm.sh/release-name": "other"}, "pending"),
        (tracked(), "unknown"),
        (tracked("another"), "pending"),
        (tracked(**{"argocd.argoproj.io/sync-options": "Prune=false"}), "pending"),
    ],
)
@pytest.mark.parametrize("saved", [lambda each: each, redacted], ids=["raw", "snapshot"])
def test_what_is_no_longer_rendered_goes_if_its_tool_deletes_it(annotations, verdict, saved):
    assert upgrade([app(cpu="3")], map(saved, old(annotations)))["verdict"] == verdict


def test_a_snapshot_that_dropped_the_policy_gives_doubt():
    deployment, pod = map(redacted, old())
    del deployment["metadata"]["annotations"][KEEP]
    assert "too old" in reason(upgrade([app(cpu="3")], [deployment, pod]))["message"]
    assert upgrade([app(cpu="1")], [deployment, pod])["verdict"] == "runs"


def test_a_claim_that_goes_while_pods_still_mount_it_gives_doubt():
    claim, volume = bound("data")
    cluster = [record(), *nodes(1, "a"), marked(claim, HELM), volume]
    assert placer.simulate([app(**mounts("data"))], cluster, release_name="shop")["verdict"] == "unknown"
    assert placer.simulate([claim, app(**mounts("data"))], cluster, release_name="shop")["verdict"] == "runs"


def test_the_flag_is_named_only_for_helms_output_and_where_it_matters():
    def ids(cpu, labels):
        release = app(cpu=cpu)
        release["metadata"]["labels"] = labels
        return finding_ids(upgrade([release], old(), name=""))

    by_helm = {"app.kubernetes.io/managed-by": "Helm"}
    assert (ids("3", by_helm), ids("1", by_helm), ids("3", {})) == (["unnamed-release"], [], [])


@pytest.mark.parametrize(
    ("hooks", "verdict"),
    [
        ([hook("pre-install")], "runs"),
        ([hook("pre-install"), hook("pre-install", "second")], "runs"),
        ([hook("pre-install", cpu="5")], "pending"),
        ([hook("pre-upgrade", cpu="5")], "runs"),
        ([hook("test", cpu="5")], "runs"),
        ([hook("post-install")], "at-risk"),
        ([hook("post-install", cpu="1")], "runs"),
        ([hook("pre-install,post-install")], "at-risk"),
        ([hook("pre-install", replicas=2)], "at-risk"),
    ],
)
def test_a_hook_needs_room_only_until_it_ends(hooks, verdict):
    answer = upgrade([*hooks, app(cpu="3")], [])
    assert (answer["verdict"], len(answer["workloads"])) == (verdict, len(hooks) + 1)


def test_a_hook_cannot_wait_for_the_room_that_the_upgrade_would_free():
    answer = upgrade([hook("pre-upgrade"), app(cpu="1")], old())
    assert (brief(answer, "migrate"), brief(answer, "web")) == (("pending", 0, "capacity"), ("pending", 0, "other"))
    assert reason(answer, "web")["message"] == "it is applied only after Job migrate"
    assert upgrade([hook("pre-install"), app(cpu="1")], old())["verdict"] == "runs"
    assert upgrade([hook("post-upgrade"), app(cpu="1")], old())["verdict"] == "runs"


def test_a_wave_waits_for_the_one_before_it():
    def verdict(first, second, cluster):
        release = [
            marked(app("old", cpu="1", top={"strategy": {"type": "Recreate"}}), {WAVE: first}),
            marked(app(cpu="3"), {WAVE: second}),
        ]
        return simulate(release, [*nodes(1), *cluster])["verdict"]

    assert (verdict("0", "1", old(tracked())), verdict("1", "-1", old(tracked()))) == ("runs", "pending")
    # Helm takes no notice of waves, and with no sign of either tool, both may be right.
    assert (verdict("1", "-1", old()), verdict("1", "-1", old({}))) == ("runs", "runs")


def test_argo_cds_hooks_end_too():
    def verdict(when):
        return simulate(
            [marked(app("job", cpu="3", kind="Job"), {"argocd.argoproj.io/hook": when}), *old(tracked(), cpu="2")[:1]],
            [*nodes(1), *old(tracked(), cpu="2")],
        )["verdict"]

    assert list(map(verdict, ("PreSync", "PostSync", "SyncFail", "Skip"))) == ["pending", "pending", "runs", "runs"]


REPORT = """\
Release "shop" has been upgraded. Happy Helming!
NAME: shop
LAST DEPLOYED: Thu Jan  1 00:00:00 2026
NAMESPACE: default
STATUS: pending-upgrade
REVISION: 2
TEST SUITE: None
HOOKS:
---
{}MANIFEST:
---
{}
NOTES:
Open it with: kubectl port-forward: svc/web
  - [not YAML
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n", "  \n"])
def test_helms_report_names_its_release(newline, cli):
    text = REPORT.format(dump(hook("pre-upgrade", cpu="1")), dump(app(cpu="3"))).replace("\n", newline)
    flags = ("--cluster", write("c.json", listed(record(), *nodes(1), *old())))
    answer = json.loads(cli("simulate", "-o", "json", *flags, stdin=text).out)
    assert (answer["verdict"], len(answer["workloads"]), finding_ids(answer)) == ("runs", 2, ["deleted"])
    cli("simulate", "--release-name", "other", *flags, stdin=text).refused(2, "Helm's report on shop")
    placed = cli("apply", "--label", "pool=ml", stdin=text).out
    assert (placed.count("pool: ml"), "MANIFEST" in placed, "NOTES" in placed) == (2, False, False)


def test_the_flag_needs_a_name_and_a_release(cli):
    flags = ("--cluster", write("c.json", listed(record(), *nodes(2), *old())))
    cli("simulate", "--release-name", " ", *flags, stdin=stream(app())).refused(2, "is empty")
    cli("simulate", "--release-name", "shop", "--without", "kubernetes.io/hostname=n0", *flags).refused(2, "holds none")
