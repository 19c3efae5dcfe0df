"""How a result declares what its JSON and its table hold, and how both are read off it."""

from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
U = TypeVar("U")

Record: TypeAlias = dict[str, Any]
"""A JSON object, or one line of a table."""


class Field:
    """One entry, named `key`, that holds the result's attribute `source`, or else `key`.

    The entry is left out if `unless` is true of the attribute. `form` converts one that is kept.
    """

    def __init__(
        self,
        key: str,
        source: str = "",
        *,
        form: Callable[[Any], Any] | None = None,
        unless: Callable[[Any], bool] | None = None,
    ) -> None:
        self.key, self.get, self.form, self.unless = key, attrgetter(source or key), form, unless


class Spread(Field):
    """The entries of a mapping, or none if there is none. A `prefix` goes before each key."""

    def __init__(
        self,
        source: str,
        *,
        form: Callable[[Any], Mapping[str, Any]] | None = None,
        prefix: str = "",
    ) -> None:
        super().__init__(prefix, source, form=form, unless=is_none)


class Lines:
    """In a table, an attribute that lists records. Each gets a line beside the other columns."""

    def __init__(self, source: str) -> None:
        self.get = attrgetter(source)


class Fields:
    """Some fields in order. A bare name is the attribute of that name, as it is."""

    def __init__(self, *fields: str | Field | Lines) -> None:
        self._all = [Field(one) if isinstance(one, str) else one for one in fields]
        self._before: list[Field] = []
        self._lines: Lines | None = None
        self._after: list[Field] = []
        for field in self._all:
            if isinstance(field, Lines):
                self._lines = field
            else:
                (self._after if self._lines else self._before).append(field)

    def __iter__(self) -> Iterator[Field | Lines]:
        return iter(self._all)

    def record(self, result: object) -> Record:
        """The fields of a result, where they include no `Lines`."""
        return _read(self._before, result)

    def records(self, result: object) -> list[Record]:
        """The lines of a result's table."""
        if self._lines is None:
            return [self.record(result)]
        before, after = _read(self._before, result), _read(self._after, result)
        return [{**before, **line, **after} for line in self._lines.get(result)]


def _read(fields: list[Field], result: object) -> Record:
    record: Record = {}
    for field in fields:
        value = field.get(result)
        if field.unless and field.unless(value):
            continue
        if field.form:
            value = field.form(value)
        if type(field) is Field:
            record[field.key] = value
        elif field.key:
            record.update({f"{field.key} {key}": part for key, part in value.items()})
        else:
            record.update(value)
    return record


def is_none(value: object) -> bool:
    return value is None


def is_empty(value: object) -> bool:
    return not value


def each(form: Callable[[T], U]) -> Callable[[list[T]], list[U]]:
    """A form for a list, from that for one item."""
    return lambda items: list(map(form, items))


def or_none(form: Callable[[T], U]) -> Callable[[T | None], U | None]:
    """A form that lets None through."""
    return lambda value: None if value is None else form(value)


CLASS = Field("class", "label")
ROW_IF_ANY = Field("row", unless=is_none)
RANGES_IF_ANY = Field("ranges", "scope.ranges", unless=is_empty)
