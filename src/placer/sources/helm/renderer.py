"""Run the user's `helm`. A render uses no cluster and no network, and values go in through stdin."""

from __future__ import annotations

import base64
import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core import process
from placer.core.errors import PlacerError
from placer.core.locations import Location
from placer.disk import cache
from placer.inventory.inputs import HELM_3_TEMPLATE
from placer.kube.api_versions import SERVED
from placer.kube.objects import objects
from placer.kube.paths import as_map, leaves
from placer.kube.pod_spec_paths import FIELDS
from placer.sources.helm.chart import Chart
from placer.sources.helm.templates import LOOKUP, UPGRADE, Template, only, pod_templates
from placer.sources.helm.values import ValueLayers, Values, overlaid
from placer.yamltext.read import read
from placer.yamltext.render import FlowStyle
from placer.yamltext.source_file import Chunk, SourceFile, Splice, decode, encode

DEFAULT_SECONDS = 60.0
LONGEST_NAME = 53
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
_CACHE = "renders"
_LABEL_MAPS = ("nodeSelector", "labels", "matchLabels")
_DEFINITION = re.compile(r"(?m)^kind: CustomResourceDefinition\s*$")


class HelmFailed(PlacerError):
    """Helm ran, and refused the chart or its values."""


class Install(Struct, frozen=True, kw_only=True):
    """What a render depends on besides the chart and its values."""

    name: str = UNKNOWN_NAME
    namespace: str = ""
    kube_version: str = ""
    api_versions: tuple[str, ...] = ()
    has_tests: bool = True
    sees_cluster: bool = True
    """Whether Helm itself deploys it, so that it has upgrades and `lookup` finds objects."""

    def flags(self) -> list[str]:
        """Return them as Helm takes them, with what the environment says of the cluster."""
        flags = [f"--namespace={self.namespace or UNKNOWN_NAMESPACE}"]
        if version := self.kube_version or os.environ.get("PLACER_KUBE_VERSION"):
            flags.append(f"--kube-version={version}")
        versions = (*self.api_versions, *os.environ.get("PLACER_API_VERSIONS", "").replace(",", " ").split())
        flags += (f"--api-versions={each}" for each in (",".join(SERVED), *versions))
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


def helm_template(
    chart: Chart, values: Values, install: Install, *more: str, validate: bool = False, has_secret: bool = False
) -> bytes:
    """Return what `helm template` prints. Only `validate` a chart that `can_validate`."""
    chart.require_dependencies()
    flags = install.flags() if validate else [*install.flags(), "--skip-schema-validation"]
    with _on_disk(chart) as path:
        arguments = ["template", *flags, *more, "--values=-", "--", install.name, path]
        done = _run(arguments, f"render {chart.name}", as_file(values), _offline_environment())
    if done.returncode:
        raise HelmFailed(f"helm cannot render {chart.name}: {_complaint(done, values, has_secret=has_secret)}")
    if not done.stdout.strip() and not helm_version():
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
    """Describe all that `helm_template` gives Helm, and which Helm it is; None if that does not say."""
    if not (known := helm_version()):
        return None
    return repr((_installed(), known, chart.digest, install, install.flags(), as_file(values)))


def _installed() -> tuple[str, int, int]:
    path = os.path.realpath(program())
    status = os.stat(path)
    return path, status.st_size, status.st_mtime_ns


def helm_version() -> str:
    """Return Helm's version, such as `v4.0.1+g12500dd`; empty if it gives none."""
    # A version manager's shim runs another Helm in another folder.
    return _version(_installed(), os.getcwd())


@lru_cache
def _version(*_: object) -> str:
    done = _run(["version", "--short"], "give its version", b"", _offline_environment())
    found = re.match(rb"v?\d{1,3}\.[!-~]*", done.stdout)
    return found[0].decode() if found else ""


def merges_documents() -> bool:
    """Whether Helm reads every document of a values file, as it does from version 4 on."""
    if known := helm_version():
        return int(known.lstrip("v").partition(".")[0]) >= 4
    raise PlacerError("helm does not give its version, so merge the documents of each values file into one")


def _offline_environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("HELM_", "KUBE"))}
    return {**kept, "KUBECONFIG": os.devnull, "HELM_NO_PLUGINS": "1"}


def helm_pull(arguments: Sequence[str], name: str) -> None:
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
        return f"{failure}, and its message may quote a secret in its values; run `helm template` by hand to see it"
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


