"""Other people's manifests, charts and CRDs, from the folder that PLACER_CORPUS names."""

import json
import re
import tarfile

import pytest

from placer.kube import kinds, paths
from placer.kube.pod_spec_paths import FIELDS
from tests.e2e.tools import placer, run
from tests.support.helpers import ML, ML_TOLERATION, POD_TEXT, SAMPLES, load, node, stream, write
from tests.support.operators import EXAMPLES
from tests.support.webhook import eventually

TEMPLATED = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job")
POD_SPECS = {
    **dict.fromkeys(TEMPLATED, ("spec", "template", "spec")),
    **dict.fromkeys(("Pod", "Prometheus", "Alertmanager"), ("spec",)),
    "CronJob": ("spec", "jobTemplate", "spec", "template", "spec"),
}
OWN_LINE = r"\s*((nodeSelector|tolerations):\s*(null|~|\{\}|\[\])?|\{\}|\[\])\s*(#.*)?"
THREE_POOLS = SAMPLES / "placer.yaml"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


def by_kubectl(text):
    """Return the objects in some text as kubectl reads them."""
    printed = run("kubectl", "label", "--local", "-f", "-", "none-", "-o", "json", stdin=text).stdout
    return json.loads("[" + printed.replace("\n}\n{", "\n},{") + "]")


def expect_placed(obj):
    """Place an object by hand, as the ML flags should. Return whether it is a workload."""
    spec = paths.get(obj, POD_SPECS.get(obj["kind"], ("none",)))
    if spec is None or spec.get("nodeName"):
        return False
    if obj["kind"] != "DaemonSet":
        spec["nodeSelector"] = {**(spec.get("nodeSelector") or {}), "pool": "ml"}
    present = spec.get("tolerations") or []
    if not any(not each.get("key") and each.get("effect") in (None, "NoSchedule") for each in present):
        spec["tolerations"] = [*present, ML_TOLERATION]
    return True


@pytest.mark.parametrize("folder", ["manifests", "rendered"])
def test_every_workload_is_placed_and_nothing_else_changes(folder, corpus, cli):
    placed = 0
    for path in sorted((corpus / folder).iterdir()):
        result = cli("apply", *ML, path)
        assert result.code == 0, result.err
        expected = by_kubectl(path.read_text())
        placed += sum(map(expect_placed, expected))
        assert by_kubectl(result.out) == expected, path
        diff = run(
            "git", "diff", "--no-index", "--unified=0", path, write("after", result.raw), check=False
        ).stdout.split("\n")
        for line in (each[1:] for each in diff[4:] if each.startswith("-")):
            # A last line gains a line break, and a JSON line a comma, when something follows it.
            assert re.fullmatch(OWN_LINE, line) or f"+{line}" in diff or f"+{line}," in diff, (path, line)
        assert cli("apply", *ML, "--check", "after").code == 0
    assert placed > 20
    print(f"{placed} workloads")


def errors(*paths_, stdin=""):
    report = json.loads(placer("check", "-p", THREE_POOLS, "-o", "json", *paths_, stdin=stdin, check=False).stdout)
    assert len(report["workloads"]) > 20
    return [each for each in report["findings"] if each["severity"] == "error"]


def test_placed_charts_have_no_errors(corpus):
    assert errors(stdin=placer("apply", "-p", THREE_POOLS, corpus / "rendered").stdout) == []


def test_each_error_in_the_manifests_is_a_true_one(corpus, cluster):
    cluster.add_nodes(*load((SAMPLES / "nodes.yaml").read_text())["items"])
    found = errors(corpus / "manifests")
    for finding in found:
        with open(finding["file"]) as file:
            (obj,) = (
                each
                for each in by_kubectl(file.read())
                if (each["kind"], each["metadata"]["name"]) == (finding["kind"], finding["name"])
            )
        template = {"spec": paths.get(obj, POD_SPECS[obj["kind"]])}
        if finding["id"] == "unschedulable":
            assert cluster.schedule(template) == [None], finding
        else:
            assert cluster.create_pod(template, dry_run=True, check=False)["kind"] == "Status", finding
    print(f"{len(found)} errors")


