"""Find the fewest labels that tell some nodes from all others."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import combinations
from operator import and_

from placer.kube import labels
from placer.kube.nodes import Node

_PER_NODE = re.compile(r"(?:.*/)?(?:hostname|node|node-?name|instance-id)|topology\..*")
_ROLE_WORDS = re.compile("pool|group|role|purpose|dedicated")
_MOST_CANDIDATES = 24
_MOST_LABELS = 3


class Selectors:
    """Knows which nodes have each label. A set of nodes is an integer with one bit for each."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.telling = set(filter(_is_telling, {key for node in nodes for key in node.labels}))
        """The labels that say what a node is for, and not which node it is or where."""
        self._all = (1 << len(nodes)) - 1
        self._holders: dict[tuple[str, str], int] = {}
        for index, node in enumerate(nodes):
            for label in node.labels.items():
                if self._may_select(label[0]):
                    self._holders[label] = self._holders.get(label, 0) | 1 << index

    def _may_select(self, key: str) -> bool:
        return key in self.telling or key in labels.POOL_NAME_KEYS

    def identifying(self, common: Mapping[str, str], size: int) -> tuple[dict[str, str], bool]:
        """Return the fewest labels that select `size` nodes, of those they share, and whether that is exact."""
        holders = {key: self._holders[key, value] for key, value in common.items() if self._may_select(key)}
        for key in labels.POOL_NAME_KEYS:
            if common.get(key) and holders[key].bit_count() == size:
                return {key: common[key]}, True
        keys = sorted(holders, key=lambda key: (key in labels.PLATFORM_KEYS, not _ROLE_WORDS.search(key), key))
        if size == self._all.bit_length():
            # Nodes may join later, so even a lone pool is selected if it has a label of its own.
            return {key: common[key] for key in keys[:1] if key not in labels.PLATFORM_KEYS}, True

        def selected(option: Sequence[str]) -> int:
            return reduce(and_, [holders[key] for key in option], self._all)

        useful = [key for key in keys if holders[key] != self._all]
        fewest = selected(useful)
        options = (each for count in range(_MOST_LABELS + 1) for each in combinations(useful[:_MOST_CANDIDATES], count))
        best = next((option for option in options if selected(option) == fewest), useful)
        return {key: common[key] for key in best}, fewest.bit_count() == size


def _is_telling(key: str) -> bool:
    return key in (labels.OS, labels.ARCH) or (labels.is_distinctive(key) and not _PER_NODE.fullmatch(key))
