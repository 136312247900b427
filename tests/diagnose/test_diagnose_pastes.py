"""Messages as people paste them, and pods kept apart."""

import html
import json
import textwrap

import pytest

from tests.support.diagnosing import ANTI_AFFINITY, SELECTOR, deciding, described, failed, found, report, row, taint
from tests.support.helpers import listed, pod, stream

REASONS = (
    "12 Insufficient nvidia.com/gpu",
    taint(3, "example.com/team-name", "machine-learning"),
    f"14 {SELECTOR}",
    f"1 {ANTI_AFFINITY}",
    "2 Too many pods",
)
MESSAGE = failed(*REASONS)
KARPENTER = (
    'Failed to schedule pod, incompatible with nodepool "kiln", daemonset overhead={"cpu":"210m"}, did not tolerate '
    'example.com/kiln=hot:NoSchedule; all available instance types exceed limits for nodepool: "general"'
)
KEYS = ("id", "cause", "nodes", "of", "pool", "source")
CPU, MEMORY = failed("2 Insufficient cpu"), failed("2 Insufficient memory")


def chopped(line, width):
    return [line[start : start + width] for start in range(0, len(line), width)]


def folded(line, width):
    return textwrap.wrap(line, width, break_long_words=False)


def framed(lines, width):
    return [f"\u2502 {line:{width}} \u2502" for line in lines]


WRAPS = {
    "terminal": chopped,
    "terminal-trimmed": lambda line, width: [each.rstrip() for each in chopped(line, width)],
    "words": folded,
    "k9s": lambda line, width: framed(chopped(line, width), width),
    "k9s-words": lambda line, width: framed(folded(line, width), width),
    "quoted": lambda line, width: [f"> {each}" for each in folded(line, width)],
}


@pytest.mark.parametrize("wrap", WRAPS)
@pytest.mark.parametrize("message", [MESSAGE, KARPENTER], ids=["scheduler", "karpenter"])
def test_wrapping_at_any_width_changes_nothing(wrap, message):
    line, expected = row(message).rstrip(), found(message, *KEYS)
    texts = ("\n".join(WRAPS[wrap](line, width)) for width in range(40, 200))
    assert [text for text in texts if found(text, *KEYS) != expected] == []


@pytest.mark.parametrize(
    "text",
    [
        "0/32 nodes are available:\n" + ",\n".join(REASONS) + ".",
        "0/32 nodes are available:\n" + "\n".join(f"    {each}" for each in REASONS),
        "0/32 nodes are available:\n\n" + "\n".join(f"- `{each}`" for each in REASONS),
        "0/32 nodes available: " + ", ".join(REASONS).replace("node(s) had ", "").replace("node(s) ", ""),
        f"It says:\n\n> > **{MESSAGE}**\n\nWhat now?",
        f"| Type | Reason | Message |\n|---|---|---|\n| Warning | FailedScheduling | {MESSAGE} |",
        f"<pre>{html.escape(MESSAGE)}</pre>",
        f"\x1b[31m{MESSAGE}\x1b[0m\r\n",
        json.dumps({"output": row(MESSAGE)}),
        "".join(framed(chopped(MESSAGE, 70), 70)),
    ],
    ids=["commas", "lines", "bullets", "shortened", "quote", "table", "html", "colour", "string", "joined-frame"],
)
def test_forms_of_paste(text):
    assert found(text, *KEYS) == found(MESSAGE, *KEYS)


def test_a_message_that_was_cut_short_says_so():
    (only,) = report("0/9 nodes are available: 2 Insufficient cpu")["pods"]
    assert "only 2 of 9 nodes" in only["notes"][0]
    assert report(MESSAGE)["pods"][0]["notes"] == []


@pytest.mark.parametrize("end", [", 4", ",", "...", ", 4 node(s) didn't ma"])
def test_no_toleration_decides_in_a_message_that_breaks_off(end):
    assert deciding(f"0/9 nodes are available: {taint(1, 'windows')}{end}") == ["other"]


def test_a_message_goes_with_the_one_description_after_it():
    assert found(f"{CPU}\n\n" + described("web", fields="Status:  Pending\n"), "pod", "id") == [("web", "capacity")]


@pytest.mark.parametrize("later", ["Successfully assigned <pod> to <node>", 'Pulling image "a"'])
def test_scheduled_to_a_node_that_is_not_named(later):
    result = report(row(CPU, "9m") + row(later, "8m", "Later"))
    assert (result["causes"], result["pods"][0]["scheduled"], result["pods"][0]["node"]) == ([], True, None)


def event(name, message, time="2024-01-01T10:00:00Z"):
    about = {"kind": "Pod", "namespace": "shop", "name": name}
    return {"apiVersion": "v1", "kind": "Event", "involvedObject": about, "message": message, "lastTimestamp": time}


