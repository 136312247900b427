"""Find profiles, follow `extends`, and check the result as a whole."""

from __future__ import annotations

import os
from collections.abc import Sequence

from placer import disk
from placer.core.errors import FieldError, PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location
from placer.core.words import nearest, suggest
from placer.kube import labels as label_rules
from placer.kube.objects import identify
from placer.kube.taints import parse_taint
from placer.profile import model
from placer.profile.fields import ProfileField
from placer.profile.model import Pool, Profile, Rule, check_selectable
from placer.yamltext.read import documents
from placer.yamltext.source_file import SourceFile
from placer.yamltext.tree import Document

FILE_NAMES = ("placer.yaml", "placer.yml")
CONFIG = ("placer/v1", "Placer")
"""The apiVersion and kind of a kustomize function's configuration, whose `spec` is a profile."""

_DEEPEST_EXTENDS = 32


def bundled() -> dict[str, str]:
    """Return the path of each bundled profile by its name."""
    package = os.path.dirname(os.path.abspath(__file__))
    folder = os.path.join(package, "profiles")
    if not os.path.isdir(folder):
        # An editable install has them at the top of the checkout.
        folder = os.path.join(os.path.dirname(os.path.dirname(package)), "profiles")
    names = sorted(name for name in os.listdir(folder) if name.endswith(".yaml"))
    return {name.removesuffix(".yaml"): os.path.join(folder, name) for name in names}


def bundled_source(name: str, where: Location | None = None) -> SourceFile:
    """Return the text of a bundled profile."""
    known = bundled()
    if name.lower() not in known:
        advice = f"{suggest(name, known)} (for a file, write ./{name})"
        raise PlacerError(f"there is no bundled profile {name!r}; {advice}", where)
    return SourceFile(name.lower(), disk.read_file(known[name.lower()]).raw)


def is_file(reference: str) -> bool:
    """Whether a profile is named by its path, and not as a bundled one."""
    return any(mark in reference for mark in ("/", ".", os.sep))


def discover() -> str | None:
    """Return the nearest placer.yaml up to the repository's root; outside one, look only here."""
    folders = list(disk.folders_up(os.curdir))
    for folder in folders if disk.is_repository(folders[-1]) else folders[:1]:
        for name in FILE_NAMES:
            if os.path.lexists(path := os.path.join(folder, name)):
                return os.path.relpath(path)
    return None


def load(references: Sequence[str]) -> Profile:
    """Load files and bundled names, later ones over earlier ones."""
    profile, loader = Profile(), _Loader()
    for reference in references:
        profile.overlay(loader.named(reference, "", None))
    return _checked(profile)


def load_embedded(field: ProfileField) -> Profile:
    """Load a profile that is part of another document. `extends` starts from the working folder."""
    return _checked(_Loader().section(field, ""))


def load_source(source: SourceFile) -> Profile:
    """Load a profile from text."""
    return _checked(_Loader().source(source, os.path.dirname(source.name)))


def from_flags(taints: Sequence[str], labels: Sequence[str]) -> Profile:
    """Make the profile of one pool that `--taint` and `--label` describe."""
    selector: dict[str, str] = {}
    for text in (part for each in labels for part in each.split(",")):
        key, equals, value = (part.strip() for part in text.partition("="))
        problem = label_rules.key_problem(key) or label_rules.value_problem(value)
        if not equals:
            problem = "write it as key=value"
        elif selector.setdefault(key, value) != value:
            problem = f"{key} is already {selector[key]}; a node has one value for a label"
        if problem:
            raise PlacerError(f"--label {text}: {problem}")
    parsed = []
    for text in (part for each in taints for part in each.split(",")):
        try:
            parsed.append(parse_taint(text))
        except FieldError as error:
            raise PlacerError(f"--taint {text}: {error.message}") from None
    profile = Profile()
    profile.pools = {"pool": Pool(name="pool", labels=selector, taints=tuple(dict.fromkeys(parsed)))}
    return profile


