"""The pods that a chart's operator starts, and charts whose values are hard to find."""

import json
from pathlib import Path

import pytest

from placer.checks.placement import operator_pods
from tests.e2e.rendering import objects
from tests.e2e.tools import run
from tests.support.charts import POOLS, chart, deployment, flux, reading
from tests.support.console import blocks
from tests.support.helpers import ROOT, load, write

pytestmark = pytest.mark.usefixtures("repository")
SPOT = {"key": "spot", "operator": "Equal", "value": "true", "effect": "NoSchedule"}
OWN = "nodeSelector: {}\ntolerations: []\n"
CONFIG = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata:\n  jobs: %s\n"
ROLE = """\
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: web}
roleRef: {kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: default}]
"""


def declare(more="", rules="[{pool: spot}]"):
    write("values.yaml", "# Ours.\n")
    release = "releases: [{name: shop, namespace: shop, chart: c, values: [values.yaml]}]\n"
    write("placer.yaml", f"{POOLS}rules: {rules}\n{release}{more}")


def operator(values, *templates, spec=""):
    chart("c", OWN + values, [deployment("web", reading("", ["nodeSelector", "tolerations"]), spec), *templates])


def rendered(path="c"):
    return objects(run("helm4", "template", "shop", path, "-f", "values.yaml").stdout)


def findings(cli):
    return [
        (each["id"], each["severity"]) for each in json.loads(cli("check", "-o", "json", "placer.yaml").out)["findings"]
    ]


@pytest.mark.parametrize(
    ("case", "path", "key", "expected"),
    [
        ("operator-pods-text-setting", "chart", "disks", "taint-toleration: example.com/infra=true:NoSchedule"),
        ("operator-pods-value-unset", "chart", "auditor", "example.com/infra"),
        ("chart-operator-settings-left-unset", "charts/shop", "settings", "example.com/apps"),
    ],
)
def test_a_setting_gets_the_tolerations_and_no_selector(case, path, key, expected, fault, cli):
    fault(f"hidden-pods/{case}")
    write("values.yaml", "")
    result = cli("values", "--strict", "--chart", path, "-i", "values.yaml")
    assert (result.code, "For the pods that operators start, changed " in result.err) == (0, True)
    data = repr(rendered(path)["ConfigMap", key])
    assert (expected in data, "example.com/pool" in data) == (True, False)


@pytest.mark.parametrize("case", ["chart-copies-values-into-secret", "chart-selector-under-other-name"])
def test_values_that_were_passed_over(case, fault, cli):
    fault(f"hidden-pods/{case}")
    assert cli("values", "--strict", "--chart", "charts/shop", "-i", "values.yaml").code == 0
    spec = rendered("charts/shop")["Deployment", "web"]["spec"]["template"]["spec"]
    assert (spec["nodeSelector"], len(spec["tolerations"])) == ({"example.com/pool": "apps"}, 1)


def test_a_daemon_set_gets_the_tolerations_that_it_shares_with_a_job(fault, cli):
    fault("hidden-pods/chart-daemonset-shares-value-with-job")
    assert "give both the same pool and `mode`" in cli("values", "--chart", "charts/shop", "-i", "values.yaml").err
    spec = rendered("charts/shop")["DaemonSet", "agent"]["spec"]["template"]["spec"]
    assert (spec.get("nodeSelector"), spec["tolerations"][0]["key"]) == (None, "example.com/apps")