class RenderedId(Struct, frozen=True):
    """Which object of a render this is."""

    template: str
    kind: str
    name: str
    repeat: int = 0
    """How many before it in the template have the same kind and name."""

    def __str__(self) -> str:
        return f"{self.kind} {self.name}".strip()


RenderedObjects = dict[RenderedId, dict[str, Any]]
PostRenderer = Callable[[RenderedObjects], RenderedObjects]


class Renderer(Struct, eq=False):
    """Renders one chart for one install, and never the same values twice."""

    chart: Chart
    install: Install
    _outputs: dict[tuple[str, bool], bytes] = {}
    _cached: dict[str, bytes] = {}
    _read: dict[str, Any] = {}

    def fork(self) -> Renderer:
        """Return one that starts with all that Helm has printed for this one, and that shares no data with it."""
        return Renderer(self.chart, self.install, dict(self._outputs), dict(self._cached))

    def prepare(self, layers: ValueLayers, *, may_cache: bool) -> None:
        """Run Helm now, if it has to be run."""
        if may_cache:
            self._cached_output(layers)
        else:
            self._output(layers, validate=False)

    def render(self, layers: ValueLayers, *, validate: bool = False, afresh: bool = False) -> RenderedObjects:
        """Return the objects. Those that two renders print alike are the very same in both."""
        return self._objects(self._template(layers, validate) if afresh else self._output(layers, validate))

    def render_cached(self, layers: ValueLayers) -> RenderedObjects:
        """Return the objects less the data of Secrets, from the disk if an earlier run has left them there."""
        return self._objects(self._cached_output(layers))

    def _cached_output(self, layers: ValueLayers) -> bytes:
        self.chart.require_dependencies()
        return self.kept(layers, "", lambda: self._without_secrets(self._output(layers, validate=False)))

    def kept(self, layers: ValueLayers, question: str, answer: Callable[[], bytes], *, may_cache: bool = True) -> bytes:
        """Return an answer about a render. It is worked out once, and if that is allowed, left on the disk."""
        request = repr((question, layers.own if layers.is_defaults else None, layers.given))
        if request not in self._cached:
            key = fingerprint(*self._given(layers), self.install) if may_cache else None
            if (found := cache.read(_CACHE, key + question) if key else None) is None:
                found = answer()
                if key:
                    cache.write(_CACHE, key + question, found)
            self._cached[request] = found
        return self._cached[request]

    def _given(self, layers: ValueLayers) -> tuple[Chart, Values]:
        """Return the chart and the values that Helm gets once the layers are in their files."""
        if layers.is_defaults:
            return self.chart.with_values_file(as_file(layers.own)), overlaid(layers.below, layers.above)
        return self.chart, layers.given

    def _template(self, layers: ValueLayers, validate: bool) -> bytes:
        chart, values = self._given(layers)
        render = partial(helm_template, validate=validate, has_secret=layers.has_secret)
        output = render(chart, values, self.install)
        if not (self.install.sees_cluster and pod_templates(self.chart, UPGRADE)):
            return output
        try:
            return output + self._new_in(render(chart, values, self.install, "--is-upgrade"), output)
        except HelmFailed:
            # Many charts refuse an upgrade unless `lookup` finds the passwords of the install.
            printed = {key.template for key in self._objects(output)}
            if not (silent := [each for each in pod_templates(chart, UPGRADE) if each.name not in printed]):
                return output
            return output + self._new_in(render(only(chart, silent), values, self.install, "--is-upgrade"), output)

    def _new_in(self, upgrade: bytes, install: bytes) -> bytes:
        """Return the documents of an upgrade that the install lacks, or places otherwise. Names may be random."""
        known = Counter(_outline(name, data) for _, name, data in self._documents(SourceFile("", install)))
        new = []
        for chunk, template, data in self._documents(SourceFile("", upgrade)):
            known[outline := _outline(template, data)] -= 1
            if data and known[outline] < 0:
                new.append(f"\n---\n# Source: {template}\n{chunk.text}")
        return encode("".join(new))

    def behind_lookup(self, layers: ValueLayers, rendered: RenderedObjects, *, may_cache: bool) -> list[str]:
        """Return the templates of pods that printed nothing, and got as far as calling `lookup`."""
        if not (self.install.sees_cluster and pod_templates(self.chart, LOOKUP)):
            return []
        (chart, values), printed = self._given(layers), {key.template for key in rendered}

        def calls_it(templates: list[Template]) -> bool:
            try:
                helm_template(only(chart, templates, fails_at_lookup=True), values, self.install)
            except HelmFailed:
                return True
            return False

        silent = [each for each in pod_templates(chart, LOOKUP) if each.name not in printed]

        def answer() -> bytes:
            return encode("\n".join(each.name for each in silent if calls_it([each]))) if calls_it(silent) else b""

        if not silent:
            return []
        return decode(self.kept(layers, "lookup", answer, may_cache=may_cache)).splitlines()

    def _output(self, layers: ValueLayers, validate: bool) -> bytes:
        request = repr((layers.own if layers.is_defaults else None, layers.given)), validate
        if request not in self._outputs:
            self._outputs[request] = self._template(layers, validate)
        return self._outputs[request]

    def _documents(self, output: SourceFile, having: str = "") -> Iterator[tuple[Chunk, str, Any]]:
        """Yield each document that has some text, with its template and its data."""
        template = ""
        for chunk in output.chunks():
            if comment := HELM_3_TEMPLATE.match(chunk.text):
                template = comment[1].strip()
            if having not in chunk.text:
                continue
            if chunk.text not in self._read:
                self._read[chunk.text] = _manifest(chunk.text, template)
            yield chunk, template, self._read[chunk.text]

    def _objects(self, output: bytes) -> RenderedObjects:
        result: RenderedObjects = {}
        for _, template, data in self._documents(SourceFile(self.chart.name, output)):
            for found in objects(data):
                key = RenderedId(template, found.identity.kind, found.identity.name)
                while key in result:
                    key = replace(key, repeat=key.repeat + 1)
                result[key] = found.data
        return result

    def _without_secrets(self, output: bytes) -> bytes:
        source, splices = SourceFile(self.chart.name, output), []
        for chunk, template, data in self._documents(source, having="Secret"):
            if chunk.span and (kept := _less_secret_data(data)) != data:
                text = encode(f"\n# Source: {template}\n") + as_file(kept) + b"\n"
                splices.append(Splice(*chunk.span, text))
        return source.edited(splices)


