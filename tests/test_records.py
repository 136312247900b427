"""The quick stand-ins behave as the standard ones do."""

import dataclasses
import typing

import pytest

from placer import records


@pytest.fixture(params=[dataclasses.dataclass, records.dataclass], ids=["standard", "quick"])
def dataclass(request):
    return request.param


@pytest.fixture
def pool(dataclass):
    @dataclass(frozen=True)
    class Pool:
        name: str
        _: dataclasses.KW_ONLY
        size: int = 1
        labels: tuple = dataclasses.field(default_factory=tuple)

    return Pool


def test_fields_get_their_arguments_or_defaults(pool):
    assert dataclasses.astuple(pool("a")) == ("a", 1, ())
    assert dataclasses.astuple(dataclasses.replace(pool(name="a", labels=(1,)), size=2)) == ("a", 2, (1,))
    assert repr(pool("a")).endswith("Pool(name='a', size=1, labels=())")


@pytest.mark.parametrize(("ordered", "named"), [((), {}), (("a", 2), {}), (("a",), {"sise": 2}), ((), {"nam": "a"})])
def test_wrong_arguments_are_refused(pool, ordered, named):
    with pytest.raises(TypeError):
        pool(*ordered, **named)


def test_it_cannot_be_changed(pool):
    with pytest.raises(dataclasses.FrozenInstanceError):
        pool("a").size = 2
    with pytest.raises(dataclasses.FrozenInstanceError):
        del pool("a").size


def test_equality_goes_by_the_fields_unless_it_is_off(pool, dataclass):
    @dataclass(frozen=True, kw_only=True, eq=False)
    class Unique:
        name: str

    assert len({pool("a"), pool("a"), pool("a", size=2)}) == 2
    assert pool("a") != ("a", 1, ())
    assert Unique(name="a") != Unique(name="a")


@pytest.mark.parametrize("base", [typing.NamedTuple, records.NamedTuple], ids=["standard", "quick"])
def test_a_named_tuple_keeps_its_defaults_and_methods(base):
    class Size(base):
        """How large."""

        cores: int
        unit: str = "m"

        def __str__(self):
            return f"{self.cores}{self.unit}"

    assert (Size(1), str(Size(1)._replace(unit="")), repr(Size(2))) == ((1, "m"), "1", "Size(cores=2, unit='m')")
    assert (Size.__doc__, Size.__module__, Size._fields) == ("How large.", __name__, ("cores", "unit"))
    with pytest.raises(AttributeError):
        Size(1).other = 2


def test_a_cached_property_is_worked_out_once_for_each_record():
    @records.dataclass(frozen=True)
    class Pool:
        name: str

        @records.cached_property
        def names(self):
            return [self.name]

    pool = Pool("a")
    assert pool.names is pool.names
    assert dataclasses.replace(pool, name="b").names == ["b"]
