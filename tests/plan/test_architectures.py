"""Placement by the architectures that images have, from a lock."""

import json
from pathlib import Path

import pytest

import placer
from tests.support.helpers import (
    ARCH,
    ROOT,
    SAMPLES,
    container,
    custom,
    expression,
    pod,
    preferences,
    profile,
    required,
    stream,
    write,
    write_lock,
)

ZONE = expression("zone", "east")
POOLS = "pools: {x86: {labels: {pool: x86}, otherLabels: {kubernetes.io/arch: amd64}}, arm: {labels: {kubernetes.io/arch: arm64}}}\n"


@pytest.fixture(autouse=True)
def lock(isolated, monkeypatch):
    write_lock(
        {
            "all": ["amd64", "linux/arm/v7", "linux/arm64/v8", "s390x"],
            "x86": ["amd64"],
            "arm": ["arm64", "windows/amd64"],
        }
    )
    monkeypatch.setattr("socket.socket", None)


def placed(*images, rule="architectures: [arm, arm64, amd64]", pools="", **spec):
    loaded = profile(f"{pools}rules: [{{{rule}}}]")
    result = placer.place(pod(containers=[container(image=each) for each in images], **spec), loaded)
    assert placer.place(result, loaded) == result
    return result["spec"]


def terms(spec):
    return {"nodeAffinity": dict(list(spec["affinity"]["nodeAffinity"].items())[:1])}


def test_the_rules_list_is_cut_to_what_every_image_has():
    spec = placed("docker.io/library/all:latest")
    assert terms(spec) == required([expression(ARCH, "arm", "arm64", "amd64")])
    assert preferences(spec) == [(100, "arm"), (50, "arm64"), (25, "amd64")]
    assert placed("all", initContainers=[container(image="x86")])["affinity"] == required([expression(ARCH, "amd64")])
    assert placed("all", rule="architectures: any")["affinity"] == required(
        [expression(ARCH, "amd64", "arm", "arm64", "s390x")]
    )
    assert placed("arm", os={"name": "windows"})["affinity"] == required([expression(ARCH, "amd64")])


def test_an_existing_constraint_is_intersected_in_place():
    before = required(
        [ZONE],
        [expression(ARCH, "s390x", "amd64"), ZONE],
        [expression(ARCH, "arm", operator="NotIn")],
        [expression(ARCH, "s390x")],
        [],
    )
    after = [
        [ZONE, expression(ARCH, "arm", "arm64", "amd64")],
        [expression(ARCH, "amd64"), ZONE],
        [expression(ARCH, "arm64", "amd64")],
        [],
    ]
    assert terms(placed("all", affinity=before)) == required(*after)
    assert "affinity" not in placed("all", nodeSelector={"beta.kubernetes.io/arch": "amd64"})


def test_architectures_combine_with_a_pool():
    spec = placed("all", rule="pool: arm, architectures: [amd64, arm64]", pools=POOLS)
    assert (spec["nodeSelector"], "affinity" in spec) == ({ARCH: "arm64"}, False)
    spec = placed("x86", rule="pool: [x86, arm], architectures: any", pools=POOLS)
    assert spec["affinity"] == required([expression("pool", "x86"), expression(ARCH, "amd64")])


@pytest.mark.parametrize(
    ("images", "options", "expected"),
    [
        (
            ["arm"],
            {"rule": "pool: x86, architectures: any", "pools": POOLS},
            "arm has arm64; that leaves arm64, but pool x86 has amd64",
        ),
        (["arm", "x86"], {}, "arm has arm64; x86 has amd64; they share none"),
        (["x86"], {"rule": "architectures: [arm64]"}, "the rule allows arm64"),
        (
            ["x86"],
            {"nodeSelector": {ARCH: "arm64"}, "rule": "architectures: any, onConflict: replace"},
            "own selector or affinity rules out",
        ),
        (
            ["x86"],
            {"rule": "pool: arm", "pools": POOLS.replace("}}}", "}, taints: [arm]}}")},
            "once placed it can land on arm64",
        ),
    ],
)
def test_nothing_left_is_a_conflict(images, options, expected):
    with pytest.raises(placer.PlacerError, match=expected) as caught:
        placed(*images, **options)
    assert caught.value.exit_code == 1


def test_verbose_says_when_the_pod_is_narrower_than_its_images(cli):
    text = stream(pod(containers=[container(image="all")], nodeSelector={ARCH: "amd64"}))
    assert (
        "its images also have arm, arm64, s390x, which its own"
        in cli("apply", "-p", "multi-arch", "-v", stdin=text).err
    )


def test_an_unknown_image_is_never_a_guess(cli):
    text, options = stream(pod()), ("apply", "-p", "multi-arch", "--offline")
    cli(*options, stdin=text).refused(
        2, "<stdin>:11: Pod app: cannot look up registry.example/app:1: it is not in placer.lock", "images --lock"
    )
    result = cli(*options, "--on-unknown-image", "skip", stdin=text)
    assert (result.out, "warning: its architecture is left alone" in result.err) == (text, True)


def test_an_operators_image_is_left_alone(cli):
    text = stream(custom("monitoring.coreos.com/v1", "Prometheus", {"containers": [container(image="x86")]}))
    result = cli("apply", "-p", "multi-arch", stdin=text)
    assert (result.out, "note: its image comes from its operator" in result.err) == (text, True)


def test_the_sample_runs_offline_with_the_lock_beside_its_profile(cli):
    folder = SAMPLES / "multi-arch"
    assert cli("apply", "-p", folder / "placer.yaml", folder / "pods.yaml").out.count("nodeSelectorTerms") == 2


def test_a_released_lock_still_opens(cli):
    write("placer.lock", (ROOT / "tests" / "inputs" / "version-1.lock").read_bytes())
    report = json.loads(cli("images", "--offline", "-o", "json", SAMPLES / "multi-arch" / "pods.yaml").out)
    assert report["images"][1] == {
        "image": "registry.example/edge/migrate:1.0",
        "digest": "sha256:" + "2" * 64,
        "platforms": ["linux/amd64"],
    }


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (('"version": 1', '"version": 2'), "upgrade placer"),
        (("sha256", "md5"), "no valid digest"),
        (("linux/", ""), "no list of platforms"),
        (("{", "<<<<<<< HEAD\n{"), "placer.lock"),
    ],
)
def test_a_damaged_lock_is_located(change, expected, cli):
    write("placer.lock", Path("placer.lock").read_text().replace(*change))
    cli("apply", "-p", "multi-arch", stdin=stream(pod())).refused(2, "placer.lock:", expected)
