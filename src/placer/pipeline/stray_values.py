"""Find values files that still name the pool which is being left, and that no release is known to read."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location
from placer.inventory.inputs import FileRole, Input, read_all
from placer.inventory.objects import Inventory
from placer.kube.objects import identify
from placer.kube.paths import as_list, as_text, get, leaves
from placer.pipeline.driver import Run, Stage
from placer.profile.model import Pool, Profile

_FIELDS = ("nodeselector", "tolerations", "affinity")


class StrayValues(Stage, Struct):
    """Fail `--strict` for each. It goes last."""

    inventory: Inventory
    pool: Pool
    profile: Profile
    run: Run

    def finish(self) -> None:
        known = {*self.inventory.used, *map(os.path.realpath, self.profile.files)}
        for given in self.inventory.inputs:
            is_loose = given.use in (FileRole.MANIFEST, FileRole.OTHER) and given not in self.run.manifests
            if is_loose and os.path.realpath(given.source.name) not in known:
                with suppress(PlacerError):  # It need not be YAML.
                    self.run.messages += map(self._finding, list(self._mentions(given))[:1])

    def _finding(self, where: Location) -> Finding:
        problem = f"these values name pool {self.pool.name}, and no release that placer can read uses them"
        return Finding.shortfall(problem, where, fix="list the file under `releases` or `exclude` in the profile")

    def _mentions(self, given: Input) -> Iterator[Location]:
        marks = {**{each.key: each.value for each in self.pool.taints}, **self.pool.labels}
        if not any(key.encode() in given.source.content for key in marks):
            return
        for document in (each for each in read_all(given.source) if isinstance(each.data, dict)):
            for route, value in () if identify(document.data).api_version else leaves(document.data):
                if not any(str(step).lower().endswith(_FIELDS) for step in route):
                    continue
                entry = get(document.data, route[:-1])
                key, values = route[-1], [value]
                if key == "key":
                    key, values = value, [*as_list(entry.get("values")), entry.get("value")]
                if key in marks and (not any(values) or marks[key] in (None, *map(as_text, values))):
                    yield document.locate(route)
