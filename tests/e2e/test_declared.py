"""Releases that the profile declares, wrapper charts, and releases that a chart renders."""

import json
from pathlib import Path

import pytest

from tests.e2e.rendering import helm_pools
from tests.e2e.tools import run
from tests.support.charts import POOLS, argo, chart, deployment, flux, reading
from tests.support.helpers import listed, load, node, write
from tests.support.simulating import record

pytestmark = pytest.mark.usefixtures("repository")
SPOT, SYSTEM = ("spot", ["own", "spot"]), ("system", ["own", "CriticalAddonsOnly"])
SHOP = {"name": "shop", "namespace": "prod", "chart": "charts/studio", "values": ["base.yaml", "prod.yaml"]}
APART = [{"match": {"namespace": "dev"}, "pool": "system"}, {"pool": "spot"}]
IN_GIT = "repoURL: https://git.example/shop.git\npath: {}\n"


def declare(*releases, rules=({"pool": "spot"},), **more):
    for path in (path for each in releases for path in each.get("values", ()) if not Path(path).exists()):
        write(path, f"# {path}\n")
    write("placer.yaml", {**load(POOLS), "rules": list(rules), "releases": list(releases), **more})


def findings(cli, *args):
    return json.loads(cli("check", "-o", "json", *args).out)["findings"]


@pytest.mark.parametrize(("edit", "kept"), [({}, "base.yaml"), ({"edit": "base.yaml"}, "prod.yaml")])
def test_every_command_takes_a_declared_release(edit, kept, cli):
    declare({**SHOP, **edit, "set": {"worker.enabled": True}})
    assert cli("check", "--strict", ".").code == 1
    assert cli("apply", "--strict", "-i", ".").code == 0
    on = ["--set=worker.enabled=true"]
    assert helm_pools("charts/studio", *SHOP["values"], flags=on) == {"web": SPOT, "worker": ("spot", ["spot"])}
    assert [cli(*each, "--strict", ".").code for each in (["check"], ["apply", "--check"])] == [0, 0]
    assert "Deployment worker" in cli("explain", ".").out
    assert [each["state"] for each in json.loads(cli("charts", "-o", "json", ".").out)["releases"]] == ["repository"]
    assert "registry.example/app:1" in cli("images", "--offline", "--on-unknown-image=skip", ".").err
    cluster = write(".work/cluster.json", listed(record(), node("a", {"pool": "spot"})))
    assert len(json.loads(cli("simulate", "-o", "json", "--cluster", cluster, ".").out)["workloads"]) == 2
    assert cli("move", "spot", "system", "--strict", "-i", ".").code == 0
    assert helm_pools("charts/studio", *SHOP["values"])["web"] == SYSTEM
    assert cli("remove", "system", "--strict", "-i", ".").code == 0
    assert helm_pools("charts/studio", *SHOP["values"])["web"] == (None, ["own"])
    assert Path(kept).read_text() == f"# {kept}\n"


@pytest.mark.parametrize(
    ("path", "is_in"),
    [
        ("placer.yaml", True),
        ("base.yaml", True),
        ("charts", True),
        ("charts/studio/templates/0.yaml", True),
        ("other.yaml", False),
    ],
)
def test_it_is_in_the_input_with_its_chart_its_values_or_the_profile(path, is_in, cli):
    declare(SHOP)
    write("other.yaml", "a: 1\n")
    assert cli("check", "--strict", path).code == is_in


def test_paths_start_from_the_profiles_folder(cli, monkeypatch):
    declare(SHOP)
    monkeypatch.chdir("charts")
    assert cli("apply", "--strict", "-i", ".").code == 0
    assert helm_pools("studio", "../prod.yaml")["web"] == SPOT


@pytest.mark.parametrize("where", ["archive", "repo"])
def test_a_chart_may_be_an_archive_or_come_from_a_repository(where, cli):
    run("helm4", "package", "charts/studio", "-d", "vendor")
    own = {
        "archive": "vendor/studio-1.2.0.tgz",
        "repo": {"repo": "https://charts.example", "name": "studio", "version": "1.2.0"},
    }
    declare({**SHOP, "chart": own[where]}, exclude=["charts"])
    assert cli("apply", "--strict", "-i", "--charts", "vendor", ".").code == 0
    assert helm_pools("charts/studio", "prod.yaml")["web"] == SPOT


