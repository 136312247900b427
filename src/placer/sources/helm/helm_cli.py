"""Run the user's `helm`. A render uses no cluster and no network, and values go in through stdin."""

from __future__ import annotations

import base64
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Struct

from placer.core import process
from placer.core.errors import PlacerError
from placer.sources.helm.chart import Chart
from placer.sources.helm.values import Values
from placer.yamltext.render import FlowStyle
from placer.yamltext.source_file import encode

DEFAULT_SECONDS = 60.0
UNKNOWN_NAME = "release-name"
UNKNOWN_NAMESPACE = "release-namespace"
"""These two stand in for what the user has not said."""
_TEMPLATE_LINE = re.compile(r"(?<![\w./-])[\w./-]+/templates/[\w./-]+(?::\d+)*")
_TEMPLATE_POSITION = re.compile(rf"({_TEMPLATE_LINE.pattern}|<\.Values[\w.]*>)")
_EXCERPT = re.compile(r"(?s)(?<=`)[^`]{7}(?=\.\.\.`)|(?<=unknown anchor ')[^']*|(?<=invalid map key: ).*")
"""The parts of a value that Helm's YAML parser quotes."""
_QUERY = re.compile(r'\?[^\s"]+')
"""The part of a URL that may hold a token or a signature."""
_SHORTEST_SECRET = 4
_LONGEST_MESSAGE = 600


class HelmFailed(PlacerError):
    """Helm ran, and refused the chart or its values."""


class Install(Struct, frozen=True, kw_only=True):
    """What a render depends on besides the chart and its values."""

    name: str = UNKNOWN_NAME
    namespace: str = ""
    kube_version: str = ""
    api_versions: tuple[str, ...] = ()
    has_tests: bool = True

    def flags(self) -> list[str]:
        """Return them as Helm takes them, with what the environment says of the cluster."""
        flags = [f"--namespace={self.namespace or UNKNOWN_NAMESPACE}"]
        if version := self.kube_version or os.environ.get("PLACER_KUBE_VERSION"):
            flags.append(f"--kube-version={version}")
        versions = (*self.api_versions, *os.environ.get("PLACER_API_VERSIONS", "").replace(",", " ").split())
        flags += (f"--api-versions={each}" for each in versions)
        return flags if self.has_tests else [*flags, "--skip-tests"]


def program() -> str:
    """Return the path of Helm."""
    name = os.environ.get("PLACER_HELM") or "helm"
    if path := shutil.which(name):
        return path
    raise PlacerError(
        f"{name} is needed to render the chart, and was not found; install Helm 3.16 or later, "
        "or set PLACER_HELM to its path"
    )


def template(
    chart: Chart, values: Values, install: Install, *, validate: bool = False, has_secret: bool = False
) -> bytes:
    """Return what `helm template` prints. Only `validate` a chart that `can_validate`."""
    chart.require_dependencies()
    flags = install.flags() if validate else [*install.flags(), "--skip-schema-validation"]
    with _on_disk(chart) as path:
        arguments = ["template", *flags, "--values=-", "--", install.name, path]
        done = _run(arguments, f"render {chart.name}", as_file(values), _offline_environment())
    if done.returncode:
        raise HelmFailed(f"helm cannot render {chart.name}: {_complaint(done, values, has_secret=has_secret)}")
    if not done.stdout.strip() and not version():
        raise HelmFailed(f"{program()} prints neither manifests nor its version; set PLACER_HELM to the real Helm")
    return done.stdout


def as_file(values: Values) -> bytes:
    """Return the text of a values file."""
    return encode(FlowStyle(quote=True).value(values))


@contextmanager
def _on_disk(chart: Chart) -> Iterator[str]:
    """Give the path of a chart, or of a temporary copy if its files are not those on disk."""
    if not chart.is_changed:
        # Helm would look a relative path that does not exist up in its repositories.
        yield os.path.abspath(chart.path)
        return
    with tempfile.TemporaryDirectory(prefix="placer-") as folder:
        for name, content in chart.files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        yield folder


