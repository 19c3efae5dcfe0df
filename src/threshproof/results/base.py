"""What all answers have in common."""

import html
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar, overload

from threshproof.core.budget import Limit
from threshproof.core.errors import InputError, UnknownVerdictError
from threshproof.core.wording import Id, cut, id_json, limit_note, opening, plural, shown
from threshproof.model.model import Model
from threshproof.model.scope import Scope
from threshproof.results.fields import (
    Field,
    Fields,
    Record,
    Spread,
)
from threshproof.results.notebook import html_table
from threshproof.rows.distributions import Measure

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_MOST_LINES, _FIRST_LINES, _LAST_LINES = 100, 25, 10
"""The `repr` of an answer with more lines than the first keeps only its first and last ones."""


class Status(IntEnum):
    """The exit status of the command that prints a result."""

    ANSWERED = 0
    REFUTED = 1
    BAD_INPUT = 2
    STOPPED = 3
    INTERNAL_ERROR = 70


def worst(statuses: Iterable[Status]) -> Status:
    """The status of several answers together: bad input, then a refutation, then a limit."""
    found = set(statuses)
    order = (Status.INTERNAL_ERROR, Status.BAD_INPUT, Status.REFUTED, Status.STOPPED)
    return next((status for status in order if status in found), Status.ANSWERED)


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(ABC):
    """An answer. It prints as sentences, and `to_json` is what `--json` prints."""

    _json: ClassVar[Fields]
    """What `to_json` gives, apart from the row's id."""
    _columns: ClassVar[Fields | None] = None
    """What `records` gives, if that is not the same."""

    stopped: Limit | None = None
    """The limit that kept the answer from being whole. What it does say is still true."""
    id: Id = None
    """What the user calls the row that this is about, where that is not just its position."""
    rests_on: str | None = None
    """The command of the external solver whose word was taken for what this proves."""

    @property
    def status(self) -> Status:
        return Status.STOPPED if self.stopped else Status.ANSWERED

    @abstractmethod
    def __str__(self) -> str: ...

    def to_json(self) -> dict[str, Any]:
        return self._identified(self._json.record(self)) | self._trusted

    def records(self) -> list[dict[str, Any]]:
        """The answer as lines of a table."""
        return [self._identified(line, as_json=False) | self._trusted for line in self._table()]

    def _table(self) -> list[Record]:
        return (self._columns or self._json).records(self)

    def _cells(self) -> list[Record]:
        """Its lines in a notebook's table of a batch, which are for a person to read."""
        return self._table()

    @property
    def _meaning(self) -> str:
        """What those lines claim, where their columns do not say it."""
        return ""

    def with_id(self, id: Id) -> Self:
        """The same answer, about a row that has this id."""
        return self._with_fields(id=id)

    def resting_on(self, solver: str) -> Self:
        """The same answer, where an external solver was the engine."""
        return self._with_fields(rests_on=solver) if self._trusts_its_engine else self

    def _with_fields(self, **changes: Any) -> Self:
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **changes)
        return copy

    @property
    def _trusts_its_engine(self) -> bool:
        """Whether the answer claims more than a replayed witness shows."""
        return False

    @property
    def _trusted(self) -> Record:
        return {"rests_on": self.rests_on} if self.rests_on else {}

    def _trust_note(self) -> list[str]:
        if not self.rests_on:
            return []
        proof = "Whatever this proves" if self.stopped else "The proof"
        return [f"{proof} rests on the solver `{shown(self.rests_on)}`, and was not checked."]

    def _identified(self, facts: Record, *, as_json: bool = True) -> Record:
        """`facts` with the row's id, if it has one, next to its position."""
        if self.id is None:
            return facts
        first = {"row": facts["row"]} if "row" in facts else {}
        return {**first, "id": id_json(self.id) if as_json else self.id, **facts}

    def __repr__(self) -> str:
        lines = str(self).split("\n")
        if len(lines) > _MOST_LINES:
            left_out = len(lines) - _FIRST_LINES - _LAST_LINES
            lines[_FIRST_LINES:-_LAST_LINES] = [f"  ... {left_out:,} more lines; print() shows all"]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre-wrap">{html.escape(repr(self))}</pre>'


