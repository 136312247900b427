"""Stand-ins for three class builders of the standard library, for the modules that every run loads.

They take the same arguments, and a type checker sees the originals. Those do work that placer has no use for,
which came to a fifth of a small run: `dataclass` compiles up to six methods for each class, `NamedTuple`
compiles each annotation, and `cached_property` takes a lock before Python 3.12.
"""

from __future__ import annotations

import dataclasses
from collections import namedtuple
from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NoReturn


def _initializer(fields: tuple[dataclasses.Field[Any], ...]) -> Callable[..., None]:
    names = {each.name for each in fields}
    positional = [each.name for each in fields if not each.kw_only]
    defaults = {each.name: each.default for each in fields if each.default is not dataclasses.MISSING}
    factories = {each.name: each.default_factory for each in fields if each.default_factory is not dataclasses.MISSING}

    def initialize(self: Any, /, *ordered: Any, **named: Any) -> None:
        values = defaults | named
        if ordered:
            values.update(zip(positional, ordered))  # noqa: B905  # A keyword makes the call twice as slow.
        for name in factories:
            if name not in values:
                values[name] = factories[name]()
        if values.keys() != names or len(ordered) > len(positional):
            raise TypeError(f"{type(self).__name__} takes the fields {', '.join(sorted(names))}")
        _assign(self, "__dict__", values)

    return initialize


_assign = object.__setattr__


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


class _NamedTupleBuilder(type):
    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> Any:
        if not bases:
            return super().__new__(cls, name, bases, body)
        fields = body["__annotations__"]
        made = namedtuple(name, fields, defaults=[body[each] for each in fields if each in body])  # type: ignore[misc]
        for key, value in body.items():
            if key not in fields:
                setattr(made, key, value)
        return made


class _CachedProperty:
    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self._compute = compute
        self._name = compute.__name__

    def __get__(self, instance: Any, _: type | None = None) -> Any:
        if instance is None:
            return self
        value = instance.__dict__[self._name] = self._compute(instance)
        return value


if TYPE_CHECKING:
    from dataclasses import dataclass as dataclass
    from functools import cached_property as cached_property
    from typing import NamedTuple as NamedTuple
else:
    dataclass = _dataclass
    cached_property = _CachedProperty
    NamedTuple = _NamedTupleBuilder("NamedTuple", (), {})
