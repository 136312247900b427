"""What must hold for any bytes at all. Each target returns, or raises on a bug."""

import json
import random
from contextlib import suppress
from unittest import mock

from placer import loader
from placer.core.errors import PlacerError
from placer.core.locations import Location
from placer.diagnose import advice as diagnosis
from placer.diagnose import events
from placer.inventory import inputs as pieces
from placer.inventory.inputs import Input
from placer.inventory.objects import Inventory
from placer.kube.objects import objects
from placer.oci import references
from placer.oci.references import LookupFailed
from placer.pipeline.review import review
from placer.pipeline.stages import rewrite
from placer.plan.planner import Planner
from placer.profile.choice import Options
from placer.report import diagnosis as diagnosis_report
from placer.report import diff, text
from placer.yamltext import jsonspans
from placer.yamltext.layout import has_odd_breaks
from placer.yamltext.read import documents, read, skim
from placer.yamltext.source_file import SourceFile, Splice, encode
from tests.support.helpers import INPUTS, POD_TEXT, ROOT, SAMPLES, assert_same_as_libyaml
from tests.support.styles import Writer
from tests.yamltext.test_properties import random_objects

PROFILE = b"""
pools:
  ml: {labels: {pool: ml}, taints: ["dedicated=ml:NoSchedule"], resources: {limits: {memory: 1Gi}}, capacity: {cpu: 8}}
  web: {labels: {pool: web, tier: front}, taints: ["dedicated=web:NoSchedule"]}
onConflict: replace
rules: [{match: {name: second}, pool: [ml, web], architectures: [arm64, amd64]}, {pool: ml}]
"""
PLANNER = Planner(
    loader.load_source(SourceFile("profile", PROFILE)), Options("shop"), lambda _: ["linux/amd64", "linux/arm64"]
)


def placed(content, planner=PLANNER):
    source = SourceFile("input", content)
    (result,) = rewrite(Inventory([Input(source=source)], namespace="shop"), planner).rewrites
    return source, result.splices


def splitter(data):
    """Documents lie where they say, and neither a skim nor the short cut contradicts libyaml."""
    with suppress(PlacerError):
        source = SourceFile("input", data)
        for chunk in source.chunks():
            own = encode(chunk.text)
            assert source.edited([Splice(chunk.offset, chunk.offset + len(own), own)]) == source.content
            kind, is_sound = (skim.top_level(chunk.text) or {}).get("kind"), skim.is_sound(encode(chunk.text))
            document = read(chunk.text, Location("input", chunk.line))
            if not document.is_json:
                assert_same_as_libyaml(document)
            if kind and is_sound and isinstance(document.data, dict) and isinstance(document.data.get("kind"), str):
                assert document.data["kind"].split()[0] == kind


def _without_items(obj):
    """Any object can have `items`, which are objects with plans of their own."""
    return canonical({**obj, "items": None} if isinstance(obj.get("items"), list) else obj)


def editor(data):
    """The edited stream holds just the planned objects, and a second run changes nothing."""
    try:
        source = SourceFile("input", data)
        text.findings(
            review(Inventory([Input(source=source)], namespace="shop"), PLANNER.profile, PLANNER.options).findings,
            colour=False,
        )
        run = rewrite(Inventory([Input(source=source)], namespace="shop"), PLANNER, keep_plans=True)
    except PlacerError as error:
        assert "input:" in str(error)  # noqa: PT017
        return
    splices = run.rewrites[0].splices
    if splices:
        diff.unified(source, splices)
        after = source.saved(splices)
        assert placed(after)[1] == []
        with suppress(PlacerError):  # A document that was only skimmed may still have a map for a key.
            stored = [
                _without_items(each.data)
                for document in documents(SourceFile("after", after))
                for each in objects(document.data)
            ]
            assert all(_without_items(plan.obj) in stored for _, plan in run.plans)


