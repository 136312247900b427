"""Frozen dataclasses that are quick to define, for the modules that every run loads.

`dataclasses.dataclass` compiles up to six methods for each class, which came to a tenth of a small run.
This one takes the same arguments, and gives each class methods that are compiled already.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NoReturn


def _initializer(fields: tuple[dataclasses.Field[Any], ...]) -> Callable[..., None]:
    names = {each.name for each in fields}
    positional = [each.name for each in fields if not each.kw_only]
    defaults = {each.name: each.default for each in fields if each.default is not dataclasses.MISSING}
    factories = {each.name: each.default_factory for each in fields if each.default_factory is not dataclasses.MISSING}
    required = names - defaults.keys() - factories.keys()

    def initialize(self: Any, /, *ordered: Any, **named: Any) -> None:
        values = {**defaults, **named}
        if ordered:
            values.update(zip(positional, ordered, strict=False))
        for name, make in factories.items():
            if name not in values:
                values[name] = make()
        if len(values) != len(names) or not values.keys() >= required or len(ordered) > len(positional):
            raise TypeError(f"{type(self).__name__} takes the fields {', '.join(sorted(names))}")
        object.__setattr__(self, "__dict__", values)

    return initialize


def _refuse(_: Any, name: str, *__: Any) -> NoReturn:
    raise dataclasses.FrozenInstanceError(f"cannot change the field {name!r}")


def _spell(self: Any) -> str:
    values = (f"{each.name}={getattr(self, each.name)!r}" for each in dataclasses.fields(self))
    return f"{type(self).__name__}({', '.join(values)})"


def _dataclass(*, frozen: bool, kw_only: bool = False, eq: bool = True) -> Callable[[Any], Any]:
    if not frozen:
        raise TypeError("a record is frozen")

    def define(cls: Any) -> Any:
        dataclasses.dataclass(cls, init=False, repr=False, eq=False, kw_only=kw_only)
        fields = dataclasses.fields(cls)
        cls.__init__ = _initializer(fields)
        cls.__setattr__ = cls.__delattr__ = _refuse
        cls.__repr__ = _spell
        if eq:
            values = attrgetter(*(each.name for each in fields))
            cls.__eq__ = lambda self, other: type(other) is type(self) and values(self) == values(other)
            cls.__hash__ = lambda self: hash(values(self))
        return cls

    return define


if TYPE_CHECKING:
    from dataclasses import dataclass as dataclass
else:
    dataclass = _dataclass
