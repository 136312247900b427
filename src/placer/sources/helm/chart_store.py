"""Where charts come from: the repository, the folders of `--charts`, and the cache that `--fetch` fills."""

from __future__ import annotations

import glob
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from enum import Enum
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from placer.core.errors import PlacerError
from placer.core.locations import Location
from placer.core.words import cause
from placer.disk import cache, is_inside
from placer.inventory.folders import walk
from placer.sources.helm.chart import (
    Chart,
    Dependency,
    is_chart_folder,
    name_and_version,
    open_chart,
    with_dependencies,
)
from placer.sources.helm.renderer import helm_pull
from placer.sources.helm.versions import parse_version, satisfies

_NAME = re.compile(r"\w[\w./-]*")
_LOGIN = re.compile(r"(?:^|(?<=://))[^/@:]*:(?!//|\d+/).*@|(?<=://)[^/]*@")
"""A user, or a user and a password, which may hold a slash."""


class ChartRef(Struct, frozen=True, kw_only=True, dict=True):
    """The chart that a release asks for."""

    name: str
    version: str = ""
    """A version, a range, a tag or a digest."""
    url: str = ""
    """The chart repository that it is in; for `oci://`, its address without its name."""
    is_plain_http: bool = False
    path: str = ""
    """Where it is in the release's own repository, if it is there."""
    root: str = ""
    """The top of that repository."""
    is_in_git: bool = False
    revision: str = ""
    """The Git revision that it is taken from."""

    def __str__(self) -> str:
        return f"{self.name} {self.version}".strip()

    @cached_property
    def folders(self) -> list[str]:
        """The real paths of it and of its `file://` dependencies, if it is in the repository."""
        return with_dependencies([self.path], self.root) if self.path else []

    @property
    def has_variable(self) -> bool:
        """Whether its name or version is one that Flux fills in."""
        return "${" in str(self)

    @property
    def pull_url(self) -> str:
        """The URL for `helm pull`, which uses its own logins."""
        return _LOGIN.sub("", self.url).rstrip("/")

    @property
    def public_url(self) -> str:
        """The URL as it may be shown."""
        return public(self.url)


def public(url: str) -> str:
    """Return a URL without its login, query and fragment, any of which may hold a token."""
    return re.split("[?#]", _LOGIN.sub("", url))[0].rstrip("/")


class ChartOrigin(Enum):
    """Where a chart was found."""

    REPOSITORY = "repository"
    FOLDER = "folder"
    CACHE = "cache"


class StoredChart(Struct, frozen=True):
    """A chart that is at hand."""

    path: str
    version: str
    origin: ChartOrigin
    is_asked_for: bool = True
    """False for another version, or one that cannot be told to be the right one."""


class WholeChart(Struct, frozen=True):
    """A chart with those of its dependencies that are at hand."""

    chart: Chart
    dependencies: Sequence[tuple[ChartRef, StoredChart | None]] = ()
    """Those that it does not hold itself, at any depth."""
    needed: Sequence[ChartRef] = ()
    """Those that are not at hand, and that no values turn off. Any other that is not has a stand-in."""


def _cached_path(wanted: ChartRef) -> str:
    name, url = (cache.digest(each)[:24] for each in (str(wanted), wanted.pull_url))
    return os.path.join(cache.folder("charts"), name, f"{url}.tgz")