def type_items(value):
    """Seldon's CRD leaves a recursive list's items without a type, and the API server refuses that."""
    if isinstance(value, dict) and value.get("type") == "array" and not value.get("items"):
        value["items"] = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        type_items(child)


@pytest.fixture
def crds(corpus, tmp_path_factory, cache={}):  # noqa: B006 - reading them takes seconds
    if not cache:
        with tarfile.open(corpus / "crds.tar.xz") as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                (crd,) = by_kubectl(archive.extractfile(member).read().decode())
                # A conversion webhook would make the API server call a Service.
                crd["spec"].pop("conversion", None)
                type_items(crd)
                cache[member.name] = crd
    return list(cache.values())


def install(cluster, crd):
    path = f"{CRDS}/{crd['metadata']['name']}"
    cluster.call("DELETE", path, check=False)
    eventually(lambda: cluster.call("GET", path, check=False)["kind"] == "Status")
    cluster.call("POST", CRDS, crd)
    eventually(
        lambda: any(
            each["type"] == "Established" and each["status"] == "True"
            for each in cluster.call("GET", path)["status"]["conditions"] or ()
        )
    )


def dry_run(cluster, crd, obj):
    scope = "{ns}/" * (crd["spec"]["scope"] == "Namespaced")
    path = f"/apis/{obj['apiVersion']}/{scope}{crd['spec']['names']['plural']}?dryRun=All&fieldValidation=Strict"
    return cluster.call(
        "POST", path, {**obj, "metadata": {**obj["metadata"], "namespace": cluster.namespace}}, check=False
    )


RICH = """\
pools:
  a: {labels: {pool: a}, taints: ["a=1:NoSchedule"], resources: {requests: {cpu: 1, nvidia.com/gpu: 1}, limits: {memory: 64Gi}}}
  b: {labels: {pool: b}, taints: ["b"]}
rules: [{%s, onConflict: replace}]
"""


def placing_faults(obj, crd, cluster, cli):
    """Yield what goes wrong when a valid object is placed in three ways."""
    # Three releases of Trainer spell an override differently, under one API version.
    context = ("--cluster", write("crd.json", json.dumps(crd))) if obj["kind"] == "TrainJob" else ()
    for rule in ("pool: a", "pool: [a, b]", "pool: [a, b], mode: prefer"):
        options = ("-p", write("p.yaml", RICH % rule), *context)
        result = cli("apply", *options, stdin=stream(obj))
        if result.code:
            yield result.err
        elif (stored := dry_run(cluster, crd, json.loads(result.out)))["kind"] == "Status":
            yield stored["message"]
        elif cli("apply", *options, "--check", stdin=stream(stored)).code:
            yield f"fields of {obj['kind']} were pruned"
        # A kind with no affinity cannot be given two pools, and `apply` has said so.
        elif "it needs affinity" not in result.err:
            reports = (cli(command, *options, stdin=result.out) for command in ("check", "explain"))
            yield from (each.out + each.err for each in reports if each.code)


def test_custom_resources_stay_valid_with_nothing_pruned(crds, corpus, cluster, cli):
    public = [obj for path in sorted((corpus / "kinds").glob("*.yaml")) for obj in by_kubectl(path.read_text())]
    tried, changed, faults = [], 0, []
    for crd in crds:
        kind = (crd["spec"]["group"], crd["spec"]["names"]["kind"])
        examples = [each for each in public + EXAMPLES if (each["apiVersion"].partition("/")[0], each["kind"]) == kind]
        if examples:
            install(cluster, crd)
        for obj in examples:
            if (answer := dry_run(cluster, crd, obj))["kind"] == "Status":
                # A public example may be of another release than the CRD.
                faults += [answer["message"]] if obj in EXAMPLES else []
                continue
            tried.append(kind)
            faults += placing_faults(obj, crd, cluster, cli)
            changed += cli("apply", "-p", "p.yaml", stdin=stream(obj)).out != stream(obj)
    assert not faults, "\n".join(faults)
    assert (len(tried) > 50, changed > 45) == (True, True)
    print(f"{len(tried)} valid examples of {len(set(tried))} kinds, {changed} of them changed")


