"""The failures that stop a run."""

from __future__ import annotations

from collections.abc import Sequence

from placer.core.findings import Exit, the_same_in
from placer.core.locations import Location, Route
from placer.core.words import printable


class PlacerError(Exception):
    """placer could not do what was asked. The text says where, why and how to mend it."""

    exit_code = Exit.FAILED
    gist = ""
    """As that of a finding."""

    def __init__(self, message: str, where: Location | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.where = where or Location()

    def __str__(self) -> str:
        return self.where.describe(self.message)


class FieldError(PlacerError):
    """A fault at a route, raised by code that sees data but no text. Its caller finds the line."""

    def __init__(self, message: str, route: Route = ()) -> None:
        super().__init__(message)
        self.route = route


class Conflict(FieldError):
    """The input is sound, but a pod asks for something that the profile rules out."""

    exit_code = Exit.FOUND

    def __init__(self, problem: str, advice: str, route: Route) -> None:
        super().__init__(f"{problem}. {advice}", route)
        self.problem = problem
        self.advice = advice


class Failures(PlacerError):
    """Several failures, reported together so that one run shows them all. A repeated one is given once."""

    def __init__(self, errors: Sequence[PlacerError]) -> None:
        alike: dict[str, list[PlacerError]] = {}
        for error in {str(each): each for each in errors}.values():
            alike.setdefault(error.gist or error.message, []).append(error)
        super().__init__("\n".join(map(_once, alike.values())))
        self.exit_code = max(error.exit_code for error in errors)

    def __str__(self) -> str:
        return self.message


def _once(alike: Sequence[PlacerError]) -> str:
    first, *others = alike
    if not others:
        return str(first)
    gist = "" if all(each.message == first.message for each in others) else printable(first.gist)
    return f"{first}\n    {the_same_in([each.where for each in others], gist, is_brief=bool(first.gist))}"
