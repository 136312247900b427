import io
import os
import shutil
import signal
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from placer.cli.app import run


def pytest_configure():
    """A background job, or one under nohup, ignores these, and so would the programs that tests send them to."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


class Result(NamedTuple):
    code: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()

    def refused(self, code, *parts):
        """Assert a clean failure whose message holds each of `parts`."""
        assert (self.code, self.raw) == (code, b""), self.err
        for part in parts:
            assert part in self.err


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def isolated(tmp_path, tmp_path_factory, monkeypatch):
    """Run in an empty folder, with none of the developer's profiles, logins, proxies or caches."""
    for name in list(os.environ):
        is_setting = name.startswith(("PLACER_", "DOCKER_", "XDG_", "HELM_", "REGISTRY_", "GIT_", "KUBE"))
        if (is_setting and name not in ("PLACER_CORPUS", "PLACER_NO_SKIPS")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("PLACER_DEBUG", "1")
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(monkeypatch, capfdbinary):
    """Run a command line in this process. Without `stdin`, stdin is a terminal."""

    def invoke(*args, stdin=None):
        content = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", Terminal() if stdin is None else io.TextIOWrapper(io.BytesIO(content)))
        capfdbinary.readouterr()
        code = run([str(each) for each in args])
        captured = capfdbinary.readouterr()
        return Result(code, captured.out, captured.err.decode())

    return invoke


@pytest.fixture
def fault():
    """Copy a case from tests/faults into the working folder."""
    return lambda case: shutil.copytree(Path(__file__).parent / "faults" / case, ".", dirs_exist_ok=True)


@pytest.fixture
def corpus():
    path = os.environ.get("PLACER_CORPUS")
    if not path:
        pytest.skip("PLACER_CORPUS is not set")
    return Path(path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("PLACER_NO_SKIPS"):
        report.outcome = "failed"
    return report