def in_schema(schema, steps):
    for step in steps:
        if "properties" not in schema and schema.get("x-kubernetes-preserve-unknown-fields"):
            return True
        schema = schema.get({"[*]": "items", "*": "additionalProperties"}.get(step, "")) or schema.get(
            "properties", {}
        ).get(step)
        if schema is None:
            return False
    return True


def test_every_path_in_the_table_is_in_the_real_schema(crds):
    schemas = {}
    for crd in crds:
        schemas.setdefault((crd["spec"]["group"], crd["spec"]["names"]["kind"]), []).extend(
            each["schema"]["openAPIV3Schema"] for each in crd["spec"]["versions"]
        )
    missing = []
    for kind in schemas.keys() & kinds.KNOWN.keys():
        for site in (each for each in kinds.KNOWN[kind] if ".inline" not in each.path and kind[1] != "AppWrapper"):
            for field in filter(None, (*map(site.fields.path, FIELDS), site.contents.resources, *site.contents.images)):
                steps = paths.steps(field[1:] if field.startswith("/") else f"{site.path}.{field}")
                missing += [(kind, steps)] * (not any(in_schema(each, steps) for each in schemas[kind]))
    assert (missing, len(schemas.keys() & kinds.KNOWN.keys()) > 45) == ([], True)


def test_import_finds_the_tables_paths_in_the_real_schemas(crds, cli):
    for name in ("RayCluster", "JobSet", "LeaderWorkerSet", "PyTorchJob", "ServingRuntime", "ScaledJob"):
        crd = next(each for each in crds if each["spec"]["names"]["kind"] == name)
        (derived,) = load(cli("import", stdin=stream(crd)).out)["kinds"].values()
        known = {each.path for each in kinds.KNOWN[crd["spec"]["group"], name]}
        assert known <= {each if isinstance(each, str) else each["path"] for each in derived}


def test_the_pool_examples_import(corpus, cli):
    for path in (corpus / "pools").iterdir():
        name = next(iter(load(write("p.yaml", cli("import", path).raw).read_text())["pools"]))
        result = cli("apply", "-p", "p.yaml", "--pool", name, "--check", write("pod.yaml", POD_TEXT))
        assert result.err.endswith("Would place 1 of 1 workload.\n")


def test_a_hardware_profile_reaches_a_file_and_a_live_model(crds, cluster):
    folder = SAMPLES / "openshift-ai"
    for kind in ("inferenceservices.serving.kserve.io", "hardwareprofiles.infrastructure.opendatahub.io"):
        install(cluster, next(each for each in crds if each["metadata"]["name"] == kind))
    cluster.kubectl("create", "--validate=strict", "-f", folder)
    expected = load(placer("apply", "-p", folder / "hardwareprofile.yaml", folder / "isvc.yaml").stdout)["spec"][
        "predictor"
    ]
    profile = write("live.yaml", cluster.kubectl("get", "hardwareprofiles", "-o", "yaml").stdout)
    run(
        "sh",
        "-c",
        placer(
            "apply", "-p", profile, "-o", "kubectl", stdin=cluster.kubectl("get", "isvc", "-o", "json").stdout
        ).stdout,
    )
    assert load(cluster.kubectl("get", "isvc/leaf-blight", "-o", "yaml").stdout)["spec"]["predictor"] == expected
    assert [each["key"] for each in expected["tolerations"]] == ["example.com/maintenance", "nvidia.com/gpu"]
    cluster.add_nodes(
        node("a100", {"example.com/accelerator": "a100"}, ["nvidia.com/gpu:NoSchedule"], **{"nvidia.com/gpu": "1"})
    )
    server = {"name": "server", "image": "a", "resources": expected.pop("model")["resources"]}
    assert cluster.schedule({"spec": {**expected, "containers": [server]}}) == ["a100"]