def test_a_shared_file_is_edited_only_if_all_its_readers_need_that(cli):
    other = {**SHOP, "namespace": "dev", "values": ["prod.yaml"]}
    declare(SHOP, other, rules=APART)
    cli("apply", "--strict", "-i", "base.yaml").refused(1, "other releases read prod.yaml too")
    declare(SHOP, other)
    assert cli("apply", "--strict", "-i", "base.yaml").code == 0
    assert helm_pools("charts/studio", "prod.yaml")["web"] == SPOT


def test_printing_does_not_lose_the_edit_to_another_file(cli):
    declare(SHOP)
    cli("apply", "--strict", "base.yaml").refused(1, "its values are in prod.yaml, which only -i and --diff change")
    assert "pool: spot" in cli("apply", "--strict", "prod.yaml").out


def test_a_post_rendered_release_is_judged_as_placed_and_never_edited(cli):
    declare({**SHOP, "postRenderer": True})
    assert [cli(*each, "--strict", ".").code for each in (["check"], ["apply", "--check"])] == [0, 0]
    cli("move", "spot", "system", "--strict", "-i", ".").refused(1, "placed by the post-renderer")
    write("prod.yaml", "web: {nodeSelector: {pool: system}}\n")
    assert cli("check", "--strict", ".").code == 1


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"chart": "far"}, "there is no chart at far"),
        ({"values": ["gone.yaml"]}, "gone.yaml does not exist"),
        ({"edit": "other.yaml"}, "list it under `values`"),
        ({"postRenderer": "maybe"}, "write true or false"),
        ({"chart": {"name": "a"}}, "repo: is empty"),
    ],
)
def test_a_wrong_entry_is_an_error_at_its_line(change, words, cli):
    declare(SHOP)
    write("placer.yaml", f"{POOLS}releases:\n  - {json.dumps({**SHOP, **change})}\n")
    cli("apply", "--pool", "spot", "-i", ".").refused(2, "placer.yaml:6:", words)


def test_a_chart_that_nothing_deploys_gets_one_finding_with_the_entry_to_paste(cli):
    (finding,) = findings(cli, ".")
    assert (finding["id"], finding["file"]) == ("needs-rendering", "charts/studio/Chart.yaml")
    assert "templates/" not in cli("apply", "-v", "--check", ".").err + cli("check", "-v", ".").err
    write("placer.yaml", Path("placer.yaml").read_text() + finding["fix"].partition("rule: ")[2])
    assert [cli(*each, "--strict", ".").code for each in (["apply", "-i"], ["check"])] == [0, 0]
    assert helm_pools("charts/studio")["web"] == SPOT


@pytest.mark.parametrize(
    ("rule", "mark"),
    [
        ("{match: {path: charts}, skip: true}, ", ""),
        ("{match: {chart: studio}, skip: true}, ", ""),
        ("", "placer/skip: ours"),
        ("", "placer/ignore: needs-rendering"),
    ],
)
def test_a_rule_or_an_annotation_silences_it(rule, mark, cli):
    write("placer.yaml", f"{POOLS}rules: [{rule}{{match: {{kind: Job}}, skip: true}}, {{pool: spot}}]\n")
    write("charts/studio/Chart.yaml", f"apiVersion: v2\nname: studio\nversion: 1.2.0\nannotations: {{{mark}}}\n")
    assert [cli(*each, "--strict", ".").code for each in (["check"], ["apply", "--check"])] == [0, 0]


def test_values_takes_set(cli):
    result = cli("values", "--strict", "--chart", "charts/studio", "--set", r"worker.enabled=true,a={b,c},d=e\,f")
    assert sorted(load(result.out)) == ["web", "worker"]
    cli("values", "--chart", "charts/studio", "--set", "worker").refused(2, "--set takes name=value")


def test_move_names_a_values_file_that_no_release_reads(fault, cli):
    fault("repositories/move-ignores-values-file")
    cli("move", "old", "new", "--strict", "-i", "values-prod.yaml").refused(1, "values-prod.yaml:", "`releases`")


def test_check_does_not_advise_an_apply_that_cannot_help(fault, cli):
    fault("repositories/check-advises-futile-apply")
    for _ in range(2):
        advised = [each["name"] for each in findings(cli, "app.yaml") if "placer apply" in each["fix"]]
        assert cli("apply", "-i", "app.yaml").code == 0
    assert advised == []
    assert "placer policy" in cli("check", "app.yaml").out


# Wrapper charts.


