"""Read a chart, a folder or an archive, for what Helm does not print: its subcharts' defaults."""

from __future__ import annotations

import hashlib
import io
import json
import os
import re
import tarfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, NamedTuple

from placer.core.errors import PlacerError
from placer.core.locations import Location, Route
from placer.core.words import cause
from placer.disk import is_inside, read_file
from placer.kube.paths import as_list, as_map, as_text, get
from placer.sources.helm.values import Values, overlaid, read_values
from placer.sources.helm.versions import satisfies
from placer.yamltext.read import documents
from placer.yamltext.source_file import SourceFile

MOST_BYTES = 100 << 20
"""Helm's own limit on a chart once it is unpacked."""
_MOST_REPEATS = 2000
"""Links can lead to a few folders by countless ways without any loop."""
_VALUE_IN_TEMPLATE = re.compile(rb"\.Values((?:\.\w+)+)")
_REMOTE_REFERENCE = re.compile(
    rb'"\$(?:ref|dynamicRef|recursiveRef)"\s*:\s*"(?!#)|"\$schema"\s*:\s*"(?!https?://json-schema\.org/(?:draft|schema))'
)


class Dependency(NamedTuple):
    """An entry of a chart's `dependencies`."""

    name: str
    version: str
    repository: str
    is_optional: bool = False
    """Whether values can turn it off."""

    @classmethod
    def of(cls, entry: Any) -> Dependency:
        """Read an entry."""
        name, version, repository = (as_text(get(entry, (key,))) for key in ("name", "version", "repository"))
        return cls(name, version, repository, bool(get(entry, ("condition",)) or get(entry, ("tags",))))

    def stand_in(self) -> Chart:
        """Return a chart in its place that fails unless it is turned off."""
        bound = re.search(r"\d[\w.+*-]*", self.version)
        version = re.sub(r"(?<=\.)[xX*]", "0", bound[0]) if bound else "0.0.0"
        metadata = json.dumps({"apiVersion": "v2", "name": self.name, "version": version})
        return Chart(self.name, {"Chart.yaml": metadata.encode(), "templates/needed.yaml": b'{{ fail "it is on" }}'})

    def is_pinned_by(self, locked: Dependency) -> bool:
        """Whether an entry of the lock is for this one, and is not out of date."""
        return (locked.name, locked.repository) == (self.name, self.repository) and satisfies(
            locked.version, self.version
        )