def fingerprint(chart: Chart, values: Values, install: Install) -> str | None:
    """Describe all that `template` gives Helm, and which Helm it is; None if that does not say."""
    if not (known := version()):
        return None
    return repr((_installed(), known, chart.digest, install.name, install.flags(), as_file(values)))


def _installed() -> tuple[str, int, int]:
    path = os.path.realpath(program())
    status = os.stat(path)
    return path, status.st_size, status.st_mtime_ns


def version() -> str:
    """Return Helm's version, such as `v4.0.1+g12500dd`; empty if it gives none."""
    # A version manager's shim runs another Helm in another folder.
    return _version(_installed(), os.getcwd())


@cache
def _version(*_: object) -> str:
    done = _run(["version", "--short"], "give its version", b"", _offline_environment())
    found = re.match(rb"v?\d{1,3}\.[!-~]*", done.stdout)
    return found[0].decode() if found else ""


def merges_documents() -> bool:
    """Whether Helm reads every document of a values file, as it does from version 4 on."""
    if known := version():
        return int(known.lstrip("v").partition(".")[0]) >= 4
    raise PlacerError("helm does not give its version, so merge the documents of each values file into one")


def _offline_environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("HELM_", "KUBE"))}
    return {**kept, "KUBECONFIG": os.devnull, "HELM_NO_PLUGINS": "1"}


def pull(arguments: Sequence[str], name: str) -> None:
    """Run `helm pull` with the user's own logins and settings."""
    done = _run(["pull", *arguments], f"fetch {name}", b"", {**os.environ, "KUBECONFIG": os.devnull})
    if done.returncode:
        raise HelmFailed(f"helm cannot fetch {name}: {_QUERY.sub('', _complaint(done, {}))}")


def _run(arguments: list[str], task: str, stdin: bytes, env: dict[str, str]) -> process.Finished:
    seconds, advice = _seconds(), "if it needs longer, set PLACER_HELM_TIMEOUT to a number of seconds"
    too_slow = f"helm did not {task} within {seconds:g} s; {advice}"
    return process.run([program(), *arguments], seconds=seconds, too_slow=too_slow, stdin=stdin, env=env)


def _seconds() -> float:
    setting = os.environ.get("PLACER_HELM_TIMEOUT")
    if not setting:
        return DEFAULT_SECONDS
    if not re.fullmatch(r"\d{1,5}(\.\d+)?", setting) or not float(setting):
        raise PlacerError("PLACER_HELM_TIMEOUT is a number of seconds above zero, such as 120")
    return float(setting)


def _complaint(done: process.Finished, values: Values, *, has_secret: bool = False) -> str:
    """Return Helm's error without its warnings, and without any of the values, which it may quote."""
    text = done.stderr.decode(errors="replace")
    if "unknown flag: --skip-schema-validation" in text:
        return "it is too old to render without the network; install Helm 3.16 or later"
    error = re.search(r"(?ms)^Error: (.*?)(?:^Use --debug|\Z)", text)
    if error is None:
        return f"it ended with status {done.returncode}; run it by hand to see why"
    if has_secret:
        # A template can print a value in any form, so no search would find them all.
        position = _TEMPLATE_LINE.search(error[1])
        failure = f"it fails at {position[0]}" if position else "it fails"
        return f"{failure}, and its message may quote the Secret in valuesFrom; run `helm template` by hand to see it"
    secrets = sorted({each for each in _spellings(values) if len(each) >= _SHORTEST_SECRET}, key=len, reverse=True)
    parts = _TEMPLATE_POSITION.split(_EXCERPT.sub("***", error[1]))
    for secret in secrets:
        parts = [
            part if index % 2 and secret not in _TEMPLATE_POSITION.findall(part) else part.replace(secret, "***")
            for index, part in enumerate(parts)
        ]
    return " ".join("".join(parts).split())[:_LONGEST_MESSAGE]


def _spellings(value: Any) -> Iterator[str]:
    """Yield each scalar in some values, in the forms in which a template may have printed it."""
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _spellings(each)
    elif isinstance(value, str):
        yield from (value, *value.split(), FlowStyle(quote=True).value(value)[1:-1])
        yield base64.b64encode(encode(value)).decode()
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield str(value)