class ChartStore:
    """Finds charts, and reads each once."""

    def __init__(self, folders: Sequence[str] = ()) -> None:
        for folder in folders:
            if not os.path.exists(folder):
                raise PlacerError("--charts names a folder of charts, and there is none here", Location(folder))
        self._folders = folders
        self._open: dict[str, WholeChart] = {}
        self._found: dict[ChartRef, StoredChart | None] = {}

    @cached_property
    def _stored(self) -> list[tuple[str, StoredChart]]:
        paths = (path for folder in self._folders for path in _chart_paths(folder))
        named = ((path, name_and_version(path)) for path in paths)
        return [(found[0], StoredChart(path, found[1], ChartOrigin.FOLDER)) for path, found in named if found]

    def find(self, wanted: ChartRef) -> StoredChart | None:
        """Return the chart that is asked for, or failing that the newest of its name in the folders."""
        if wanted not in self._found:
            self._found[wanted] = self._search(wanted)
        return self._found[wanted]

    def _search(self, wanted: ChartRef) -> StoredChart | None:
        if wanted.path:
            return StoredChart(wanted.path, (name_and_version(wanted.path) or ("", ""))[1], ChartOrigin.REPOSITORY)
        named = [held for name, held in self._stored if name == wanted.name.rpartition("/")[2]]
        named.sort(key=lambda held: parse_version(held.version) or (), reverse=True)
        if not wanted.is_in_git:
            for held in named:
                if satisfies(held.version, wanted.version):
                    return held
            if cached := _from_cache(wanted):
                return cached
        return replace(named[0], is_asked_for=False) if named else None

    def open(self, wanted: ChartRef, held: StoredChart, above: Sequence[str] = ()) -> WholeChart:
        """Read a chart that was found, and add the dependencies that it lacks. Its own files stay as they are."""
        if held.path in above:
            raise PlacerError("this chart depends on itself; remove that dependency", Location(held.path))
        if held.path not in self._open:
            chart = open_chart(held.path, within=(wanted.path and wanted.root) or None)
            listed: list[tuple[ChartRef, StoredChart | None]] = []
            subcharts, needed = [], list[ChartRef]()
            for dependency in chart.lacking:
                listed.append((each := _reference(dependency, wanted, held), stored := self.find(each)))
                whole = (
                    self.open(each, stored, (*above, held.path))
                    if stored
                    else WholeChart(dependency.stand_in(), (), [each])
                )
                subcharts.append(whole.chart)
                listed += whole.dependencies
                needed += () if dependency.is_optional else whole.needed
            self._open[held.path] = WholeChart(chart.with_subcharts(subcharts) if subcharts else chart, listed, needed)
        return self._open[held.path]


def _reference(dependency: Dependency, parent: ChartRef, held: StoredChart) -> ChartRef:
    name, version, url, _ = dependency
    if url.startswith("file://") and url.isprintable():
        path = os.path.normpath(os.path.join(held.path, url.removeprefix("file://")))
        if is_chart_folder(path) and (not parent.root or is_inside(path, parent.root)):
            return ChartRef(name=name, path=path, root=parent.root)
    # An alias such as `@stable` stands for a URL that only the user's Helm knows.
    return ChartRef(name=name, version=version, url=url if url.startswith(("http", "oci://")) else "")


def _chart_paths(top: str) -> Iterator[str]:
    if os.path.isfile(top):
        yield top
    for folder, folders, names in walk(top):
        if is_chart_folder(folder):
            folders.clear()
            yield folder
            continue
        paths = [os.path.join(folder, name) for name in (*folders, *names)]
        yield from (path for path in paths if os.path.islink(path) and is_chart_folder(path))
        yield from (path for path in paths if path.endswith((".tgz", ".tar.gz")) and os.path.isfile(path))


def _from_cache(wanted: ChartRef) -> StoredChart | None:
    path = _cached_path(wanted)
    if not wanted.url:
        # The source is not in the input, so the name and version must be enough to tell.
        alike = glob.glob(os.path.join(glob.escape(os.path.dirname(path)), "*.tgz"))
        path = alike[0] if len(alike) == 1 else path
    found = name_and_version(path)
    return StoredChart(path, found[1], ChartOrigin.CACHE) if found else None


def can_fetch(wanted: ChartRef) -> bool:
    """Whether `helm pull` can be asked for a chart."""
    is_known = not wanted.has_variable and "${" not in wanted.pull_url
    return is_known and not wanted.is_in_git and wanted.url.startswith(("https://", "http://", "oci://"))


def fetch(wanted: ChartRef) -> None:
    """Put a chart into the cache. A parallel run sees all of it or none."""
    if not _NAME.fullmatch(wanted.name):
        raise PlacerError(f"{wanted.name!r} is not the name of a chart")
    is_digest = wanted.version.startswith("sha256:")
    flags = [f"--version={wanted.version}"] if wanted.version and not is_digest else []
    if wanted.url.startswith("oci://"):
        reference = f"{wanted.public_url}/{wanted.name}" + (f"@{wanted.version}" if is_digest else "")
        flags += ["--plain-http"] if wanted.is_plain_http else []
    else:
        reference = wanted.name
        flags.append(f"--repo={wanted.pull_url}")
    target = _cached_path(wanted)
    try:
        os.makedirs(cache.folder("charts"), mode=0o700, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache.folder("charts")) as folder:
            helm_pull([*flags, f"--destination={folder}", "--", reference], str(wanted))
            saved = [os.path.join(folder, name) for name in os.listdir(folder)]
            if len(saved) != 1 or not name_and_version(saved[0]):
                raise PlacerError(f"what helm fetched for {wanted} is not a chart; check the source's URL")
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.replace(saved[0], target)
    except OSError as error:
        advice = "set PLACER_CACHE_DIR to a folder that can be written"
        raise PlacerError(f"the cache cannot be written: {cause(error)}; {advice}") from None