class Chart:
    """The files of a chart, by their paths from its top."""

    def __init__(
        self, path: str, files: Mapping[str, bytes], *, is_changed: bool = False, archive: bytes = b""
    ) -> None:
        if "Chart.yaml" not in files:
            raise PlacerError("is not a chart, as it has no Chart.yaml; name a chart's folder or .tgz", Location(path))
        self.path = path
        self.files = files
        self.archive = archive
        self.is_changed = is_changed
        """Whether its files differ from those at its path."""
        self._metadata = self._spelled("Chart.yaml")
        self.name = as_text(self._metadata.get("name"))
        self.version = as_text(self._metadata.get("version"))

    def with_values_file(self, content: bytes) -> Chart:
        """Return the chart as it would be with another values.yaml."""
        return Chart(self.path, {**self.files, "values.yaml": content}, is_changed=True)

    def with_templates(self, content: Callable[[Chart, str], bytes]) -> Chart:
        """Return the chart with other text in each template, and in those of its subcharts."""
        own = (name for name in self.files if not name.startswith("charts/"))
        files = {name: content(self, name) if name.startswith("templates/") else self.files[name] for name in own}
        for number, chart in enumerate(self._vendored):
            files |= {f"charts/{number}/{name}": each for name, each in chart.with_templates(content).files.items()}
        return Chart(self.path, files, is_changed=True)

    def _spelled(self, name: str) -> dict[str, Any]:
        """Read a file with its numbers as text, so that version 1.10 is not 1.1."""
        source = SourceFile(f"{self.path}/{name}", self.files.get(name, b""))
        return next((as_map(each.data) for each in documents(source, spelled=True)), {})

    @cached_property
    def digest(self) -> str:
        """A hash of everything in it."""
        total = hashlib.sha256()
        for name, content in sorted(self.files.items()):
            total.update(b"%b\0%d\0%b" % (os.fsencode(name), len(content), content))
        return total.hexdigest()

    @cached_property
    def _dependencies(self) -> list[dict[str, Any]]:
        listed = self._metadata.get("dependencies") or self._spelled("requirements.yaml").get("dependencies")
        return [as_map(each) for each in as_list(listed)]

    @cached_property
    def _vendored(self) -> list[Chart]:
        found = []
        for entry in sorted({name.split("/")[1] for name in self.files if name.startswith("charts/")}):
            prefix = f"charts/{entry}"
            if entry.startswith(("_", ".")):
                continue
            if entry.endswith(".tgz") and prefix in self.files:
                found.append(_unpack(f"{self.path}/{prefix}", self.files[prefix]))
            elif f"{prefix}/Chart.yaml" in self.files:
                inside = (name for name in self.files if name.startswith(prefix + "/"))
                files = {name.removeprefix(prefix + "/"): self.files[name] for name in inside}
                found.append(Chart(f"{self.path}/{prefix}", files))
        return found

    def subcharts(self) -> Iterator[tuple[str, Chart]]:
        """Yield each subchart with the key that holds its values. One with two aliases comes twice."""
        for chart in self._vendored:
            aliases = [as_text(each.get("alias")) for each in self._dependencies if each.get("name") == chart.name]
            for alias in aliases or [""]:
                yield alias or chart.name, chart

    @cached_property
    def lacking(self) -> list[Dependency]:
        """The dependencies that it lists and does not hold, each at the version of its lock if it has one."""
        held = {chart.name for chart in self._vendored}
        lock = self._spelled("Chart.lock") or self._spelled("requirements.lock")
        locked = [Dependency.of(each) for each in as_list(lock.get("dependencies"))]
        listed = (each for each in map(Dependency.of, self._dependencies) if each.name not in held)
        pinned = (
            each._replace(version=next((own for own in locked if each.is_pinned_by(own)), each).version)
            for each in listed
        )
        return list(dict.fromkeys(pinned))

    def with_subcharts(self, charts: Sequence[Chart]) -> Chart:
        """Return the chart as `helm dependency build` would leave it."""
        files = dict(self.files)
        for number, chart in enumerate(charts):
            if chart.archive:
                files[f"charts/placer-{number}.tgz"] = chart.archive
            else:
                files |= {f"charts/placer-{number}/{name}": each for name, each in chart.files.items()}
        return Chart(self.path, files, is_changed=True)

    def require_dependencies(self) -> None:
        """Refuse a chart that lists a dependency which it does not hold."""
        if missing := sorted({each.name for each in self.lacking}):
            raise PlacerError(
                f"the chart depends on {', '.join(missing)}, which its charts/ folder lacks; "
                f"run `helm dependency build {self.path}`",
                Location(self.path),
            )

    @cached_property
    def defaults(self) -> Values:
        """Its values.yaml, over those of its subcharts."""
        inherited: Values = {}
        for key, chart in self.subcharts():
            if as_text(chart._metadata.get("type")) == "library":
                # A library renders nothing itself: its templates read the values of the chart that calls them.
                inherited = overlaid(_outline(chart.defaults), inherited)
            else:
                inherited[key] = chart.defaults
        own = read_values(SourceFile(f"{self.path}/values.yaml", self.files.get("values.yaml", b"")))
        return overlaid(inherited, own)

    def scopes(self, route: Route = ()) -> Iterator[tuple[Route, Chart]]:
        """Yield this chart and every subchart below it, each with the route to its values."""
        yield route, self
        for key, chart in self.subcharts():
            yield from chart.scopes((*route, key))

    @cached_property
    def mentioned(self) -> list[Route]:
        """The values that its templates name outright, which values.yaml need not list."""
        routes: set[Route] = set()
        for scope, chart in self.scopes():
            for name, content in chart.files.items():
                if name.startswith("templates/"):
                    routes.update(values_named(content, scope))
        return sorted(routes)

    @cached_property
    def can_validate(self) -> bool:
        """Whether it has a schema for its values, and Helm can check them without the network."""
        schemas = [schema for _, chart in self.scopes() if (schema := chart.files.get("values.schema.json"))]
        return bool(schemas) and not any(_REMOTE_REFERENCE.search(schema) for schema in schemas)


def values_named(text: bytes, scope: Route) -> set[Route]:
    """Return the values that some of a template names, in the chart whose own values are at `scope`."""
    routes = (tuple(path.decode().split(".")[1:]) for path in set(_VALUE_IN_TEMPLATE.findall(text)))
    return {keys if keys[0] == "global" else scope + keys for keys in routes}


def _outline(values: Values) -> Values:
    """Return the keys of some values, with nothing set under them."""
    return {
        key: _outline(value) if isinstance(value, dict) else []
        for key, value in values.items()
        if isinstance(value, dict | list)
    }


def open_chart(path: str, *, within: str | None = None) -> Chart:
    """Read a chart's folder or archive. With `within`, no link in it may lead out of that folder."""
    try:
        if os.path.isdir(path):
            return Chart(path, _read_folder(path, within) if is_chart_folder(path) else {})
        with open(path, "rb") as stream:
            return _unpack(path, stream.read(MOST_BYTES))
    except OSError as error:
        advice = "name a chart's folder or .tgz, which `helm pull` can fetch"
        raise PlacerError(f"cannot be read: {cause(error)}; {advice}", Location(error.filename or path)) from None