@dataclass(frozen=True, kw_only=True, repr=False)
class Scoped(Result):
    """An answer about a model. Its sentences, its JSON and its table all end with its `scope`."""

    model: Model = field(compare=False)
    scope: Scope = field(compare=False)
    """The inputs that the answer is about."""
    measure: Measure | None = None
    """What the answer's probabilities are taken over, if it has any."""

    @property
    def about_measure(self) -> str:
        """The sentence that names the measure. Empty if the answer needs none."""
        return self.measure.sentence if self.measure else ""

    def _notes(self) -> list[str]:
        sentences = [self.about_measure, self.scope.sentence]
        return [*filter(None, sentences), *self._trust_note(), *limit_note(self.stopped)]

    def to_json(self) -> dict[str, Any]:
        measure = {"measure": self.measure.to_json()} if self.measure else {}
        return super().to_json() | measure | {"scope": self.scope.to_json()}

    def records(self) -> list[dict[str, Any]]:
        sentences = {"measure": self.about_measure, "scope": self.scope.sentence}
        notes = {column: sentence for column, sentence in sentences.items() if sentence}
        return [line | notes for line in super().records()]


@dataclass(frozen=True, kw_only=True, repr=False)
class Drawable(Scoped):
    """An answer that has a picture."""

    def plot(self) -> "Figure":
        """A matplotlib figure of the answer, with its scope at the foot."""
        return Results([self]).plot()

    def _most_drawn(self) -> int:
        """How many answers like this one fit in a picture."""
        return 1

    @classmethod
    @abstractmethod
    def _draw(cls, answers: Sequence[Self]) -> tuple["Figure", list[str]]:
        """The picture, and the sentences that go under it."""


@dataclass(frozen=True, kw_only=True, repr=False)
class BadRow(Result):
    """Stands in a batch for a row that could not be read. The other rows are still answered."""

    row: int
    error: str

    _json = Fields("row", "error")

    @property
    def status(self) -> Status:
        return Status.BAD_INPUT

    def __str__(self) -> str:
        return self.error


@dataclass(frozen=True, kw_only=True, repr=False)
class Unanswered(Result):
    """Stands for an answer, such as a row's in a batch, of which a limit left nothing."""

    row: int | None = None

    _complete = False
    _json = Fields("row", Field("complete", "_complete"), "stopped")

    def __bool__(self) -> bool:
        raise UnknownVerdictError(f"there is no answer: {self.stopped}")

    def __str__(self) -> str:
        return opening(self.row, f"not answered ({self.stopped}).", self.id)


@dataclass(frozen=True, kw_only=True, repr=False)
class Written(Result):
    """Files that were written, with the `facts` that went into them and a text `about` them."""

    files: list[str]
    about: str = ""
    facts: dict[str, Any] = field(default_factory=dict)
    parts: Status = Status.ANSWERED
    """The worst status among the answers in the files."""

    _json = Fields(Spread("facts"), "files", "stopped")

    @property
    def status(self) -> Status:
        return worst([super().status, self.parts])

    def __str__(self) -> str:
        lines = [self.about, f"Wrote {', '.join(cut(self.files))}" * bool(self.files)]
        return "\n".join(filter(None, [*lines, self.stopped and f"Stopped: {self.stopped}."]))


R = TypeVar("R", bound=Result)
_SHOWN, _LAST_SHOWN = 10, 5
_MOST_DRAWN = 50


class Assumed(NamedTuple):
    """What the answers of a batch usually assume, which is said once, after them."""

    measure: str
    scope: Scope | None

    @property
    def sentences(self) -> list[str]:
        return list(filter(None, [self.measure, self.scope.about_inputs if self.scope else ""]))

    def left_in(self, text: str, answer: Result) -> str:
        """An answer's text with only what it assumes otherwise. Its notes start on new lines."""
        if not isinstance(answer, Scoped):
            return text
        changes = {self.measure: ""}
        if self.scope:
            changes[answer.scope.about_inputs] = answer.scope.apart_from(self.scope)
        for old, new in changes.items():
            if old and new:
                text = text.replace(f"\n  {old}", f"\n  {new}")
            elif old:
                text = text.replace(f"\n  {old} ", "\n  ").replace(f"\n  {old}", "")
        return text

    def left_of(self, answer: Result) -> str:
        """What an answer assumes otherwise, and whose word it rests on."""
        notes = [answer.about_measure, answer.scope.sentence] if isinstance(answer, Scoped) else []
        text = "".join(f"\n  {note}" for note in [*notes, *answer._trust_note()] if note)
        return self.left_in(text, answer).replace("\n  ", " ").strip()


