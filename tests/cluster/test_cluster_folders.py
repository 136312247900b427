"""A `--cluster` folder loses nothing, and input without an end is refused."""

import gzip
import io
import itertools
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from placer import PlacerError
from placer.cluster import Cluster
from tests.support.helpers import listed, node, pod, write


@pytest.fixture(autouse=True)
def dump(isolated):
    write("dump/nodes.json", listed(node("a")))
    write("saved/pods.json", listed(pod("indexer")))


def pods(path="dump"):
    return [each["metadata"]["name"] for each in Cluster.load([path]).all("", "Pod")]


def packed(packing):
    return shutil.make_archive("packed", packing, ".", "dump") if packing else "dump"


@pytest.mark.parametrize("packing", ["", "gztar", "zip"])
@pytest.mark.parametrize("name", ["logs", "secrets", "pods/logs"])
def test_a_namespace_may_have_any_name(name, packing):
    shutil.copytree("saved", f"dump/{name}")
    assert pods(packed(packing)) == ["indexer"]


def test_linked_folders_are_read_once_each():
    for level in range(30):
        Path(f"level{level}").mkdir()
        for name in "ab":
            os.symlink(f"../level{level + 1}", f"level{level}/{name}")
    os.symlink("saved", "level30")
    os.symlink("../level0", "dump/logging")
    assert pods() == ["indexer"]


@pytest.mark.parametrize(
    ("links", "message"),
    [
        ({"dump/a/next": "../b", "dump/b/next": "../a"}, "dump/a/next/next: this leads back"),
        ({"dump/up": ".."}, "dump/up: this leads back"),
        ({"dump/gone": "../absent"}, "dump/gone: this link leads to nothing"),
        ({"dump/a": "b", "dump/b": "a"}, "dump/a: this link leads to nothing"),
    ],
)
def test_a_link_that_cannot_be_followed_is_refused(links, message):
    for name, target in links.items():
        Path(name).parent.mkdir(exist_ok=True)
        os.symlink(target, name)
    with pytest.raises(PlacerError, match=message):
        pods()


def test_a_link_in_a_tar_must_lead_to_something_in_it():
    shutil.copytree("saved", "dump/shop")
    os.symlink("shop", "dump/same")
    assert pods(packed("tar")) == ["indexer"]
    os.symlink("../saved", "dump/logging")
    with pytest.raises(PlacerError, match="dump/logging: this link leads to nothing"):
        pods(packed("tar"))


@pytest.mark.parametrize("packing", ["tar", "gztar", "zip"])
def test_an_archive_in_a_folder_is_read_and_one_in_an_archive_is_refused(packing):
    shutil.make_archive("dump/more", packing, "saved")
    write("dump/audit.log.gz", gzip.compress(b"not objects"))
    assert pods() == ["indexer"]
    with pytest.raises(PlacerError, match="an archive inside an archive"):
        pods(packed(packing))


def test_a_compressed_file_needs_no_other_suffix():
    write("dump/pods.gz", gzip.compress(Path("saved/pods.json").read_bytes()))
    assert pods() == ["indexer"]


@pytest.mark.parametrize("packing", ["", "gztar"])
def test_a_bundle_keeps_its_own_archives_and_logs_to_itself(packing):
    write("dump/bundle/cluster-resources/pods/logs.json", listed(pod("web")))
    shutil.copytree("saved", "dump/bundle/cluster-resources/pods/logs/shop")
    shutil.make_archive("dump/bundle/older", "gztar", "saved")
    os.symlink("absent.log", "dump/bundle/app.log")
    assert pods(packed(packing)) == ["web"]


def test_a_bundle_does_not_excuse_a_broken_file_beside_it():
    write("dump/bundle/cluster-resources/nodes.json", listed(node("b")))
    write("dump/pods.json", '{"items": [')
    with pytest.raises(PlacerError, match=r"dump/pods\.json:1: the JSON stops"):
        pods()


@pytest.mark.parametrize("name", ["pods.json", "more.tar"])
def test_a_pipe_in_a_folder_is_refused(name):
    os.mkfifo(f"dump/{name}")
    with pytest.raises(PlacerError, match=f"dump/{name}: is not a regular file"):
        pods()


class Endless(io.RawIOBase):
    """A head and then one block again and again. It fails the test if it is read far past the limit."""

    def __init__(self, head, block):
        self._bytes, self._left = itertools.chain(head, itertools.cycle(block)), 8 << 20

    def readable(self):
        return True

    def readinto(self, buffer):
        self._left -= len(buffer)
        assert self._left > 0
        buffer[:] = bytes(itertools.islice(self._bytes, len(buffer)))
        return len(buffer)


@pytest.mark.parametrize(
    ("pack", "head", "item", "message"),
    [
        (bytes, json.dumps(listed()) + "\n---\n", "# padding\n", "larger than the limit of 1 MiB"),
        (gzip.compress, json.dumps(listed()) + "\n---\n", "# padding\n", "limit of 1 MiB"),
        (gzip.compress, '{"items": [', " " * 100, "unpacks to more than the limit of 1 MiB"),
        (gzip.compress, '{"items": [', json.dumps(pod()) + ",", "more than the limit of 2,048 objects"),
        (bytes, '{"items": [', "{},", "more than the limit of 2,048 objects"),
    ],
    ids=["yaml", "compressed yaml", "spaces", "pods", "items that await a kind"],
)
def test_input_without_an_end_is_refused(pack, head, item, message, monkeypatch):
    monkeypatch.setenv("PLACER_MAX_STREAM_MIB", "1")
    endless = Endless(pack(head.encode()), pack(item.encode() * 1000))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(endless)))
    with pytest.raises(PlacerError, match=f"^<stdin>.*{message}"):
        pods("-")
