"""The form of the tables that hold each program's wording, and the parts that their patterns share.

Every repeat in a pattern is bounded, which keeps the search linear in the length of the input. Case is ignored.
The groups that mean something are `key`, `value` and `effect` of a taint, `resource`, and `pool`.
"""

from __future__ import annotations

from msgspec import Struct

from placer.scheduler.reasons import Cause


class Phrase(Struct, frozen=True, kw_only=True):
    """One wording. Without `text`, the words themselves are shown; for the other fields, see `Obstacle`."""

    cause: Cause
    pattern: str
    text: str = ""
    remedy: str = ""
    in_own_pool: bool = False
    is_before_nodes: bool = False
    restates: tuple[Cause, ...] = ()


def phrase(
    cause: Cause,
    pattern: str,
    text: str = "",
    remedy: str = "",
    *,
    in_own_pool: bool = False,
    is_before_nodes: bool = False,
    restates: tuple[Cause, ...] = (),
) -> Phrase:
    """Return a row of a table."""
    return Phrase(
        cause=cause,
        pattern=pattern,
        text=text,
        remedy=remedy,
        in_own_pool=in_own_pool,
        is_before_nodes=is_before_nodes,
        restates=restates,
    )


NAME = r"[a-z0-9](?:[\w.-]{0,251}[a-z0-9])?"
KEY = r"[a-z0-9](?:[\w./-]{0,315}[a-z0-9])?"
VALUE = r"(?:[\w.-]{0,62}[a-z0-9])?"
EFFECT = r"(?P<effect>NoSchedule|NoExecute|PreferNoSchedule)"
QUOTED = rf"[\"']?{NAME}[\"']?"
DEVICE = rf"[a-z0-9-]{{1,63}}(?:\.[a-z0-9-]{{1,63}}){{1,8}}/{NAME}"
RESOURCE = rf"(?P<resource>{DEVICE}|cpus?\b|memory|ephemeral[ -]storage|hugepages-\w{{1,9}})"
REST = r"(?:[^.;\"]|\.(?=[\w/])){0,200}"
"""The rest of a sentence."""
NOT = r"(?:did|do|does) ?n[o']?t"
