"""ApplicationSets are expanded as the real controller expands them, or else are unchecked."""

import itertools
import json
import os
from pathlib import Path

import pytest

from placer.inventory.inputs import Input
from placer.inventory.objects import Inventory
from placer.inventory.repository import Repositories
from placer.kube.objects import identify
from placer.sources.helm.application_set import ApplicationSet
from placer.sources.helm.release import References, Unreadable
from placer.yamltext.source_file import SourceFile
from tests.e2e import argocd
from tests.e2e.control_plane import ControlPlane
from tests.e2e.rendering import helm_pools
from tests.e2e.tools import run
from tests.support.charts import POOLS
from tests.support.helpers import listed, load, workload, write
from tests.support.simulating import made

pytestmark = pytest.mark.usefixtures("repository")
NUMBERS = itertools.count()
FILES = {
    "envs/dev/config.yaml": "env: dev\nbig: 10000000\nversion: 1.10\nspot: no\nzones: [a, b]\ndb: {size: 2}\n",
    "envs/prod/eu/config.yaml": "env: prod\nbig: 0.00001\nversion: 3\nspot: true\nzones: [c]\ndb: {size: 0.5}\n",
    "envs/many.json": '[{"env": "one"}, {"env": "two"}]',
    "apps/Web_1/a.txt": "",
    "apps/old/a.txt": "",
    "apps/.hidden/a.txt": "",
    "apps/web/deep/a.txt": "",
}
ENVS = {"list": {"elements": [{"env": "dev", "tier": "a"}, {"env": "prod", "tier": "b"}]}}
CLUSTERS = [
    {
        **made("v1", "Secret", name, argocd.NAMESPACE),
        "stringData": {"name": name, "server": f"https://{name}.example", "config": "{}"},
    }
    for name in ("east", "west")
]
for secret, tier in zip(CLUSTERS, "ab", strict=True):
    secret["metadata"]["labels"] = {"argocd.argoproj.io/secret-type": "cluster", "tier": tier}


def git(key, *paths, **more):
    entries = [{"path": each.lstrip("!"), "exclude": each.startswith("!")} for each in paths]
    return {"git": {"repoURL": "HERE", "revision": "HEAD", key: entries, **more}}


def application_set(generators, name="{{ .env }}", helm=None, namespace="shop", **spec):
    own = f"set-{next(NUMBERS)}"
    source = {"repoURL": "HERE", "path": "charts/studio", "helm": helm or {"releaseName": "shop"}}
    destination = {"server": "https://kubernetes.default.svc", "namespace": namespace}
    template = {
        "metadata": {"name": f"{own}-{name}"},
        "spec": {"project": "default", "destination": destination, "source": source},
    }
    spec = {"goTemplate": "{{ ." in name, "generators": generators, "template": template, **spec}
    text = json.dumps(made("argoproj.io/v1alpha1", "ApplicationSet", own, argocd.NAMESPACE, spec=spec))
    return json.loads(text.replace("HERE", f"file://{Path.cwd()}"))


def saying(text):
    return {"valuesObject": {"said": text}}


def expanded(data):
    given = Input(source=SourceFile("set.yaml", b""), repository=Repositories().of("."))
    try:
        parts = ApplicationSet.of(data, identify(data)).parts(References(Inventory([]), given))
    except Unreadable:
        return None
    return {each.identity.name: each.obj["spec"] for each in parts}


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    if not (corpus := os.environ.get("PLACER_CORPUS")):
        pytest.skip("PLACER_CORPUS is not set")
    with (
        ControlPlane(tmp_path_factory.mktemp("plane")) as own,
        argocd.controller(own, Path(corpus), tmp_path_factory.mktemp("argo")),
    ):
        own.kubectl("apply", "-f", "-", stdin=json.dumps(listed(*CLUSTERS)))
        yield own


@pytest.fixture
def real(plane):
    for path, text in FILES.items():
        write(path, text)
    write("clusters.yaml", listed(*CLUSTERS))
    run("git", "add", ".")
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-q", "-m", "Start")

    def specs(data):
        found = argocd.generated(plane, data)
        return found and {name: each["spec"] for name, each in found.items()}

    return specs


