"""Small pieces of messages."""

from __future__ import annotations


def printable(text: str) -> str:
    """Escape line breaks and control codes, so that a name cannot forge a line of output."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def count(number: int, noun: str) -> str:
    """Return "1 file" or "2 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def cause(error: OSError) -> str:
    """Return the system's reason without Python's errno and path around it."""
    return (error.strerror or str(error)).lower()