@pytest.mark.parametrize("rule", ["pool: system", "skip: true"])
def test_pods_share_the_union_of_their_tolerations_unless_one_is_skipped(rule, cli):
    shared = "tolerations: {{ toJson .Values.tolerations }}"
    own = [deployment(name, reading(f".{name}", ["nodeSelector"]), shared) for name in ("web", "db")]
    chart("c", "tolerations: []\nweb: {nodeSelector: {}}\ndb: {nodeSelector: {}}\n", own)
    declare(rules=f"[{{match: {{name: db}}, {rule}}}, {{pool: spot}}]")
    assert cli("apply", "--strict", "-i", "placer.yaml").code == (rule == "skip: true")
    keys = {each["key"] for each in rendered()["Deployment", "web"]["spec"]["template"]["spec"].get("tolerations", ())}
    assert keys == (set() if rule == "skip: true" else {"spot", "CriticalAddonsOnly"})
    assert rule == "skip: true" or cli("check", "--strict", "placer.yaml").code == 0


IN_ENV = "initContainers: [{name: a, image: a, env: [{name: A, value: %s}]}]"
CUSTOM = "apiVersion: example.com/v1\nkind: Agents\nmetadata: {name: a}\nspec: {tolerations: {{ toJson .Values.jobTolerations }}}"
DUMPED = "{{ toYaml .Values.jobs | quote }}"
TEXT, AS_JSON = "{{ .Values.jobTolerations | quote }}", "{{ toJson .Values.jobTolerations | quote }}"


@pytest.mark.parametrize(
    ("values", "template", "spec", "written"),
    [
        ("jobTolerations: []", CONFIG % AS_JSON, "", [SPOT]),
        ("jobTolerations: []", "", IN_ENV % AS_JSON, [SPOT]),
        ("jobTolerations: []", CUSTOM, "", [SPOT]),
        ("# As JSON.\njobTolerations: ''", CONFIG % TEXT, "", json.dumps([SPOT], separators=(",", ":"))),
        (
            "jobTolerations: 'a:NoExecute; b=c:NoSchedule'",
            CONFIG % TEXT,
            "",
            "a:NoExecute; b=c:NoSchedule; spot=true:NoSchedule",
        ),
        ("jobTolerations: # key=value:Effect", CONFIG % TEXT, "", "spot=true:NoSchedule"),
        ("jobTolerations: |\n  - {key: a}", CONFIG % TEXT, "", None),
    ],
    ids=["config-map", "env", "custom-resource", "json", "pairs", "pairs-by-comment", "yaml"],
)
def test_every_command_follows_a_setting(values, template, spec, written, cli):
    operator(f"{values}\n", template, spec=spec)
    declare()
    assert ("not-placed", "warning") in findings(cli)
    assert cli("apply", "--strict", "-i", "placer.yaml").code == 0
    value = load(Path("values.yaml").read_text())["jobTolerations"]
    assert value == written if written else load(value) == [{"key": "a"}, SPOT]
    assert (findings(cli), cli("apply", "--check", "placer.yaml").code) == ([], 0)
    assert cli("move", "spot", "system", "--strict", "-i", "placer.yaml").code == 0
    assert ("spot" in repr(rendered()), repr(rendered()).count("CriticalAddonsOnly")) == (False, 2)
    assert cli("remove", "system", "--strict", "-i", "placer.yaml").code == 0
    assert not load(Path("values.yaml").read_text())


def test_a_setting_in_a_map_that_is_handed_on_whole(cli):
    operator("jobs: {tolerations: [], every: 1h}\n", CONFIG % DUMPED)
    declare()
    assert cli("apply", "--strict", "-i", "placer.yaml").code == 0
    assert load(rendered()["ConfigMap", "settings"]["data"]["jobs"]) == {"every": "1h", "tolerations": [SPOT]}


def test_a_flux_release_gets_its_setting(cli):
    chart("charts/studio", OWN + "jobTolerations: []\n", [deployment("web", reading("")), CONFIG % AS_JSON])
    assert cli("apply", "--strict", "-i", "--charts", "charts", write("r.yaml", flux())).code == 0
    assert load(Path("r.yaml").read_text().partition("---")[2])["spec"]["values"]["jobTolerations"] == [SPOT]