FACTS = (
    "{{big}} {{version}} {{spot}} {{zones.0}} {{db.size}} {{path}} {{path[1]}} {{path.filenameNormalized}} {{other}}"
)
GO_FACTS = "{{ .big }} {{ .version }} {{ .spot }} {{ .zones }} {{ .db.size }} {{ index .path.segments 1 }}"
CONFIGS = git("files", "envs/*/config.yaml")
STRICT = {"goTemplateOptions": ["missingkey=error"]}
PATCH = (
    '{{ if eq .env "prod" }}\nspec: {project: other, source: {helm: {valuesObject: {more: [{{ .tier }}]}}}}\n{{ end }}'
)
EXACT = {
    "list": ([ENVS], "{{env}}", {"valuesObject": {"{{ tier }}": ["{{env}}", 1]}}, {}),
    "list values": (
        [{"list": {"elements": [{"env": "a", "values": {"b": "c"}}]}}],
        "{{env}}",
        saying("{{values.b}}"),
        {},
    ),
    "elementsYaml": (
        [{"list": {"elements": [], "elementsYaml": "[{env: a, n1: 3}]"}}],
        "{{ .env }}",
        saying("{{ .n1 }}"),
        {},
    ),
    "files": ([CONFIGS], "{{env}}", saying(FACTS), {}),
    "go files": ([CONFIGS], "{{ .env }}", saying(GO_FACTS), STRICT),
    "file of a list": ([git("files", "envs/*.json", values={"a": "{{env}}!"})], "{{env}}", saying("{{values.a}}"), {}),
    "excluded file": ([git("files", "envs/*/config.yaml", "!envs/dev/*")], "{{env}}", None, {}),
    "folders": ([git("directories", "apps/*", "!apps/old")], "{{path.basenameNormalized}}", saying("{{path}}"), {}),
    "go folders": ([git("directories", "apps/*", pathParamPrefix="p")], "{{ .p.path.basename | normalize }}", None, {}),
    "selector": ([{**ENVS, "selector": {"matchLabels": {"tier": "b"}}}], "{{env}}", None, {}),
    "matrix": (
        [
            {
                "matrix": {
                    "generators": [
                        ENVS,
                        git("files", "envs/{{ .env }}/*.yaml", values={"a": "{{ .big }}"}),
                    ]
                }
            }
        ],
        "{{ .env }}",
        saying("{{ .tier }} {{ .big }} {{ .values.a }}"),
        {},
    ),
    "merge": (
        [
            {
                "merge": {
                    "mergeKeys": ["env"],
                    "generators": [CONFIGS, {"list": {"elements": [{"env": "prod", "spot": False}, {"env": "x"}]}}],
                }
            }
        ],
        "{{ .env }}",
        saying("{{ .spot }} {{ .db.size }}"),
        {},
    ),
    "clusters": (
        [{"clusters": {"values": {"a": "{{name}}"}}}],
        "{{name}}",
        saying("{{server}} {{values.a}} {{metadata.labels.tier}}"),
        {},
    ),
    "go clusters": (
        [{"clusters": {"selector": {"matchLabels": {"tier": "a"}}}}],
        "{{ .name }}",
        saying('{{ index .metadata.labels "tier" }}'),
        {},
    ),
    "functions": (
        [CONFIGS],
        "{{ .env }}",
        {
            "values": 'a: {{ .none | default "z" | upper }}\n{{- range $i, $z := .zones }}\nz{{ $i }}: {{ quote $z }}{{ end }}{{/* x */}}\n{{ toYaml .db }}'
        },
        {},
    ),
    "escaped": ([ENVS], "{{ .env }}", saying("{{`{{`}} .Release.Name }}"), {}),
    "patch": ([ENVS], "{{ .env }}", saying("a"), {"templatePatch": PATCH}),
    "own template": (
        [
            {
                "list": {
                    **ENVS["list"],
                    "template": {"metadata": {}, "spec": {"project": "", "destination": {"namespace": "own"}}},
                }
            }
        ],
        "{{env}}",
        None,
        {},
    ),
}
REFUSED = {
    "strict": ([ENVS], "{{ .env }}", saying("{{ if .none }}a{{ end }}"), STRICT),
    "function of Helm": ([ENVS], "{{ .env }}", saying('{{ required "x" .env }}'), {}),
    "dig": (
        [{"clusters": {"selector": {"matchLabels": {"tier": "a"}}}}],
        "{{ .name }}",
        saying('{{ dig "metadata" "labels" "tier" "x" . }}'),
        {},
    ),
    "shared key": ([ENVS], "{{ .env }}", {"valuesObject": {"more": [1]}}, {"templatePatch": PATCH}),
    "clash": ([{"matrix": {"generators": [ENVS, {"list": {"elements": [{"tier": "c"}]}}]}}], "{{env}}", None, {}),
    "one name": ([ENVS], "same", None, {}),
    "number": ([{"list": {"elements": [{"env": 1}]}}], "{{env}}", None, {}),
}
UNCHECKED = {
    # Releases of Argo CD differ in whether the first generator's parameters reach the second's values.
    "matrix values": (
        [{"matrix": {"generators": [ENVS, git("files", "envs/{{ .env }}/*.yaml", values={"a": "{{ .tier }}"})]}}],
        "{{ .env }}",
        saying("{{ .values.a }}"),
        {},
    ),
    "missing": ([ENVS], "{{ .env }}", saying("{{ .none }}"), {}),
    "missing parent": ([ENVS], "{{ .env }}", saying('{{ .none.deep | default "z" }}'), {}),
    "slugify": ([ENVS], "{{ .env }}", saying("{{ slugify .env }}"), {}),
    "random": ([ENVS], "{{ .env }}", saying('{{ now | date "2006" }}'), {}),
}


