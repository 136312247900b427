"""The reports of a simulation, from results that are written out by hand."""

from msgspec.structs import replace

from placer.core.findings import Finding, Severity
from placer.core.locations import Location, ResourceId
from placer.kube.quantities import parse
from placer.report.github import commands
from placer.report.markdown import markdown
from placer.report.sarif import simulation_log
from placer.report.simulation import as_text, findings, summary
from placer.scheduler.reasons import Cause, Reason
from placer.simulation.results import Outcome, PoolUse, ResourceUse, Result, Verdict


def outcome(name, verdict, *reasons, file="shop.yaml", line=3):
    identity = ResourceId("apps/v1", "Deployment", name)
    where = Location(file, line, str(identity))
    return Outcome(where=where, identity=identity, path="", replicas=5, scheduled=3, verdict=verdict, reasons=reasons)


def pool(name="general", **uses):
    before = {key: ResourceUse(parse(each[0]), parse(each[1])) for key, each in uses.items()}
    after = {key: ResourceUse(parse(each[2]), parse(each[3])) for key, each in uses.items()}
    return PoolUse(name=name, nodes=2, added=1, removed=0, before=before, after=after)


FULL = Reason(Cause("capacity"), "no node has 2 cpu free", "request less:\n  cpu: 1")
PREEMPTS = Finding(
    id="preempts", severity=Severity.WARNING, where=Location(), identity=None, message="1 pod would be evicted"
)
RESULT = Result(
    verdict=Verdict.PENDING,
    workloads=(
        outcome("ok", Verdict.RUNS),
        outcome("api", Verdict.AT_RISK, FULL),
        outcome("web", Verdict.PENDING, FULL),
    ),
    pools=(pool(cpu=("100m", 8, "11990m", 12), memory=(0, "8Gi", "1536Mi", "12Gi"), gpu=(0, 0, 0, 0)),),
    findings=(PREEMPTS,),
    unchecked=(Finding("its kind is not known", Location("odd.yaml", 1, "Odd x")),),
)
HOSTILE = "a|b\\|`` @team <img src=x> [x](y)\n::error::forged\x1b[2J ##[x]"
FORGED = Result(
    verdict=Verdict.PENDING,
    workloads=(
        outcome(HOSTILE, Verdict.PENDING, Reason(Cause("taint"), f"{HOSTILE}\n```\n# out", HOSTILE), file=HOSTILE),
    ),
    pools=(pool(HOSTILE, cpu=(1, 2, 1, 2)),),
    without=HOSTILE,
)
SCENARIOS = replace(
    RESULT,
    without="zone=b",
    scenarios=(
        Result(verdict=Verdict.RUNS, workloads=(), pools=(), without="zone=a"),
        replace(RESULT, without="zone=b"),
    ),
)


def test_text_leads_with_the_worst_and_ends_with_the_verdict():
    assert as_text(RESULT, colour=False).splitlines() == [
        "shop.yaml:3: pending[capacity]: Deployment web: 3 of 5 would run",
        "    no node has 2 cpu free",
        "    fix: request less:",
        "      cpu: 1",
        "shop.yaml:3: at-risk[capacity]: Deployment api: 3 of 5 would run, depending on order and packing",
        "    no node has 2 cpu free",
        "    fix: request less:",
        "      cpu: 1",
        "warning[preempts]: 1 pod would be evicted",
        "",
        "odd.yaml:1: Odd x: not simulated, as its kind is not known",
        "",
        "Pool     Nodes  Resource  Before           After            Free",
        "general  2 +1   cpu       █░░░░░░░░░   1%  █████████░  99%  0",
        "                memory    ░░░░░░░░░░   0%  █░░░░░░░░░  12%  10.5Gi",
        "",
        "pending: not everything would run. Workloads: 1 pending, 1 at risk, 1 placed.",
    ]
    assert list(summary(RESULT))[-1] == as_text(RESULT, colour=False).splitlines()[-1]
    assert "\x1b[1;31mpending\x1b[0m[capacity]" in as_text(RESULT, colour=True)


def test_every_format_names_the_scenario():
    assert "Without zone=b:\nshop.yaml:3: pending" in as_text(SCENARIOS, colour=False)
    assert "zone=a   runs\nzone=b   pending\n" in as_text(SCENARIOS, colour=False)
    assert "| `zone=a` | runs |\n| `zone=b` | pending |\n\n#### Without `zone=b`" in markdown(SCENARIOS)
    assert "Deployment web: without zone=b: pending: 3 of 5" in commands(findings(SCENARIOS))


def test_github_gets_one_annotation_for_each_problem():
    assert [line.split("::")[1] for line in commands(findings(RESULT)).splitlines()] == [
        "error file=shop.yaml,line=3,title=placer capacity",
        "warning file=shop.yaml,line=3,title=placer capacity",
        "warning title=placer preempts",
        "warning file=odd.yaml,line=1,title=placer not-simulated",
    ]


def test_every_sarif_result_has_a_rule_and_a_location():
    for result, expected in (
        (RESULT, 4),
        (Result(verdict=Verdict.RUNS, workloads=(), pools=(), findings=(PREEMPTS,)), 1),
    ):
        (run,) = simulation_log(result)["runs"]
        assert len(run["results"]) == expected
        for each in run["results"]:
            place = each["locations"][0]["physicalLocation"]
            assert place["artifactLocation"]["uri"]
            assert place["region"]["startLine"] > 0
            assert run["tool"]["driver"]["rules"][each["ruleIndex"]]["id"] == each["ruleId"]


def test_users_text_cannot_forge_an_annotation_or_move_the_cursor():
    (command,) = commands(findings(FORGED)).splitlines()
    message = command.split("::", 2)[2]
    assert "##[" not in commands(findings(FORGED))
    assert all("\x1b" not in each for each in (as_text(FORGED, colour=False), markdown(FORGED), message))
    assert not any(line.startswith("::") for line in as_text(FORGED, colour=False).splitlines())


def test_users_text_stays_code_in_markdown():
    from markdown_it import MarkdownIt

    blocks = MarkdownIt("commonmark").enable("table").parse(markdown(FORGED, verbose=True))
    inline = [child for block in blocks for child in block.children or ()]
    assert {each.type for each in [*blocks, *inline] if each.type != "inline" and "@team" in each.content} == {
        "fence",
        "code_inline",
    }
    assert sum(each.type == "heading_open" for each in blocks) == 3
    assert [each.children[0].content for each in blocks if each.content == "`cpu`"] == ["cpu"]


def test_markdown_fits_in_a_comment_and_says_what_it_left_out():
    report = markdown(replace(RESULT, workloads=RESULT.workloads * 1000))
    assert 50_000 < len(report) < 65_536
    assert report.endswith("`-o text` and `-o json` give it all.\n")
