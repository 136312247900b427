"""The webhook's memory and probes, under clients that take all that they can."""

import asyncio
import re
import resource
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

from tests.support.helpers import container, load_all, pod, write
from tests.support.webhook import Webhook, review

PLACER = "env/bin/placer"
CONNECTIONS = 2000
PROBE_SECONDS = 1
"""How long the kubelet waits for a probe."""
COSTLY = "spec.containers[?" + " && ".join(["length(name)"] * 200) + "]"
PROFILE = {
    "pools": {"ml": {"labels": {"pool": "ml"}}},
    "rules": [{"match": {"name": "costly", "expr": COSTLY}, "pool": "ml"}, {"pool": "ml"}],
}
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: placer\r\n\r\n"


def printed_limit(profile):
    """Return the memory limit in the printed manifests, in MB."""
    command = [PLACER, "serve", "-p", profile, "--print-manifests", "--image", "registry.example/placer:1"]
    objects = load_all(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    (spec,) = (each["spec"]["template"]["spec"] for each in objects if each["kind"] == "Deployment")
    return round(int(spec["containers"][0]["resources"]["limits"]["memory"].removesuffix("Mi")) * 2**20 / 1e6)


def megabytes(pid, file, *fields):
    """Add up some of a process's sizes. One that has ended has none."""
    with suppress(OSError):
        sizes = re.findall(rf"^(?:{'|'.join(fields)}):\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M)
        return sum(map(int, sizes)) * 1024 / 1e6
    return 0


class Watch:
    """Probes a webhook, and samples what its workers add to its memory, until the block ends."""

    def __init__(self, hook):
        self.hook, self.done = hook, threading.Event()
        self.slowest = self.failed = self.in_workers = 0
        self.threads = [threading.Thread(target=each) for each in (self.probe, self.sample)]

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.done.set()
        for thread in self.threads:
            thread.join()

    def probe(self):
        while not self.done.wait(0.1):
            started = time.perf_counter()
            try:
                self.failed += self.hook.request("GET", "/healthz")[0] != 200
            except OSError:
                self.failed += 1
            self.slowest = max(self.slowest, time.perf_counter() - started)

    def sample(self):
        while not self.done.wait(0.02):
            own = (megabytes(pid, "smaps_rollup", "Private_Clean", "Private_Dirty") for pid in self.hook.workers())
            self.in_workers = max(self.in_workers, sum(own))

    @property
    def peak(self):
        return megabytes(self.hook.process.pid, "status", "VmHWM") + self.in_workers


async def hold(hook, messages):
    """Send each message on a connection of its own, read nothing, and keep them all open for a while."""
    writers, opening = [], asyncio.Semaphore(50)

    async def client(message):
        with suppress(OSError, asyncio.TimeoutError):
            async with opening:
                _, writer = await asyncio.open_connection("127.0.0.1", hook.port, ssl=hook.tls)
                writers.append(writer)
                for start in range(0, len(message), 1 << 16):
                    writer.write(message[start : start + (1 << 16)])
                    await asyncio.wait_for(writer.drain(), 2)

    await asyncio.wait_for(asyncio.gather(*map(client, messages)), 120)
    assert len(writers) > len(messages) * 0.9, f"only {len(writers)} of {len(messages)} clients connected"
    await asyncio.sleep(3)
    for writer in writers:
        writer.transport.abort()


def loads():
    def whole(obj):
        return Webhook.head(len(review(obj))) + review(obj)

    idle = [b"", HEALTH] * (CONNECTIONS // 2)
    unfinished = [Webhook.head(4 << 20) + b" " * ((4 << 20) - 1)] * 50
    costly = {**pod(containers=[{"name": f"c{index}"} for index in range(2000)]), "metadata": {"name": "costly"}}
    huge = pod(containers=[container()], volumes=[{}] * 1_000_000)
    slow = [whole(costly)] * 50 + [whole(huge)] * 20
    return {
        f"{CONNECTIONS:,} idle connections": idle,
        f"{CONNECTIONS:,} unfinished bodies of 60 KB": [Webhook.head(1 << 20) + b" " * 60_000] * CONNECTIONS,
        "50 unfinished bodies of 4 MiB": unfinished,
        "70 costly or huge reviews": slow,
        "idle, unfinished and costly together": idle + unfinished + slow,
    }


def webhook_limits(targets):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * CONNECTIONS), hard))
    profile = write("costly.yaml", PROFILE)
    limit = printed_limit(profile)
    for name, messages in loads().items():
        with Webhook("-p", profile, program=PLACER) as hook:
            with Watch(hook) as watch:
                asyncio.run(hold(hook, messages))
            print(f"\nWebhook with {name}")
            targets.at_most(f"peak MB with {name}", watch.peak, limit)
            targets.at_most(f"slowest probe with {name}, seconds", watch.slowest, PROBE_SECONDS)
            targets.at_most(f"failed probes with {name}", watch.failed, 0)
            assert "patch" in hook.admit(pod())[1]


PARTS = (webhook_limits,)
