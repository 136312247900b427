"""What placer does for Helm, kustomize and pre-commit. tests/e2e runs the real ones."""

from pathlib import Path

import pytest

from tests.support.helpers import ML, ML_PROFILE, POD_TEXT, SAMPLES, custom, load, pod, stream, write


def resource_list(spec, *items):
    config = {"apiVersion": "placer/v1", "kind": "Placer", "metadata": {"name": "p"}, "spec": spec}
    return stream(
        {
            "apiVersion": "config.kubernetes.io/v1",
            "kind": "ResourceList",
            "items": list(items),
            "functionConfig": config,
        }
    )


def test_a_resource_list_brings_its_profile_and_gets_results(cli):
    write("base.yaml", ML_PROFILE)
    annotated = pod(metadata={"annotations": {"config.kubernetes.io/index": "0"}})
    result = load(
        cli(stdin=resource_list({"extends": ["base.yaml"]}, annotated, custom("a.io/v1", "T", pod()["spec"]))).out
    )
    assert result["items"][0]["metadata"] == annotated["metadata"]
    assert result["items"][0]["spec"]["nodeSelector"] == {"pool": "ml"}
    assert [(each["severity"], each.get("resourceRef")) for each in result["results"]] == [
        ("warning", None),
        ("info", {"apiVersion": "v1", "kind": "Pod", "name": "app"}),
        ("info", None),
    ]


def test_numbers_that_kustomize_may_have_respelled_get_a_warning(cli):
    result = cli(
        stdin=resource_list({"pools": {"a": {"labels": {"v": 1.1, "spot": True}, "capacity": {"cpu": 2}}}}, pod())
    )
    assert [line.split()[1] for line in result.err.splitlines() if "respelled" in line] == ["spec.pools.a.labels.v"]


def test_a_resource_list_fails_by_exit_code(cli):
    cli(stdin=resource_list({}, pod())).refused(2, "no profile")
    cli(stdin=resource_list({"pool": {}}, pod())).refused(2, "unknown key 'pool' in functionConfig.spec")
    cli(stdin=resource_list(load(ML_PROFILE), pod(nodeSelector={"pool": "web"}))).refused(1, "conflict")


@pytest.mark.parametrize(
    "args", [("--check",), ("--diff",), ("-o", "jsonpatch"), ("pod.yaml",), ("--help",), ("--version",)]
)
def test_under_helm_nothing_but_its_own_manifests_is_printed(args, cli, monkeypatch):
    write("placer.yaml", ML_PROFILE)
    write("pod.yaml", POD_TEXT)
    monkeypatch.setenv("HELM_PLUGIN_NAME", "placer")
    monkeypatch.setenv("PLACER_LOG", "log.txt")
    monkeypatch.setattr("placer.integrations.helm.show_failure", lambda _: None)
    cli(*args, stdin=POD_TEXT).refused(2, "cannot be used in a Helm post-renderer")
    assert "post-renderer" in Path("log.txt").read_text()


def test_the_plugin_replaces_only_its_own_file(cli):
    assert (cli("helm-plugin", "a/b").code, cli("helm-plugin", "a/b").code) == (0, 0)
    assert load(Path("a/b/plugin.yaml").read_text())["type"] == "postrenderer/v1"
    cli("helm-plugin", write("c/plugin.yaml", "name: diff\n").parent).refused(2, "another plugin")


def test_only_manifests_change_in_a_whole_repository(cli):
    untouched = {
        "placer.yaml": ML_PROFILE,
        "chart/Chart.yaml": "apiVersion: v2\nname: x\n",
        "chart/values.yaml": "kind: Deployment\nspec: {template: {spec: {}}}\n",
        "chart/templates/deep/plain.yaml": POD_TEXT,
        "chart/templates/pod.yaml": POD_TEXT + "  {{- toYaml .Values.x }}\n",
        "compose.yaml": "services:\n  a: {image: nginx:1, ports: [80:80]}\n",
        "play.yaml": "- name: {{ jinja }}\n  k8s:\n    apiVersion: v1\n    kind: Pod\n",
        "tsconfig.json": '{\n  // comment\n  "a": 1,\n}\n',
        "overlay/kustomization.yaml": "patches: [{path: patches/a.yaml}]\npatchesStrategicMerge: [b.yaml]\n",
        "overlay/patches/a.yaml": POD_TEXT,
        "overlay/b.yaml": POD_TEXT,
    }
    paths = [write(name, text) for name, text in {**untouched, "templates/pod.yaml": POD_TEXT}.items()]
    result = cli("apply", "-i", "--only-manifests", *paths, stdin="")
    assert result.code == 0, result.err
    assert {name: Path(name).read_text() for name in untouched} == untouched
    assert "pool: ml" in paths[-1].read_text()
    assert (result.err.count("chart's template"), result.err.count("lists it as a patch")) == (0, 2)
    assert "play.yaml:1: warning: skipped" in result.err
    checked = cli("check", "--strict", ".")
    assert (checked.code, checked.out.count("warning["), checked.out.count("[needs-rendering]")) == (1, 1, 1)
    cli("apply", "--strict", "--check", ".").refused(1, "no release that placer can read deploys this chart")


def test_torchx_dry_run_text(cli):
    result = cli("apply", *ML, SAMPLES / "torchx" / "dryrun.txt")
    assert load(result.out)["spec"]["tasks"][0]["template"]["spec"]["nodeSelector"] == {"pool": "ml"}
    assert "dropped TorchX's text" in result.err
