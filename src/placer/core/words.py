"""Small pieces of messages."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

# The second mark of `##[error]` or `##vso[task]`, or the first of `::error::` or `::error file=`.
_CI_COMMAND = r"(?<=#)#(?=[A-Za-z]{0,20}\[)|:(?=:[A-Za-z][A-Za-z-]{0,30}(?:::| ))"
_SHORTEST_WORD = 4


def printable(text: str) -> str:
    """Escape line breaks, control codes and CI commands, so that a name cannot forge output."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    return defused(text, "\\x{:02x}")


def defused(text: str, escape: str) -> str:
    """Break up what a CI runner takes for a command, by spelling one of its characters with `escape`."""
    if "##" not in text and "::" not in text:
        return text
    return re.sub(_CI_COMMAND, lambda found: escape.format(ord(found[0])), text)


def count(number: int, noun: str) -> str:
    """Return "1 file" or "2 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def cause(error: OSError) -> str:
    """Return the system's reason without Python's errno and path around it."""
    return (error.strerror or str(error)).lower()


def first_of(names: Sequence[str], most: int) -> str:
    """List some names, and say how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the known word that `word` most likely misspells."""
    from difflib import get_close_matches

    folded = {each.lower(): each for each in known}
    matches = get_close_matches(word.lower()[:200], folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str]) -> str:
    """End an "unknown ..." message with the nearest spelling, or else the choices."""
    choices = list(known)
    if match := nearest(word, choices):
        return f"did you mean {match!r}?"
    return f"use one of: {', '.join(choices)}" if choices else "there are none to choose from"


def _is_one_slip(left: str, right: str) -> bool:
    """Whether one letter was added, dropped, changed or swapped with its neighbour."""
    if abs(len(left) - len(right)) > 1:
        return False
    same = next((i for i, (a, b) in enumerate(zip(left, right, strict=False)) if a != b), min(len(left), len(right)))
    left, right, longest = left[same:], right[same:], max(len(left), len(right))
    if len(left) >= 2 and left[:2] == right[1::-1] and left[2:] == right[2:]:
        return longest >= _SHORTEST_WORD - 1
    return longest >= _SHORTEST_WORD and (left[1:] in (right, right[1:]) or left == right[1:])


def is_typo(written: str, real: str) -> bool:
    """Whether two names differ by case, punctuation or one slip in a word.

    `a100` and `h100`, or `zone-a` and `zone-b`, are different things and not typos.
    """
    if written == real:
        return False
    left, right = (re.findall(r"[a-z]+|[0-9]+", each.lower()) for each in (written, real))
    if "".join(left) == "".join(right):
        return [each for each in left if each.isdigit()] == [each for each in right if each.isdigit()]
    different = [pair for pair in zip(left, right, strict=False) if pair[0] != pair[1]]
    return (
        len(left) == len(right)
        and len(different) == 1
        and "".join(different[0]).isalpha()
        and _is_one_slip(*different[0])
    )


def meant(written: str, real: Iterable[str]) -> str | None:
    """Return the real name that was probably meant, if the written one is not real."""
    names = sorted(real)
    return None if written in names else next((name for name in names if is_typo(written, name)), None)
