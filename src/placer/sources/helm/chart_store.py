"""Where charts come from: the repository, the folders of `--charts`, and the cache that `--fetch` fills."""

from __future__ import annotations

import glob
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from placer.core.errors import PlacerError
from placer.core.locations import Location
from placer.core.words import cause
from placer.disk import cache
from placer.inventory.folders import walk
from placer.sources.helm.chart import Chart, is_chart_folder, name_and_version, open_chart
from placer.sources.helm.renderer import helm_pull

_NAME = re.compile(r"\w[\w./-]*")
_LOGIN = re.compile(r"(?:^|(?<=://))[^/@:]*:(?!//|\d+/).*@|(?<=://)[^/]*@")
"""A user, or a user and a password, which may hold a slash."""
_VERSION = re.compile(
    r"v?(\d{1,18}|[xX*])(?:\.(\d{1,18}|[xX*]))?(?:\.(\d{1,18}|[xX*]))?(?:-([\w.-]+))?(?:[+_][\w.-]+)?"
)
_TERM = re.compile(r"(!=|>=|=>|<=|=<|~>|[=><~^]?)\s*([^\s,<>=!~^]+)")
_SPAN = re.compile(r"(?<!\S)(\S+)\s+-\s+(\S+)")


class ChartRef(Struct, frozen=True, kw_only=True):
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
        self._open: dict[str, Chart] = {}

    @cached_property
    def _stored(self) -> list[tuple[str, StoredChart]]:
        paths = (path for folder in self._folders for path in _chart_paths(folder))
        named = ((path, name_and_version(path)) for path in paths)
        return [(found[0], StoredChart(path, found[1], ChartOrigin.FOLDER)) for path, found in named if found]

    def find(self, wanted: ChartRef) -> StoredChart | None:
        """Return the chart that is asked for, or failing that the newest of its name in the folders."""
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

    def open(self, wanted: ChartRef, held: StoredChart) -> Chart:
        """Read a chart that was found."""
        if held.path not in self._open:
            self._open[held.path] = open_chart(held.path, within=wanted.root if wanted.path else None)
        return self._open[held.path]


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


# Chart versions, and the ranges that releases ask for, as Helm reads them.


class Version(NamedTuple):
    """A version that sorts as semantic versioning says."""

    numbers: tuple[int, ...]
    """Fewer than three in a range such as `1.2.x`."""
    is_final: bool
    suffix: tuple[tuple[int, int, str], ...]


def parse_version(text: str) -> Version | None:
    """Read a version, which may leave its last parts open."""
    found = _VERSION.fullmatch(text.strip())
    if found is None:
        return None
    numbers = []
    for part in found.groups()[:3]:
        if not (part and part.isdigit()):
            break
        numbers.append(int(part))
    words = found[4].split(".") if found[4] else []
    suffix = tuple((0, int(word), "") if re.fullmatch(r"[0-9]{1,18}", word) else (1, 0, word) for word in words)
    return Version(tuple(numbers), not suffix, suffix)


def is_exact_version(wanted: str) -> bool:
    """Whether text names one version, and is no range."""
    version = parse_version(wanted)
    return version is not None and len(version.numbers) == 3


def satisfies(text: str, wanted: str) -> bool:
    """Whether a version is one that a release asks for. Asking for nothing takes any final one."""
    version = parse_version(text)
    if text == wanted or version is None:
        return text == wanted
    version, wanted = _filled(version), " ".join(wanted.split())
    for alternative in (wanted or "*").split("||"):
        terms = [
            (operator, parse_version(bound)) for operator, bound in _TERM.findall(_SPAN.sub(r">=\1 <=\2", alternative))
        ]
        # A range takes pre-releases only if it names one.
        is_eligible = version.is_final or any(bound and not bound.is_final for _, bound in terms)
        if terms and is_eligible and all(bound and _holds(version, operator, bound) for operator, bound in terms):
            return True
    return False


def _filled(version: Version) -> Version:
    return version._replace(numbers=(*version.numbers, 0, 0, 0)[:3])


def _holds(version: Version, operator: str, bound: Version) -> bool:
    given, lowest = len(bound.numbers), _filled(bound)

    def shares(count: int) -> bool:
        return version.numbers[:count] == bound.numbers[:count]

    is_within = version == lowest if given == 3 else shares(given)
    if operator in ("~", "~>"):
        return version >= lowest and shares(min(given, 2))
    if operator == "^":
        first_non_zero = next((index for index, number in enumerate(bound.numbers) if number), given - 1)
        return version >= lowest and shares(first_non_zero + 1)
    if operator in (">", "<=", "=<"):
        return (version > lowest and not is_within) == (operator == ">")
    if operator in ("<", ">=", "=>"):
        return (version < lowest) == (operator == "<")
    return is_within != (operator == "!=")