@pytest.mark.xdist_group("argocd")
@pytest.mark.parametrize("case", [*EXACT, *REFUSED, *UNCHECKED])
def test_a_set_is_expanded_as_the_controller_expands_it(case, real):
    generators, name, helm, spec = {**EXACT, **REFUSED, **UNCHECKED}[case]
    data = application_set(generators, name, helm, **spec)
    theirs = real(data)
    assert bool(theirs) is (case not in REFUSED)
    assert expanded(data) == (theirs if case in EXACT else None)


def rendered(specs):
    helms = {name.rpartition("-")[2]: each["source"]["helm"] for name, each in specs.items()}
    files = {name: [path.lstrip("/") for path in each.get("valueFiles", ())] for name, each in helms.items()}
    return {
        name: helm_pools("charts/studio", *files[name], each.get("valuesObject") or load(each.get("values", "{}")))[
            "web"
        ]
        for name, each in helms.items()
    }


@pytest.mark.xdist_group("argocd")
@pytest.mark.parametrize(
    ("own", "rule", "changed"),
    [
        ({}, "", ["set.json"]),
        ({"values": "replicas: {{ len .env }}\n"}, "", ["set.json"]),
        ({"values": "{{ if .env }}\nreplicas: 2\n{{ end }}\n"}, "", ["dev.yaml", "prod.yaml"]),
        ({}, "{match: {namespace: prod}, pool: system}, ", ["dev.yaml", "prod.yaml"]),
    ],
    ids=["object", "string", "conditional", "apart"],
)
def test_placing_and_moving_write_into_the_template_or_else_into_each_file(own, rule, changed, real, cli):
    write("placer.yaml", f"{POOLS}rules: [{rule}{{pool: spot}}]\n")
    before = {each: write(each, "# Its own.\n").read_text() for each in ("dev.yaml", "prod.yaml")}
    helm = {"valueFiles": ["/{{ .env }}.yaml"], **own}
    before["set.json"] = write("set.json", application_set([ENVS], helm=helm, namespace="{{ .env }}")).read_text()
    assert cli("apply", "--strict", "-i", ".").code == 0
    assert [path for path, text in before.items() if Path(path).read_text() != text] == changed
    spot, system = ("spot", ["own", "spot"]), ("system", ["own", "CriticalAddonsOnly"])
    assert rendered(real(load(Path("set.json").read_text()))) == {"dev": spot, "prod": system if rule else spot}
    assert cli("check", "--strict", ".").code == 0
    assert cli("move", "spot", "system", "--strict", "-i", ".").code == 0
    assert rendered(expanded(load(Path("set.json").read_text()))) == {"dev": system, "prod": system}
    assert [path for path, text in before.items() if Path(path).read_text() != text] == changed


