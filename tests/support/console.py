"""Run the commands in a `console` block, and compare their output with what it shows."""

import os
import pty
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.support.helpers import PLACER, ROOT


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def readme_session():
    return "".join(blocks((ROOT / "README.md").read_text(encoding="utf-8"), "console"))


def run_session(block, program=PLACER):
    """In the output, `...` stands for any lines."""
    env = {**os.environ, "PATH": f"{Path(program).absolute().parent}{os.pathsep}{os.environ['PATH']}"}
    commands = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)
    assert commands
    for command, shown in commands:
        if command.startswith("cd "):
            os.chdir(command[3:])
            continue
        done = subprocess.run(
            command,
            shell=True,
            env=env,
            input="",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            check=False,
        )
        pattern = "".join("(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in shown.splitlines())
        assert re.fullmatch(pattern, done.stdout), done.stdout
        assert done.returncode in (0, 1)


def on_terminal(*args, cwd=None):
    """Return what placer prints on a terminal of 80 columns that has no colour."""
    ours, theirs = pty.openpty()
    env, printed = {**os.environ, "COLUMNS": "80", "NO_COLOR": "1"}, b""
    with subprocess.Popen([PLACER, *args], cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=theirs) as process:
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while block := terminal.read(4096):
                printed += block
    assert process.returncode == 0
    return printed.decode().replace("\r\n", "\n")
