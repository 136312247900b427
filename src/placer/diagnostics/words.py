"""Small pieces of messages."""

from __future__ import annotations

import re

# The second mark of `##[error]` or `##vso[task]`, or the first of `::error::` or `::error file=`.
_CI_COMMAND = r"(?<=#)#(?=[A-Za-z]{0,20}\[)|:(?=:[A-Za-z][A-Za-z-]{0,30}(?:::| ))"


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
