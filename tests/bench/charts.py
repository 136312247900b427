"""Charts and releases."""

import os
import shutil
import statistics
from pathlib import Path

from tests.bench.measure import interleaved, once
from tests.e2e.tools import tool
from tests.support.charts import POOLS, flux
from tests.support.helpers import write

PLACER = "env/bin/placer"
RULES = 'rules: [{match: {kind: DaemonSet}, pool: "*", mode: tolerate}, {match: {storage: true}, pool: system}, {pool: spot}]'
RELEASES = 50


def charts_at_hand(title):
    folder = Path(os.environ.get("PLACER_CORPUS", "/nonexistent"), "charts")
    if not folder.exists():
        print(f"\n{title}: not measured, as PLACER_CORPUS does not hold the charts")
        return None
    os.environ["PLACER_HELM"] = tool("helm4")
    write("charts.yaml", POOLS + RULES)
    return folder


def values(targets):
    title = "values --chart on kube-prometheus-stack"
    if folder := charts_at_hand(title):
        (chart,) = folder.glob("kube-prometheus-stack-*.tgz")
        commands = {
            "placer": [PLACER, "values", "--strict", "-p", "charts.yaml", "--chart", chart],
            "helm": [tool("helm4"), "template", chart],
        }
        usage = interleaved(title, commands, 7)
        assert "pool: spot" in Path("placer.out").read_text()
        targets.at_most("wall, placer / one helm template", usage["placer"].wall / usage["helm"].wall, 6)


def releases(targets):
    title = f"check of {RELEASES} releases of four small charts"
    if not (folder := charts_at_hand(title)):
        return
    for number in range(RELEASES):
        name = ("nats", "prometheus", "redis", "vault")[number % 4]
        text = flux(name=f"app-{number}", version="*").replace("chart: studio", f"chart: {name}")
        write(f"releases/{number}.yaml", text)
    command = [PLACER, "check", "-p", "charts.yaml", "--charts", folder, "releases"]
    firsts, seconds = [], []
    for _ in range(3):
        shutil.rmtree(Path(os.environ["PLACER_CACHE_DIR"], "renders"), ignore_errors=True)
        firsts.append(once("first", command, 1).wall)
        seconds.append(once("second", command, 1).wall)
        report = Path("first.out").read_text()
        assert "chart-missing" not in report
        assert report == Path("second.out").read_text(), "the cache changed the findings"
    first, second = statistics.median(firsts), statistics.median(seconds)
    print(f"\n{title} (median of 3)\n  first wall {first:7.3f} s   second wall {second:7.3f} s")
    targets.at_most("wall, second / first", second / first, 0.2)


PARTS = (values, releases)