class _Loader:
    def __init__(self) -> None:
        self._open: list[str] = []
        self._loaded: dict[str, Profile] = {}

    def named(self, reference: str, folder: str, where: Location | None) -> Profile:
        if is_file(reference):
            path = os.path.normpath(os.path.join(folder, os.path.expanduser(reference)))
            if not os.path.exists(path):
                raise PlacerError(f"the profile {path} does not exist; check the path", where)
            key = os.path.realpath(path)
        else:
            key = reference
        if key in self._open or len(self._open) > _DEEPEST_EXTENDS:
            raise PlacerError(f"{reference} extends itself; remove one `extends`", where)
        if key not in self._loaded:
            source = disk.read_file(path) if is_file(reference) else bundled_source(reference, where)
            self._open.append(key)
            profile = self._loaded[key] = self.source(source, os.path.dirname(source.name))
            self._open.pop()
            if is_file(reference):
                profile.files.append(path)
                profile.path = path
        return self._loaded[key]

    def source(self, source: SourceFile, folder: str) -> Profile:
        found = list(documents(source, spelled=True))
        if not found:
            raise PlacerError("this profile is empty; add `pools:`", Location(source.name, 1))
        first = found[0]
        if _is_foreign(first):
            from placer.importers import as_profile

            return as_profile(found)
        if len(found) > 1:
            raise PlacerError("a profile is one document; remove the `---` above", found[1].locate(()))
        for key, earlier, later in first.duplicates:
            message = f"{key!r} is given twice, first on line {first.line_at(earlier)}; merge the two"
            raise PlacerError(message, first.at(later))
        root = ProfileField(first.data, first.locate)
        return self.section(root["spec"] if is_config(first.data) else root, folder)

    def section(self, field: ProfileField, folder: str) -> Profile:
        from placer.profile.reader import read_profile

        own, profile = read_profile(field), Profile()
        for item in field["extends"].items():
            profile.overlay(self.named(item.word(), folder, item.where))
        profile.files = list(dict.fromkeys(profile.files))
        profile.overlay(own)
        return profile


def is_config(data: object) -> bool:
    """Whether data is the configuration of placer as a kustomize function."""
    return isinstance(data, dict) and (identify(data).api_version, identify(data).kind) == CONFIG


def _is_foreign(document: Document) -> bool:
    data = document.data
    if isinstance(data, list):
        return True
    return isinstance(data, dict) and not is_config(data) and bool({"apiVersion", "kind", "nodegroup"} & data.keys())


def warnings(profile: Profile) -> list[Finding]:
    """Return what to say of a profile that opens, but seems not to mean what it says."""
    sized = [pool for pool in profile.pools.values() if pool.supply.instance_types and pool.supply.capacities]
    if not sized:
        return []
    from placer.profile.sizes import mismatch

    return list(filter(None, map(mismatch, sized)))


def _checked(profile: Profile) -> Profile:
    """Finish a profile once all its files are in: give every pool what they share, and check the rules."""
    if profile.all_pools.labels or profile.all_pools.taints:
        add = profile.all_pools.added_to
        profile.pools = {name: add(pool) for name, pool in profile.pools.items()}
        profile.other_namespaces = {key: add(pool) for key, pool in profile.other_namespaces.items()}
    for rule in profile.rules:
        _check_kinds(rule, profile)
        only_daemons = rule.match is not None and all(
            any(each.key == "kind" and all(v.lower().endswith("daemonset") for v in each.values) for each in group)
            for group in rule.match.alternatives
        )
        mode = rule.mode or (model.TOLERATE if only_daemons else model.REQUIRE)
        check_selectable(_in_use(rule.pools, profile, rule.where), mode, rule.where)
    for entry in profile.values:
        check_selectable(_in_use(entry.pools, profile, entry.where), entry.mode, entry.where)
    return profile


def _in_use(names: tuple[str, ...], profile: Profile, where: Location) -> tuple[Pool, ...]:
    pools = profile.named(names, where)
    for pool in pools:
        pool.require_in_use(where)
    if names and profile.pools and not pools:
        raise PlacerError('every pool is retired, so "*" names none; add a pool, or remove this rule', where)
    return pools


def _check_kinds(rule: Rule, profile: Profile) -> None:
    """Refuse a likely typo. Any other kind may own pods at admission, so it passes."""
    known = {kind.lower(): kind for _, kind in profile.kinds}
    for match in filter(None, (rule.match, rule.exclude)):
        for kind in (value for each in match.conditions("kind") for value in each.values):
            is_plain = kind.isalnum() and kind.lower() not in known
            if is_plain and (close := nearest(kind, known.values(), 0.85)):
                advice = f"did you mean {close!r}? (if not, write it with its group)"
                raise PlacerError(f"unknown kind {kind!r}; {advice}", rule.where)
