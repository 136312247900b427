"""Have helmfile work out a templated helmfile. That runs the repository's code, so it is done only on request."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from placer.core import process
from placer.core.errors import PlacerError
from placer.core.locations import Location
from placer.kube.paths import as_map
from placer.sources.helm.renderer import program
from placer.yamltext.read import documents
from placer.yamltext.source_file import SourceFile

_SECONDS = 300
_SOURCE = re.compile(rb"(?m)^---\n#  Source: (.+)\n")
_ASKED = 'case " $* " in *" get "*) : > "${0%/*}/asked";; esac\n'
_HELM = """verb=$1
[ "$1" != --kube-context ] || verb=$3
case $verb in
  version|env|plugin|secrets) exec {} "$@";;
  pull|fetch) for each; do
    [ "$last" != --destination ] || { mkdir -p "$each/c"; : > "$each/c/Chart.yaml"; }
    last=$each
  done;;
esac
"""
_QUOTABLE = re.compile(
    r"required env var `\w+` is not set|no releases found[^\n]*"
    r"|[\w./-]+ does not exist|environment \"[\w-]+\" is not defined"
)


class BuiltState(NamedTuple):
    """One state file, as helmfile reads it for an environment."""

    path: str
    listed: dict[str, Any]
    """With the names of its values files."""
    embedded: dict[str, Any]
    """With their contents, which may be secret."""
    asks_cluster: bool


def build(path: str, environment: str) -> list[BuiltState]:
    """Return each state file that a helmfile leads to.

    helmfile pulls charts and runs `prepare` hooks even for a build, and those often change a cluster. So it gets a
    Helm and a kubectl that do nothing, and no kubeconfig.
    """
    helmfile = shutil.which(os.environ.get("PLACER_HELMFILE") or "helmfile")
    if helmfile is None:
        raise PlacerError("--helmfile needs helmfile, which was not found; install it, or set PLACER_HELMFILE")
    with tempfile.TemporaryDirectory(prefix="placer-") as folder:
        for name, body in (("helm", _HELM.replace("{}", shlex.quote(program()))), ("kubectl", "")):
            Path(folder, name).write_text(f"#!/bin/sh\n{_ASKED}{body}", encoding="utf-8")
            Path(folder, name).chmod(0o700)
        env = {
            **os.environ,
            "PATH": os.pathsep.join((folder, os.environ.get("PATH", ""))),
            "KUBECONFIG": os.devnull,
            "HELMFILE_CACHE_HOME": os.path.join(folder, "cache"),
            "HELMFILE_UPGRADE_NOTICE_DISABLED": "true",
        }
        command = [helmfile, f"--file={os.path.abspath(path)}", f"--helm-binary={os.path.join(folder, 'helm')}"]
        command += [f"--environment={environment}"] if environment else []
        listed, embedded = (_states([*command, "build", *more], env, path) for more in ([], ["--embed-values"]))
        asks_cluster = os.path.exists(os.path.join(folder, "asked"))
    return [
        BuiltState(file, data, whole, asks_cluster) for (file, data), (_, whole) in zip(listed, embedded, strict=True)
    ]


def _states(command: list[str], env: dict[str, str], path: str) -> list[tuple[str, dict[str, Any]]]:
    done = process.run(command, seconds=_SECONDS, env=env)
    if done.returncode or not _SOURCE.search(done.stdout):
        # Its messages quote the templates, and the values that it has filled in.
        said = _QUOTABLE.search(os.fsdecode(done.stderr))
        advice = f"run `helmfile {' '.join(command[3:])}` on it to see why"
        raise PlacerError(f"helmfile cannot build this{f' ({said[0]})' if said else ''}; {advice}", Location(path))
    _, *parts = _SOURCE.split(done.stdout)
    texts = (next(documents(SourceFile("helmfile's output", each))).data for each in parts[1::2])
    return [(os.path.relpath(os.fsdecode(file)), as_map(data)) for file, data in zip(parts[::2], texts, strict=True)]