def _outline(template: str, data: Any) -> str:
    """Describe a document by its template, its kind and its placement."""
    placement = [(route, value) for route, value in leaves(data) if not set(FIELDS).isdisjoint(route)]
    return repr((template, as_map(data).get("kind"), placement))


def _manifest(text: str, template: str) -> Any:
    """Read one document of Helm's output, as the API server will store it."""
    subject = f"what {template} renders" if template else "what helm prints"
    try:
        # Definitions are most of many charts' output, and hold no pods.
        data = None if _DEFINITION.search(text) else read(text, Location()).data
    except PlacerError as error:
        raise HelmFailed(f"{subject} cannot be read: {error.message}") from None
    if data not in (None, {}) and not (isinstance(data, dict) and data.get("kind")):
        raise HelmFailed(f"{subject} is not a manifest; run `helm template` by hand to see it")
    _fill_null_labels(data)
    return data


def _fill_null_labels(value: Any, key: str = "") -> None:
    """Helm passes on a null that removes no default, and in a map of labels that is stored as empty text."""
    if isinstance(value, list):
        for each in value:
            _fill_null_labels(each)
    elif isinstance(value, dict):
        for name, each in value.items():
            if each is None and key in _LABEL_MAPS:
                value[name] = ""
            elif isinstance(each, dict | list):
                _fill_null_labels(each, name)


def _less_secret_data(value: Any, *, is_secret: bool = False) -> Any:
    """Return data without what any Secret in it holds, even one inside a List or another object."""
    if isinstance(value, list):
        return [_less_secret_data(each, is_secret=is_secret) for each in value]
    if not isinstance(value, dict):
        return value
    if is_secret or value.get("kind") == "Secret":
        return {key: each for key, each in value.items() if key not in ("data", "stringData")}
    holds_secrets = value.get("kind") == "SecretList"
    return {key: _less_secret_data(each, is_secret=holds_secrets and key == "items") for key, each in value.items()}


def aligned(rendered: RenderedObjects, first: RenderedObjects) -> RenderedObjects:
    """Give objects the keys that they have in an earlier render, though their names may be random."""
    unpaired = [key for key in first if key not in rendered]
    if not unpaired:
        return rendered
    result = {}
    for key, obj in rendered.items():
        alike = (each for each in unpaired if (each.template, each.kind) == (key.template, key.kind))
        if key not in first and (earlier := next(alike, None)):
            unpaired.remove(earlier)
            key = earlier
        result[key] = obj
    return result