def pending(name, message):
    conditions = [{"type": "PodScheduled", "status": "False", "message": message}] if message else []
    return {**pod(name, {"namespace": "shop"}), "status": {"phase": "Pending", "conditions": conditions}}


@pytest.mark.parametrize(
    "form",
    [
        lambda pods: "".join(described(name, row(said)) for name, said in pods),
        lambda pods: "".join(f"$ kubectl describe pod {name}\n...\n{row(said)}" for name, said in pods),
        lambda pods: "".join(f"3m   Warning   FailedScheduling   pod/{name}   {said}\n" for name, said in pods),
        lambda pods: "".join(f"shop  3m  Warning  FailedScheduling  pod/{name}  {said}\n" for name, said in pods),
        lambda pods: "".join(f"{name}   {said}\n" for name, said in pods),
        lambda pods: "".join(f'I0815 10:22:06 "no fit" pod="shop/{name}" err="{said}"\n' for name, said in pods),
        lambda pods: "".join(json.dumps({"error": said, "pod": f"shop/{name}"}) + "\n" for name, said in pods),
        lambda pods: stream(listed(*(event(*each) for each in pods))),
        lambda pods: stream(listed(*(pending(*each) for each in pods))),
    ],
    ids=["describe", "commands", "events", "all-events", "columns", "klog", "json-log", "event-list", "pod-list"],
)
def test_pods_are_kept_apart_and_alike_ones_grouped(form, cli):
    text = form([("web-a", CPU), ("db-a", MEMORY), ("web-b", CPU)])
    assert found(text, "pod", "cause", "deciding") == [
        ("web-a", "Insufficient cpu", True),
        ("web-b", "Insufficient cpu", True),
        ("db-a", "Insufficient memory", True),
    ]
    printed = cli("diagnose", stdin=text).out.replace("shop/", "")
    assert printed.startswith("web-a, web-b\n")
    assert printed.count("Insufficient cpu") == 1


def test_namesakes_in_two_namespaces_are_two_pods():
    text = "".join(
        f"{space}  3m  Warning  FailedScheduling  pod/web  {said}\n" for space, said in (("a", CPU), ("b", MEMORY))
    )
    assert found(text, "namespace", "deciding") == [("a", True), ("b", True)]


def test_the_latest_message_decides_wherever_it_stands():
    expected = [("Insufficient cpu", True), ("Insufficient memory", False)]
    assert found(described("web", row(CPU, "20s (x9 over 2h)"), row(MEMORY, "1h5m")), "cause", "deciding") == expected
    events = listed(event("web", CPU, "2024-01-02T00:00:00Z"), event("web", MEMORY))
    assert found(stream(events), "cause", "deciding") == expected


def test_a_pod_that_has_since_been_scheduled_gets_no_fix():
    assigned = "Successfully assigned shop/web-0 to n1"
    for text in (
        row(CPU, "9m") + row(assigned, "8m", "Scheduled"),
        row(assigned, "8m", "Scheduled") + row(CPU, "8m"),
        described("web-0", row(CPU), fields="Node:  n1/10.0.0.1\n"),
        stream(listed(event("web-0", CPU), pod("web-0", {"namespace": "shop"}, nodeName="n1"))),
    ):
        result = report(text)
        assert (result["causes"], [(each["pod"], each["node"]) for each in result["pods"]]) == ([], [("web-0", "n1")])
    again = f"9m  Normal  Scheduled  pod/web-0  {assigned}\n1m  Warning  FailedScheduling  pod/web-0  {CPU}\n"
    assert found(again, "pod", "id") == [("web-0", "capacity")]


def test_a_pending_pod_with_no_message_is_not_passed_over():
    running = pod("fine", nodeName="n1")
    text = stream(listed(pending("web", CPU), running, pending("mute", "")))
    assert found(text, "pod", "id") == [("web", "capacity"), ("mute", "other")]
    assert "schedulerName" in found(described("mute", fields="Node:  <none>\nStatus:  Pending\n"), "fix")[0]


def test_a_refused_pod_goes_under_the_name_of_its_controller():
    refusal = 'Error creating: pods "web-5d-{}" is forbidden: exceeded quota: team'
    text = "".join(f"1m  Warning  FailedCreate  replicaset/web-5d  {refusal.format(each)}\n" for each in "ab")
    assert found(text, "pod", "id") == [("replicaset/web-5d", "quota")]


@pytest.mark.parametrize(
    "unit",
    ["0/1 nodes are available: ", "1 a, ", "key a, ", "had taint {", "\\", "\u2502 ", "a.", "Warning Abc ", "9", "a\n"],
)
def test_long_repeats_are_read(unit):
    # A search that took quadratic time would run for hours on these.
    assert "Insufficient cpu" in found(f"Failed to schedule pod, {unit * (60_000 // len(unit))}\n\n{CPU}", "cause")