def test_the_template_is_left_alone_if_its_patch_has_the_same_key(cli):
    patch = "spec: {source: {helm: {valuesObject: {web: {affinity: {}}}}}}"
    text = write("set.json", application_set([ENVS], templatePatch=patch)).read_text()
    cli("apply", "--strict", "-i", ".").refused(1, "would not reach it as it is; give each a values file of its own")
    assert cli("apply", "-i", ".").code == 0
    assert Path("set.json").read_text() == text
    assert "placer apply" not in cli("check", ".").out


def test_a_file_that_another_release_reads_is_not_edited(cli):
    write("placer.yaml", f"{POOLS}rules: [{{match: {{namespace: prod}}, pool: system}}, {{pool: spot}}]\n")
    for name in ("a", "b"):
        write(
            f"{name}.json", application_set([ENVS], helm={"valueFiles": ["/{{ .env }}.yaml"]}, namespace="{{ .env }}")
        )
    files = [write(f"{each}.yaml", "") for each in ("dev", "prod")]
    result = cli("apply", "-i", "a.json")
    assert ("need different edits" in result.err, [each.read_text() for each in files]) == (True, ["", ""])


def test_each_folders_own_chart_gets_its_own_values(cli):
    run("cp", "-r", "charts/studio", "charts/other")
    write("charts/other/values.yaml", "web: {}\n")
    data = application_set([git("directories", "charts/*")], "{{path.basename}}")
    data["spec"]["template"]["spec"]["source"]["path"] = "{{path}}"
    write("set.json", data)
    assert cli("apply", "--strict", "-i", ".").code == 0
    assert [helm_pools(f"charts/{each}")["web"] for each in ("studio", "other")] == [
        ("spot", ["own", "spot"]),
        ("spot", ["spot"]),
    ]


def test_a_folder_of_manifests_gets_its_applications_namespace(cli):
    write("placer.yaml", f"{POOLS}rules: [{{match: {{namespace: web}}, pool: system}}]\nexclude: [charts]\n")
    data = application_set([git("directories", "apps/*")], "{{ .path.basename }}", namespace="{{ .path.basename }}")
    data["spec"]["template"]["spec"]["source"] = {"repoURL": "https://git.example/a", "path": "{{ .path.path }}"}
    write("set.json", data)
    write("apps/web/web.json", workload())
    assert cli("apply", "--strict", "-i", ".").code == 0
    assert "CriticalAddonsOnly" in Path("apps/web/web.json").read_text()


@pytest.mark.parametrize(
    ("generator", "words"),
    [
        ({"pullRequest": {"github": {}}}, "its pullRequest generator needs a network or a cluster"),
        ({"clusters": {}}, "needs the clusters' Secrets"),
        (git("files", "far/*"), "finds nothing in this repository"),
        ({"list": {**ENVS["list"], "invented": 1}}, "placer does not know spec.generators[0].list.invented"),
    ],
)
def test_what_cannot_be_expanded_says_why(generator, words, cli):
    result = cli("apply", "--strict", write("set.json", application_set([generator])))
    result.refused(1, words)
    assert "placer/skip" not in result.err


def test_the_environments_own_tolerations_are_kept(fault, cli):
    run("rm", "-r", "charts/studio")
    fault("repositories/applicationset")
    assert cli("apply", "--strict", "-i", ".").code == 0
    own = load(Path("appset.yaml").read_text())["spec"]["template"]["spec"]["source"]["helm"].get("valuesObject", {})
    placed = [list(helm_pools("charts/web", f"env/{each}.yaml", own).values()) for each in ("dev", "prod")]
    assert placed == [[("spot", ["spot"])], [("spot", ["example.com/slow", "spot"])]]
