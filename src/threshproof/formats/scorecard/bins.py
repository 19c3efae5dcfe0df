"""A card as its readers give it: each feature's bins, with what they hold and their points."""

from typing import NamedTuple, TypeAlias

from threshproof.model.intervals import Interval
from threshproof.model.labels import Value
from threshproof.model.numbers import Number


class Code(NamedTuple):
    """A value that is no amount or choice, such as -999 for "unknown"."""

    value: Value


class Group(NamedTuple):
    """A special bin that has a name, and does not list its codes."""

    name: str


Member: TypeAlias = Interval | Code | Group | Value
"""None is the missing value. Any other value is a category, or among intervals a number."""


class Stretch(NamedTuple):
    """The least and the most that an edge can be. The numbers from it on are in the upper bin."""

    least: float
    most: float


class Bin(NamedTuple):
    """`label` is how the card names the bin, and so how a row may. A fitted object's has none."""

    members: list[Member]
    points: Number
    label: str | None = None
    line: int = 0
    start: Stretch | None = None
    """Where its interval starts, if the label has rounded that."""

    @property
    def place(self) -> str:
        return f"{' '.join(str(self.label).split())[:60]!r} (line {self.line})"


class Variable(NamedTuple):
    """A feature's bins, and the points that its tool gives to cells which no bin holds."""

    bins: list[Bin]
    unseen: Number | None = None
    blank: Number | None = None
    by_text: bool = False
    """Whether the tool matches a cell by its text, so that 1 is the category "1"."""
    unseen_others: tuple[Number, ...] = ()
    """Other points that an unseen category may have, under options that a table does not show."""
    overlooks_codes: bool = False
    """Whether the tool may score a code that it prints as an ordinary number, or not at all."""

    @property
    def is_numeric(self) -> bool:
        return any(isinstance(member, Interval) for bin in self.bins for member in bin.members)


class Card(NamedTuple):
    variables: dict[str, Variable]
    base: Number
    """The points of every row."""
    has_code_bins: bool = False
    """Whether each bin with a name stands for codes, and rows never hold the name itself."""
    is_float_sum: bool = False
    """Whether its tool adds the points as floats, in a fixed order."""
    misprint: Number = 0
    """How far a total of these points can be from the total of the real ones."""
    hides_falls: bool = False
    """Whether two bins of a feature have the same points here, and may not really."""