def wrapper(*dependencies, values=""):
    chart("wrapper", values, [], name="wrapper", more=f"dependencies: {json.dumps(dependencies)}\n")
    return write("app.yaml", argo(where=IN_GIT.format("wrapper")))


STUDIO = {"name": "studio", "version": "^1.0.0", "repository": "https://charts.example"}


@pytest.mark.parametrize("repository_url", ["https://charts.example", "file://../charts/studio"])
def test_a_dependency_comes_from_elsewhere_and_leaves_nothing_behind(repository_url, cli):
    wrapper({**STUDIO, "repository": repository_url, "alias": "shop"})
    flags = ["--charts", "charts"] if "https" in repository_url else []
    assert cli("apply", "--strict", "-i", *flags, ".").code == 0
    assert sorted(each.name for each in Path("wrapper").iterdir()) == ["Chart.yaml", "values.yaml"]
    run("cp", "-r", "charts", "wrapper")
    assert helm_pools("wrapper", load(Path("app.yaml").read_text())["spec"]["source"]["helm"]["valuesObject"]) == {
        "web": SPOT
    }


def test_the_lock_chooses_the_version(cli):
    wrapper(STUDIO)
    write("wrapper/Chart.lock", {"dependencies": [{**STUDIO, "version": "1.1.0"}]})
    cli("apply", "--strict", "--charts", "charts", "app.yaml").refused(1, "asks for studio 1.1.0")
    rows = json.loads(cli("charts", "-o", "json", "app.yaml").out)["releases"]
    assert [(each["chart"], each["state"]) for each in rows] == [("wrapper", "repository"), ("studio", "missing")]


@pytest.mark.parametrize("is_on", [False, True])
def test_a_dependency_that_is_turned_off_need_not_be_at_hand(is_on, cli):
    database = {"name": "db", "version": "~2.1.0", "repository": "oci://registry.example", "condition": "db.enabled"}
    wrapper(STUDIO, database, values=json.dumps({"db": {"enabled": is_on}}))
    result = cli("apply", "--strict", "--charts", "charts", "app.yaml")
    assert (result.code, "dependency, db ~2.1.0, is not at hand" in result.err) == (is_on, is_on)


# Apps of apps.


def root(*templates):
    chart("root", "", templates, name="root")
    return write("root.yaml", argo(where=IN_GIT.format("root")).replace("name: shop", "name: root"))


def test_an_inner_release_is_placed_in_a_file_that_only_it_reads(cli):
    inner = argo("helm: {valueFiles: [/prod.yaml]}\n", where=IN_GIT.format("charts/studio"))
    write("prod.yaml", "")
    root(inner, argo(where=IN_GIT.format("root")).replace("name: shop", "name: root"))
    assert {each["name"] for each in findings(cli, ".")} == {"web"}
    assert [cli(*each, "--strict", ".").code for each in (["apply", "-i"], ["check"])] == [0, 0]
    assert helm_pools("charts/studio", "prod.yaml")["web"] == SPOT


@pytest.mark.parametrize("inner", [argo(), flux()], ids=["argo", "flux"])
def test_one_that_cannot_be_edited_says_where_its_values_come_from(inner, cli):
    root(inner)
    cli("apply", "--strict", "--charts", "charts", "root.yaml").refused(1, "its values come from root/templates/0.yaml")
    rows = json.loads(cli("charts", "-o", "json", "root.yaml").out)["releases"]
    assert [(each["chart"], each["url"]) for each in rows][1:] == [("studio", "https://charts.example")]
    chart("charts/studio", "", [deployment("web", "nodeSelector: {pool: spot}", reading("", ["tolerations"]))])
    assert "unschedulable" in [each["id"] for each in findings(cli, "--charts", "charts", "root.yaml")]


@pytest.mark.parametrize("indent", [1, 6])
def test_a_selector_that_the_chart_can_print_only_one_entry_of_is_moved(indent, cli):
    selector = "{{- with .Values.nodeSelector }}\nnodeSelector:\n {{ toYaml . | indent N }}\n{{- end }}"
    chart(
        "charts/studio", "", [deployment("web", reading("", ["tolerations"]), selector.replace("N }", f"{indent} }}"))]
    )
    declare(SHOP)
    assert [cli(*each, "--strict", "-i", ".").code for each in (["apply"], ["move", "spot", "system"])] == [0, 0]
    assert helm_pools("charts/studio", "prod.yaml") == {"web": ("system", ["CriticalAddonsOnly"])}
