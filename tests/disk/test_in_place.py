"""`-i` under faults: each file is wholly old or wholly new."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from placer import disk
from tests.support.helpers import ML, POD_TEXT, ROOT, load, write
from tests.support.unprivileged import NOBODY

NAMES = ["a.yaml", "b.yaml", "c.yaml"]


@pytest.fixture
def folder(monkeypatch):
    """Three manifests in a folder that an unprivileged user owns and can reach."""
    path = Path(tempfile.mkdtemp())
    monkeypatch.chdir(path)
    for each in [path, *(write(name, POD_TEXT) for name in NAMES)]:
        if os.geteuid() == 0:
            os.chown(each, NOBODY, NOBODY)
    yield path
    path.chmod(0o700)
    shutil.rmtree(path)


@pytest.fixture
def new(cli):
    return cli("apply", *ML, stdin=POD_TEXT).out


def start(fault="", options=ML):
    command = [sys.executable, ROOT / "tests" / "support" / "unprivileged.py", fault, "apply", *options, "-i", *NAMES]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


def finish(process):
    _, errors = process.communicate()
    assert "Traceback" not in errors
    return process.returncode, errors


def contents():
    return [Path(name).read_text() for name in NAMES]


def before_call(function, number, action):
    """Return code that runs `action` before one call to a function of `os`."""
    return (
        f"real, calls = os.{function}, []\n"
        f"def hooked(*args):\n calls.append(1)\n if len(calls) == {number}: {action}\n return real(*args)\n"
        f"os.{function} = hooked"
    )


@pytest.mark.parametrize(("function", "number", "replaced"), [("fsync", 2, 0), ("replace", 1, 0), ("replace", 3, 2)])
def test_a_kill(function, number, replaced, folder, new):
    code, _ = finish(start(before_call(function, number, "os.kill(os.getpid(), signal.SIGKILL)")))
    assert code != 0
    assert contents() == [new] * replaced + [POD_TEXT] * (3 - replaced)
    assert (finish(start())[0], contents()) == (0, [new] * 3)


def signalled(name, function, number, handler="SIG_DFL"):
    send = before_call(function, number, f"os.kill(os.getpid(), signal.{name})")
    return finish(start(f"signal.signal(signal.{name}, signal.{handler})\n{send}"))


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGALRM", "SIGXCPU"])
def test_any_signal_waits_for_the_renames(name, folder, new):
    assert signalled(name, "replace", 2) == (130, "Interrupted. Already replaced: a.yaml, b.yaml, c.yaml\n")
    assert (contents(), sorted(os.listdir())) == ([new] * 3, NAMES)


@pytest.mark.parametrize(
    ("function", "number", "state"),
    [("fsync", 2, "No file was changed"), ("replace", 3, "Already replaced: a.yaml, b.yaml, c.yaml")],
)
def test_a_signal_early_or_late(function, number, state, folder):
    assert signalled("SIGHUP", function, number) == (130, f"Interrupted. {state}\n")
    assert sorted(os.listdir()) == NAMES


def test_an_ignored_signal_stays_ignored(folder, new):
    assert (signalled("SIGHUP", "replace", 2, "SIG_IGN")[0], contents()) == (0, [new] * 3)


def test_a_signal_ends_the_wait_for_another_run(folder):
    hold = "import time; fcntl.flock(os.open('.', os.O_RDONLY), fcntl.LOCK_EX)\n"
    code, errors = finish(start(hold + "time.sleep = lambda _: os.kill(os.getpid(), signal.SIGTERM)"))
    assert (code, errors, sorted(os.listdir())) == (130, "Interrupted. No file was changed\n", NAMES)


def test_a_full_disk(folder):
    Path("c.yaml").write_text(large := POD_TEXT + "#" * 5000)
    code, errors = finish(start("resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))"))
    assert (code, errors) == (2, "c.yaml: cannot be written: file too large. No file was changed\n")
    assert (contents(), sorted(os.listdir())) == ([POD_TEXT, POD_TEXT, large], NAMES)


@pytest.mark.parametrize(
    ("path", "mode", "reason"), [(".", 0o555, "permission denied"), ("c.yaml", 0o444, "read-only")]
)
def test_a_read_only_folder_or_file(path, mode, reason, folder):
    os.chmod(path, mode)
    code, errors = finish(start())
    assert (code, contents(), sorted(os.listdir())) == (2, [POD_TEXT] * 3, NAMES)
    assert reason in errors


def test_a_file_changed_meanwhile(folder, new):
    code, errors = finish(start(before_call("replace", 1, "open('b.yaml', 'a').write('# theirs')")))
    assert (code, contents(), sorted(os.listdir())) == (2, [new, POD_TEXT + "# theirs", POD_TEXT], NAMES)
    assert errors.startswith("b.yaml: changed since placer read it")
    assert errors.endswith("Already replaced: a.yaml\n")


def test_two_runs_at_once_lose_nothing(folder):
    # Both have read every file before either renames, and each then dawdles after its comparison.
    meet = (
        "open(f'.ready{os.getpid()}', 'w'); [0 for _ in iter(lambda: sum(n[:6] == '.ready' for n in os.listdir()), 2)]"
    )
    slow = "import time; rename = os.replace; os.replace = lambda *args: (time.sleep(0.1), rename(*args))\n"
    runs = {key: start(slow + before_call("fsync", 1, meet), ("--taint", key)) for key in ("left", "right")}
    codes = {key: finish(process)[0] for key, process in runs.items()}
    assert sorted(codes.values()) == [0, 2]
    winner, loser = sorted(codes, key=codes.get)
    assert finish(start(options=("--taint", loser)))[0] == 0
    assert [[each["key"] for each in load(text)["spec"]["tolerations"]] for text in contents()] == [[winner, loser]] * 3


def test_mode_owner_and_symlinks_are_kept(cli, folder, new):
    Path("a.yaml").chmod(0o640)
    Path("link.yaml").symlink_to("a.yaml")
    Path("b.yaml").write_text(new)
    before = [os.stat(name) for name in NAMES]
    assert cli("apply", *ML, "-i", "link.yaml", "a.yaml", "b.yaml").code == 0
    after = [os.stat(name) for name in NAMES]
    assert Path("link.yaml").is_symlink()
    assert contents() == [new, new, POD_TEXT]
    assert (after[0].st_mode, after[0].st_uid) == (before[0].st_mode, before[0].st_uid)
    assert after[1].st_ino == before[1].st_ino


def replace(name):
    return [str(note) for note in disk.replace_files([disk.Replacement(name, POD_TEXT.encode(), b"new")])]


def refuse(*_):
    raise PermissionError


def test_extended_attributes_are_kept_or_warned_of(folder, monkeypatch):
    for name in NAMES:
        os.setxattr(name, "user.origin", b"git")
    assert (replace("a.yaml"), os.getxattr("a.yaml", "user.origin")) == ([], b"git")
    monkeypatch.setattr(os, "setxattr", refuse)
    (warning,) = replace("b.yaml")
    assert warning.startswith("b.yaml: warning: its extended attribute user.origin could not be kept")


def test_a_hard_link_that_is_parted_is_warned_of(folder):
    os.link("a.yaml", "twin")
    (warning,) = replace("a.yaml")
    assert warning.startswith("a.yaml: warning: it was one of 2 hard links")
    assert (Path("a.yaml").read_text(), Path("twin").read_text()) == ("new", POD_TEXT)


def test_an_owner_that_cannot_be_kept_is_warned_of(folder, monkeypatch):
    real = os.stat

    def theirs(path, **options):
        status = real(path, **options)
        return os.stat_result((*status[:4], 4321, 8765, *status[6:])) if str(path).endswith("a.yaml") else status

    monkeypatch.setattr(os, "stat", theirs)
    monkeypatch.setattr(os, "chown", refuse)
    (warning,) = replace("a.yaml")
    assert warning.startswith("a.yaml: warning: its owner and group changed from 4321:8765 to ")