@pytest.mark.parametrize(
    ("entry", "selector", "key"),
    [
        ("{at: jobs.tolerations, pool: system}", None, "CriticalAddonsOnly"),
        ("{at: jobs, pool: system}", {"pool": "system"}, "CriticalAddonsOnly"),
        ("{at: jobs, mode: require}", {"pool": "spot"}, "spot"),
    ],
)
def test_an_entry_of_values_gives_another_pool_or_mode(entry, selector, key, cli):
    operator("jobs: {tolerations: [], nodeSelector: {}}\n", CONFIG % DUMPED)
    declare(f"values: [{entry}]\n")
    assert cli("apply", "--strict", "-i", "placer.yaml").code == 0
    jobs = load(Path("values.yaml").read_text())["jobs"]
    assert (jobs.get("nodeSelector"), [each["key"] for each in jobs["tolerations"]]) == (selector, [key])


def test_a_form_that_is_not_known_is_named_until_it_is_set_by_hand(cli):
    operator("jobTolerations: ''\n", CONFIG % TEXT)
    declare()
    cli("apply", "--strict", "-i", "placer.yaml").refused(1, "value jobTolerations", "placer policy")
    cli("apply", "-i", "placer.yaml")
    assert findings(cli) == [("operator-pods", "warning")]
    write("values.yaml", Path("values.yaml").read_text() + "jobTolerations: spot|true\n")
    assert findings(cli) == []
    cli("move", "spot", "system", "--strict", "-i", "placer.yaml").refused(1, "value jobTolerations")


def test_a_role_is_a_note_unless_every_pool_is_tainted(fault, cli):
    operator("", ROLE)
    declare()
    cli("apply", "-i", "placer.yaml")
    assert findings(cli) == [("operator-pods", "warning")]
    write(
        "placer.yaml", Path("placer.yaml").read_text().replace("pools:\n", "pools:\n  open: {labels: {pool: open}}\n")
    )
    assert findings(cli) == [("operator-pods", "note")]
    fault("hidden-pods/operator-pods-no-value")
    cli("values", "--strict", "--chart", "chart").refused(1, "Role backups", "placer policy")


def test_the_policy_or_the_documented_annotation_answers_for_a_role(cli):
    operator("", ROLE)
    declare()
    cli("apply", "-i", "placer.yaml")
    namespace = {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": "shop", "labels": {"placer/enabled": "true"}},
    }
    given = (write("policy.yaml", cli("policy").out), write("namespace.yaml", namespace), "placer.yaml")
    assert [cli(*each, "--strict", *given).code for each in (["check"], ["apply", "--check"])] == [0, 0]
    page = (ROOT / "docs" / "checks.md").read_text()
    (example,) = blocks(page.partition(f"### operator-pods (warning)\n\n{operator_pods.summary}")[2], "diff")[:1]
    for unwanted, expected in (("+", [("operator-pods", "warning")]), ("-", [])):
        entry = "".join(line[1:] for line in example.splitlines(keepends=True) if line[0] != unwanted)
        write("placer.yaml", f"{POOLS}rules: [{{pool: spot}}]\n{entry.replace('charts/velero', 'c')}")
        assert findings(cli) == expected


def test_custom_resources_are_placed_through_the_maps_that_a_chart_copies(cli):
    template = """\
{{- range .Values.systems }}
---
apiVersion: ceph.rook.io/v1
kind: CephFilesystem
metadata: {name: {{ .name }}}
spec: {{ toJson .spec }}
{{- end }}"""
    chart("c", "systems: [{name: a, spec: {metadataServer: {activeCount: 1}}}]\n", [template])
    declare()
    assert cli("apply", "--strict", "-i", "placer.yaml").code == 0
    placement = rendered()["CephFilesystem", "a"]["spec"]["metadataServer"]["placement"]
    assert (placement["tolerations"], "'values': ['spot']" in repr(placement["nodeAffinity"])) == ([SPOT], True)
    assert cli("remove", "spot", "--strict", "-i", "placer.yaml").code == 0
    assert not load(Path("values.yaml").read_text())
