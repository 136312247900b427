"""Every field in a kind's real schema is sorted in its table."""

import pytest

from tests.support.schemas import all_tables, crd_schemas, unsorted

TABLES = all_tables()
WITHOUT_A_SCHEMA = {
    # kustomize
    ("kustomize.config.k8s.io", "Kustomization"),
    ("kustomize.config.k8s.io", "Component"),
    # Flux
    *(("source.toolkit.fluxcd.io", kind) for kind in ("HelmChart", "HelmRepository", "OCIRepository")),
    *(("source.toolkit.fluxcd.io", kind) for kind in ("GitRepository", "Bucket")),
    # Karpenter
    ("karpenter.sh", "Provisioner"),
    ("karpenter.azure.com", "AKSNodeClass"),
    ("eks.amazonaws.com", "NodeClass"),
    # Volcano
    ("batch.volcano.sh", "Job"),
    ("batch.volcano.sh", "CronJob"),
    ("scheduling.x-k8s.io", "PodGroup"),
    # Kubernetes
}
"""Neither the API server nor the corpus has these. Their tables follow their programs' Go types."""


@pytest.fixture(scope="module")
def definitions(control_plane):
    return control_plane.call("GET", "/openapi/v2")["definitions"]


def built_in(definitions, group, kind):
    def is_it(schema):
        return any((each["group"], each["kind"]) == (group, kind) for each in schema.get(key, ()))

    key = "x-kubernetes-group-version-kind"
    return list(filter(is_it, definitions.values()))


@pytest.mark.xdist_group("field-tables")
@pytest.mark.parametrize("kind", TABLES, ids="/".join)
def test_every_field_is_sorted(kind, corpus, request):
    schemas, definitions = crd_schemas(corpus).get(kind), None
    if schemas is None:
        definitions = request.getfixturevalue("definitions")
        schemas = built_in(definitions, *kind)
    assert bool(schemas) is (kind not in WITHOUT_A_SCHEMA)
    assert sorted({path for each in schemas for path in unsorted(TABLES[kind].fields, each, definitions)}) == []
