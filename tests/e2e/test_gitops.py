"""samples/gitops is placed by one command, checked by the hooks and moved, as its README says."""

import re
import shutil
from pathlib import Path

import pytest

from tests.e2e.tools import TOOLS, offline_pip, run
from tests.support.helpers import ROOT, SAMPLES, load, load_all, spec_of, write

NODE_GROUP, NODE_POOL = "eks.amazonaws.com/nodegroup", "karpenter.sh/nodepool"
LOST, ZONE = "node.kubernetes.io/unreachable", {"topology.kubernetes.io/zone": "eu-west-1a"}


@pytest.fixture(autouse=True)
def repository(isolated):
    shutil.copytree(SAMPLES / "gitops", ".", dirs_exist_ok=True)
    run("git", "init", "--quiet")
    run("git", "add", ".")


def step(number):
    run("/bin/sh", "-ec", re.findall(r"(?ms)^```sh\n(.*?)^```$", Path("README.md").read_text())[number])


def rendered(name, values):
    return load(run("helm4", "template", name, "charts/service", "--values", write(".git/values.yaml", values)).stdout)


def deployed():
    """Return each pod's selector and tolerated keys, as the real Flux and Helm give them."""
    application = load(Path("argocd/metrics.yaml").read_text())
    objects = {"metrics": rendered("metrics", application["spec"]["source"]["helm"]["values"])}
    for cluster in ("prod", "staging"):
        flags = ("--path", f"apps/{cluster}", "--kustomization-file", f"clusters/{cluster}/apps.yaml", "--dry-run")
        for each in load_all(run(TOOLS / "gitops/bin/flux", "build", "kustomization", "apps", *flags).stdout):
            name = each["metadata"]["name"]
            objects[f"{cluster} {name}"] = rendered(name, each["spec"]["values"]) if "values" in each["spec"] else each
    specs = {name: spec_of(each) for name, each in objects.items()}
    return {
        name: (spec.get("nodeSelector"), [each["key"] for each in spec.get("tolerations", ())])
        for name, spec in specs.items()
    }


def placed(selector, taint):
    return {
        "metrics": ({NODE_GROUP: "system"}, ["CriticalAddonsOnly"]),
        "prod web": (selector, [LOST, taint]),
        "prod cache": (selector, [LOST, taint]),
        "staging web": ({**ZONE, **selector}, [taint]),
        "staging cache": (selector, [taint]),
    }


def hook(name, *files):
    chosen = ("--files", *files) if files else ("--all-files",)
    return run("pre-commit", "try-repo", ROOT, name, *chosen, env=offline_pip(), check=False)


def test_the_sample_is_placed_and_moved():
    step(0)
    assert deployed() == placed({NODE_GROUP: "general"}, "example.com/apps")
    step(1)
    assert deployed() == placed({NODE_POOL: "apps"}, "example.com/autoscaled")
    assert run("git", "ls-files", "--others").stdout == ""


def test_the_hooks_see_the_overlays_of_the_one_file_that_changed():
    step(0)
    assert (hook("placer").returncode, hook("placer-check").returncode) == (0, 0)
    patches = ("apps/prod/web.yaml", "apps/prod/cache.yaml")
    run("git", "checkout", "--", *patches)
    run("git", "add", ".")
    checked = hook("placer-check", *patches)
    assert (checked.returncode, checked.stdout.count("error[overlay-overrides]")) == (1, 2), checked.stdout
    assert "files were modified" in hook("placer", *patches).stdout
    assert deployed() == placed({NODE_GROUP: "general"}, "example.com/apps")


def test_the_hooks_run_on_a_values_file_a_template_and_the_profile():
    write("shop.yaml", "# For the script.\n")
    with Path("placer.yaml").open("a") as profile:
        profile.write("releases: [{name: shop, namespace: shop, chart: charts/service, values: [shop.yaml]}]\n")
    run("git", "add", ".")
    template = next(Path("charts/service/templates").glob("*.yaml"))
    for path in ("shop.yaml", template, "placer.yaml"):
        checked = hook("placer-check", path)
        assert re.search(r"placer.yaml:\d+: error\[unschedulable\]: Deployment shop", checked.stdout), checked.stdout
    assert "files were modified" in hook("placer", "shop.yaml").stdout
    assert spec_of(rendered("shop", Path("shop.yaml").read_text()))["nodeSelector"] == {NODE_GROUP: "general"}
    write("shop.yaml", Path("shop.yaml").read_text().replace("nodeSelector", "unread"))
    passed = hook("placer-check", "shop.yaml")
    assert (passed.returncode, "warning[not-placed]" in passed.stdout) == (0, True), passed.stdout