class OnDemand(Sequence[Result]):
    """Answers that are each built when they are read."""

    def __init__(self, build: Callable[[int], Result], length: int) -> None:
        self._build, self._length = build, length

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        return self._build(range(self._length)[index])

    def __iter__(self) -> Iterator[Result]:
        return map(self._build, range(self._length))

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class Results(Sequence[R], Generic[R]):
    """The answers for several rows or classes, in order. `items` may build each on demand.

    `ids` has the rows' ids, to be read without building their answers.
    """

    def __init__(
        self, items: Sequence[R], *, is_by_row: bool = False, ids: Sequence[Id] | None = None
    ) -> None:
        self._items, self.is_by_row, self.ids = items, is_by_row, ids

    def __len__(self) -> int:
        return len(self._items)

    @overload
    def __getitem__(self, index: int) -> R: ...
    @overload
    def __getitem__(self, index: slice) -> "Results[R]": ...
    def __getitem__(self, index: int | slice) -> "R | Results[R]":
        places = range(len(self))[index]
        if isinstance(places, int):
            return self._items[places]
        return Results([self._items[place] for place in places])

    def __iter__(self) -> Iterator[R]:
        return iter(self._items)

    def mapped(self, change: Callable[[R], R]) -> Self:
        """The same batch, with each answer changed when it is read."""
        changed: Any = OnDemand(lambda place: change(self[place]), len(self))
        other = object.__new__(type(self))
        vars(other).update(vars(self), _items=changed)
        return other

    @property
    def status(self) -> Status:
        return worst(item.status for item in self)

    def to_json(self) -> dict[str, Any]:
        """The usual scope is given once. An answer with another has its own."""
        entries, usual = [item.to_json() for item in self], self.scope
        if usual is None:
            return {"results": entries}
        for entry in (entry for entry in entries if entry.get("scope") == usual.to_json()):
            del entry["scope"]
        return {"results": entries, "scope": usual.to_json()}

    @property
    def scope(self) -> Scope | None:
        """The usual scope among the first answers. A row's own may have been widened."""
        scopes = [item.scope for item in self[:_SHOWN] if isinstance(item, Scoped)]
        return max(scopes, key=scopes.count, default=None)

    def records(self) -> list[dict[str, Any]]:
        return [record for item in self for record in item.records()]

    def to_frame(self) -> "pd.DataFrame":
        """The answers as a pandas DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.records())

    @property
    def assumed(self) -> Assumed:
        measures = {x.about_measure for x in self[:_SHOWN] if isinstance(x, Scoped)}
        return Assumed(measures.pop() if len(measures) == 1 else "", self.scope)

    @property
    def _ending(self) -> list[str]:
        """The sentences that sum the batch up."""
        return []

    def plot(self, **options: Any) -> "Figure":
        """A matplotlib figure of the first answers. The options are those of their own `plot`."""
        from threshproof.pictures import with_notes

        answers = [item for item in self[:_MOST_DRAWN] if isinstance(item, Drawable)]
        if not answers:
            raise InputError("there is no reason, bound or influence to draw")
        drawn = Results(answers[: answers[0]._most_drawn(**options)])
        figure, notes = answers[0]._draw(drawn, **options)
        if len(drawn) < len(self):
            notes.append(f"This shows {len(drawn)} of the {len(self):,} answers.")
        assumed = drawn.assumed
        for answer in drawn:
            if own := " ".join([assumed.left_of(answer), *limit_note(answer.stopped)]).strip():
                row = getattr(answer, "row", None) if len(drawn) > 1 else None
                notes.append(own if row is None else opening(row, own, answer.id))
        return with_notes(figure, [*cut(dict.fromkeys(notes)), *assumed.sentences])

    def __str__(self) -> str:
        assumed = self.assumed
        texts = [assumed.left_in(str(item), item) for item in self]
        return "\n".join([*texts, *assumed.sentences, *self._ending])

    def __repr__(self) -> str:
        first = self[:_SHOWN]
        assumed = first.assumed
        texts = [assumed.left_in(repr(item), item) for item in first]
        texts += [f"... and {len(self) - _SHOWN:,} more"] * (len(self) > _SHOWN)
        return "\n".join([*texts, *assumed.sentences, *self._ending])

    def _repr_html_(self) -> str:
        """A table of the first and last answers. The others are not built for it."""
        first, last = self[:_SHOWN], self[max(_SHOWN, len(self) - _LAST_SHOWN) :]
        assumed, answers = first.assumed, [*first, *last]
        meanings = list(dict.fromkeys(filter(None, (answer._meaning for answer in answers))))
        is_alike = len(meanings) == 1

        def lines(answer: Result) -> list[Record | str]:
            note = " ".join(
                filter(None, ["" if is_alike else answer._meaning, assumed.left_of(answer)])
            )
            cells = answer._cells()
            kept: list[Record | str] = [
                answer._identified(line, as_json=False) | {"note": note} for line in cells[:_SHOWN]
            ]
            return kept + [f"... {len(cells) - _SHOWN:,} more lines"] * (len(cells) > _SHOWN)

        table = [line for answer in first for line in lines(answer)]
        if left_out := len(self) - len(answers):
            table.append(f"... {plural(left_out, 'more answer')}")
        table += [line for answer in last for line in lines(answer)]
        ending = self._ending or [f"{plural(len(self), 'answer')}."]
        return html_table(table, [*ending, *meanings * is_alike, *assumed.sentences])
