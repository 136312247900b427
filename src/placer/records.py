"""Stand-ins for three parts of the standard library that would slow every start.

They take the same arguments, and a type checker sees the originals. Those do work that placer has no use for:
`dataclass` compiles up to six methods for each class even if it is never used, `NamedTuple` compiles each
annotation, and `cached_property` takes a lock before Python 3.12.
"""

from __future__ import annotations

import dataclasses
from collections import namedtuple
from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NoReturn


def _compiled_initializer(cls: Any) -> Callable[..., None]:
    """Write out and compile `__init__`, which gives an instance all of its fields in one step."""
    scope: dict[str, Any] = {"_assign": object.__setattr__, "_MISSING": dataclasses.MISSING}
    positional, named, values = ["self"], ["*"], []
    for field in dataclasses.fields(cls):
        parameter = value = name = field.name
        if field.default_factory is not dataclasses.MISSING:
            scope[f"_{name}"] = field.default_factory
            parameter, value = f"{name}=_MISSING", f"_{name}() if {name} is _MISSING else {name}"
        elif field.default is not dataclasses.MISSING:
            scope[f"_{name}"] = field.default
            parameter = f"{name}=_{name}"
        (named if field.kw_only else positional).append(parameter)
        values.append(f"{name!r}: {value}")
    parameters = ", ".join(positional + named if len(named) > 1 else positional)
    exec(f"def __init__({parameters}): _assign(self, '__dict__', {{{', '.join(values)}}})", scope)
    initializer: Callable[..., None] = scope["__init__"]
    return initializer


def _refuse(_: Any, name: str, *__: Any) -> NoReturn:
    raise dataclasses.FrozenInstanceError(f"cannot change the field {name!r}")


def _spell(self: Any) -> str:
    values = (f"{each.name}={getattr(self, each.name)!r}" for each in dataclasses.fields(self))
    return f"{type(self).__name__}({', '.join(values)})"


def _dataclass(*, frozen: bool, kw_only: bool = False, eq: bool = True) -> Callable[[Any], Any]:
    if not frozen:
        raise TypeError("a record is frozen")

    def define(cls: Any) -> Any:
        def first_initializer(self: Any, /, *ordered: Any, **named: Any) -> None:
            cls.__init__ = _compiled_initializer(cls)
            cls.__init__(self, *ordered, **named)

        dataclasses.dataclass(cls, init=False, repr=False, eq=False, kw_only=kw_only)
        cls.__init__ = first_initializer
        cls.__setattr__ = cls.__delattr__ = _refuse
        cls.__repr__ = _spell
        if eq:
            values = attrgetter(*(each.name for each in dataclasses.fields(cls)))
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