def lists(data):
    """A List that is read an item at a time holds the same objects on the same lines, and is edited alike."""

    def outcome():
        try:
            source = SourceFile("input", data)
            found = [
                (each.identity, canonical(each.data), document.locate(each.route).line)
                for document in pieces.read_all(source)
                for each in objects(document.data)
            ]
            edited = SourceFile("after", source.saved(placed(data)[1]))
        except PlacerError:
            return None
        return found, [canonical(each.data) for document in pieces.read_all(edited) for each in objects(document.data)]

    with mock.patch.object(pieces, "LARGE_LIST", len(data) * 4):
        whole = outcome()
    with mock.patch.object(pieces, "LARGE_LIST", 0), mock.patch.object(jsonspans, "WINDOW", 40):
        split = outcome()
    # An odd line break that stops the editor in the whole may not be in its way in a part.
    assert split == whole or (split and not whole and has_odd_breaks(SourceFile("input", data).text))


def canonical(data):
    return json.dumps(data, sort_keys=True)


def profile(data):
    """A profile is refused with a message, or can be used."""
    if b"extends" in data.replace(b"\0", b"") or b"\\" in data:
        return  # It could name any file on this machine.
    with suppress(PlacerError):
        loaded = loader.load_source(SourceFile("profile", data))
        placed(POD_TEXT.encode(), Planner(loaded, Options("shop")))


def diagnose(data):
    """Any text gives a report, and any fix is a profile that loads."""
    try:
        advice = diagnosis.diagnose(events.read_causes(SourceFile("input", data)), [])
    except PlacerError:
        return
    diagnosis_report.text(advice).encode()
    if pools := diagnosis.pools_to_open(advice):
        assert len(loader.load_source(SourceFile.of_text("fix", diagnosis_report.profile(pools, advice))).pools) == len(
            pools
        )


def reference(data):
    """A reference is refused, or has a full name that means the same and is safe in a URL."""
    with suppress(LookupFailed):
        parsed = references.parse(data.decode(errors="replace"))
        assert not set(str(parsed)) & set("?#%\\ \n")
        assert "/../" not in str(parsed)
        try:
            assert references.parse(str(parsed)) == parsed
        except LookupFailed as failure:
            raise AssertionError(failure) from None


def _manifests():
    rng = random.Random(0)
    paths = [*INPUTS.glob("*.yaml"), *(ROOT / "tests" / "cases").glob("*/before.yaml"), *SAMPLES.glob("*/*.yaml")]
    styled = [Writer(rng).document(random_objects(rng, conflicting=bool(index % 2))).encode() for index in range(40)]
    return [path.read_bytes() for path in sorted(paths)] + styled


def _lists():
    from tests.yamltext.test_lists import LISTS

    return [text.encode() for text, _ in LISTS.values()] + [each for each in _manifests() if b"items" in each]


def _profiles():
    from tests.profile.test_profiles import EVERYTHING

    paths = [*(ROOT / "profiles").iterdir(), SAMPLES / "placer.yaml", SAMPLES / "openshift-ai" / "hardwareprofile.yaml"]
    return [
        text.replace(b"extends", b"#")
        for text in (EVERYTHING.encode(), PROFILE, *(path.read_bytes() for path in sorted(paths)))
    ]


def _messages():
    from tests.diagnose.test_diagnose import EVENT, MESSAGE, UNNAMED

    return [
        (SAMPLES / "azureml" / "error.txt").read_bytes(),
        MESSAGE.encode(),
        UNNAMED.encode(),
        json.dumps(EVENT).encode(),
    ]


def _references():
    return [
        b"nginx",
        b"localhost:5000/a/b_c:1",
        b"[::1]:5/a",
        b"A.io/b:1@sha256:" + b"a" * 64,
        b"index.docker.io/" + b"a" * 230,
    ]


TARGETS = {
    "splitter": (splitter, _manifests),
    "editor": (editor, _manifests),
    "lists": (lists, _lists),
    "profile": (profile, _profiles),
    "diagnose": (diagnose, _messages),
    "reference": (reference, _references),
}
"""Each target, with the function that gives its seeds."""