def name_and_version(path: str) -> tuple[str, str] | None:
    """Say which chart a folder or an archive is, reading no more than that takes; None if it is none."""
    try:
        is_folder = os.path.isdir(path)
        with open(os.path.join(path, "Chart.yaml") if is_folder else path, "rb") as stream:
            content = stream.read(MOST_BYTES)
        chart = Chart(path, {"Chart.yaml": content}) if is_folder else _unpack(path, content, is_glance=True)
    except (OSError, PlacerError):
        return None
    return chart.name, chart.version


def is_chart_folder(path: str) -> bool:
    """Whether a folder is the top of a chart."""
    return os.path.isfile(os.path.join(path, "Chart.yaml"))


def chart_of_defaults(path: str) -> str | None:
    """Return the folder of the chart whose own values.yaml a file is, if it is one."""
    folder, name = os.path.split(path)
    return (folder or os.curdir) if name == "values.yaml" and is_chart_folder(folder) else None


def with_dependencies(paths: Sequence[str], top: str) -> list[str]:
    """Return some paths, and the charts in the repository that those among them depend on."""
    found = list(map(os.path.realpath, paths))
    for path in found:
        with suppress(PlacerError):  # It is no chart, or rendering reports it.
            for each in as_list(read_values(read_file(os.path.join(path, "Chart.yaml"))).get("dependencies")):
                url = as_text(get(each, ("repository",)))
                if url.startswith("file://") and url.isprintable():
                    other = os.path.realpath(os.path.join(path, url.removeprefix("file://")))
                    found += [other] if other not in found and is_inside(other, top) else []
    return found


def _too_large(path: str) -> PlacerError:
    return PlacerError(f"the chart holds more than Helm's limit of {MOST_BYTES >> 20} MiB", Location(path))


def _ignored(top: str) -> Callable[[str], bool]:
    """Return a test for the paths that a chart's .helmignore surely keeps Helm from reading."""
    patterns = []
    if os.path.isfile(listing := os.path.join(top, ".helmignore")):
        with open(listing, encoding="utf-8", errors="replace") as stream:
            patterns = [line for line in map(str.strip, stream) if line and not line.startswith("#")]
    if any(pattern.startswith("!") for pattern in patterns):
        patterns = []
    names = [".git", *(pattern for pattern in patterns if "/" not in pattern.rstrip("/"))]

    def is_ignored(path: str) -> bool:
        name = os.path.basename(path)
        return any(fnmatchcase(name, each) or (os.path.isdir(path) and fnmatchcase(name + "/", each)) for each in names)

    return is_ignored


def _read_folder(top: str, within: str | None) -> dict[str, bytes]:
    files, room = {}, MOST_BYTES
    for path in filter(os.path.isfile, _paths_in(top, within)):
        if (room := room - os.path.getsize(path)) < 0:
            raise _too_large(top)
        with open(path, "rb") as stream:
            files[os.path.relpath(path, top).replace(os.sep, "/")] = stream.read()
    return files


def _paths_in(top: str, within: str | None) -> Iterator[str]:
    """Yield what Helm would load from a chart's folder. It follows links, so they must lead to an end."""
    is_ignored = _ignored(top)
    trails = {top: [os.path.realpath(top)]}
    visited: set[str] = set()
    repeats = 0
    for folder, folders, names in os.walk(top, followlinks=True):
        trail = trails.pop(folder)  # The real path of each folder on the way here.
        repeats += 1 + len(names) if trail[-1] in visited else 0
        if repeats > _MOST_REPEATS:
            message = f"its links repeat more than {_MOST_REPEATS:,} files and folders; remove some"
            raise PlacerError(message, Location(top))
        visited.add(trail[-1])
        folders[:] = [name for name in folders if not is_ignored(os.path.join(folder, name))]
        for name in (*folders, *names):
            path, real = os.path.join(folder, name), os.path.join(trail[-1], name)
            if is_ignored(path):
                continue
            if os.path.islink(real):
                real = os.path.realpath(real)
                if within and not is_inside(real, within):
                    raise PlacerError("is a link out of the repository, which placer does not follow", Location(path))
                if any(os.path.join(each, "").startswith(os.path.join(real, "")) for each in trail):
                    raise PlacerError("is a link to a folder that holds it; remove it", Location(path))
            trails[path] = [*trail, real]
            yield path


def _unpack(path: str, archive: bytes, *, is_glance: bool = False) -> Chart:
    files, room = {}, MOST_BYTES
    try:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:gz") as members:
            for member in members:
                if (room := room - member.size - tarfile.BLOCKSIZE) < 0:
                    raise _too_large(path)
                if member.isfile() and (stream := members.extractfile(member)):
                    files[member.name.removeprefix("./").partition("/")[2]] = stream.read()
                if is_glance and "Chart.yaml" in files:
                    break
    except (tarfile.TarError, EOFError, zlib.error, OSError):
        advice = "name a chart's folder or a whole .tgz, as `helm pull` saves it"
        raise PlacerError(f"is not a chart archive; {advice}", Location(path)) from None
    return Chart(path, files, archive=archive)
