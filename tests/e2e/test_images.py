"""A real registry, crane, and architectures on a real scheduler."""

import base64
import json
from pathlib import Path

import pytest

from tests.e2e.registry import PASSWORD, USER, real_registry
from tests.e2e.tools import placer, run
from tests.support.helpers import ARCH, container, expression, listed, node, pod, required, stream, write
from tests.support.mock_registry import Images

NAMES = ("all", "two", "x86", "armv7", "attested", "docker")


def built():
    images = Images()
    images.index("all", ["linux/amd64", "linux/arm/v6", "linux/arm/v7", "linux/arm64/v8", "windows/amd64"], "1")
    images.index("two", ["linux/amd64", "linux/arm64"], "1")
    images.single("x86", "linux/amd64", "1")
    images.single("armv7", "linux/arm/v7", "1")
    images.index("attested", ["linux/arm64", images.attestation("attested")], "1")
    images.index(
        "docker", ["linux/amd64", "linux/s390x"], "1", "application/vnd.docker.distribution.manifest.list.v2+json"
    )
    return images


def by_crane(image, env):
    def ask(verb):
        return run("crane", verb, image, env=env).stdout

    entries = json.loads(ask("manifest")).get("manifests")
    platforms = [each["platform"] for each in entries] if entries else [json.loads(ask("config"))]
    names = ("/".join(each[key] for key in ("os", "architecture", "variant") if key in each) for each in platforms)
    return {"image": image, "digest": ask("digest").strip(), "platforms": sorted(set(names) - {"unknown/unknown"})}


@pytest.mark.parametrize("secured", [False, True], ids=["plain", "tls-and-password"])
def test_platforms_equal_cranes(secured, tmp_path):
    with real_registry(tmp_path, built(), secured=secured) as host:
        images, options = sorted(f"{host}/{name}:1" for name in NAMES), ["images", "-o", "json"]
        text = stream(pod(containers=[container(image=each) for each in images]))
        if secured:
            assert "--ca-file" in placer(*options, stdin=text, check=False).stderr
            options += ["--ca-file", "ca.crt"]
            assert "docker login" in placer(*options, stdin=text, check=False).stderr
            auth = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
            write(Path.home() / ".docker" / "config.json", {"auths": {host: {"auth": auth}}})
        env = {"SSL_CERT_FILE": "ca.crt"} if secured else {}
        assert json.loads(placer(*options, stdin=text).stdout)["images"] == [by_crane(each, env) for each in images]


def test_pods_land_on_the_best_architecture_that_they_have(cluster, tmp_path):
    cluster.add_nodes(
        *(node(f"{arch}-{zone}", {ARCH: arch, "zone": zone}) for arch in ("arm", "arm64", "amd64") for zone in "abc")
    )
    with real_registry(tmp_path, built()) as host:

        def using(name):
            return [container(name, f"{host}/{name}:1")]

        either = required([expression("zone", "a")], [expression("zone", "b")])
        pods = [pod(containers=using(name)) for name in ("all", "x86", "two")]
        pods += [pod(containers=using("all"), initContainers=using("x86"))] + [
            pod(containers=using("x86"), affinity=either)
        ] * 12
        path = write("pods.json", listed(*pods))
        placer("images", "--lock", path)
    placed = json.loads(placer("apply", "-p", "multi-arch", path).stdout)["items"]
    nodes = cluster.schedule(*placed)
    assert [name.partition("-")[0] for name in nodes[:4]] == ["arm", "amd64", "arm64", "amd64"]
    assert set(nodes[4:]) <= {"amd64-a", "amd64-b"}
