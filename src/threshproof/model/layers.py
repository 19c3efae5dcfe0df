"""A layer of weighted sums, scaled to integers once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from threshproof.core.errors import InputError, quoted
from threshproof.core.numbers import to_integers
from threshproof.model.features import Binary, Feature
from threshproof.model.numeric import Numeric

if TYPE_CHECKING:
    from threshproof.model.matrices import Matrix


class Table(NamedTuple):
    """A weight that depends on a feature's value.

    `scores` has an entry for each category, or for each bin of a numeric feature, after one for
    the missing value if the feature can be missing. A number that is present also adds `slope`
    times itself.
    """

    scores: Sequence[Any]
    slope: Any = 0


def rescaled(weight: int | Table, old: int, new: int) -> int | Table:
    """A weight that is stored over one scale, as it is over another that holds it exactly."""
    if isinstance(weight, Table):
        return Table(
            tuple(score * new // old for score in weight.scores), weight.slope * new // old
        )
    return weight * new // old


@dataclass(frozen=True, init=False, repr=False)
class Layer:
    """Units that each compute `weights·inputs + bias`. Every stored number is over `scale`.

    `weights` has one row for each unit; an entry is a number, or in the first layer a `Table`.
    An array, a sparse matrix or a `Convolution` is kept as one, and gives rows when they are read.
    In a hidden layer a unit outputs 1 when its sum is at least 0 (above 0 where `strict`), else 0.
    `rounding` bounds how far the deployed model's own sum can be from each exact one.
    """

    weights: Sequence[tuple[int | Table, ...]]
    biases: tuple[int, ...]
    strict: tuple[bool, ...]
    rounding: tuple[int, ...]
    scale: int

    def __init__(
        self,
        weights: Iterable[Iterable[Any]],
        biases: Iterable[Any],
        *,
        strict: Iterable[bool] | None = None,
        rounding: Iterable[Any] | None = None,
    ) -> None:
        matrix = None
        if hasattr(weights, "shape"):
            from threshproof.model.matrices import as_matrix

            matrix = as_matrix(weights)
        rows = [[]] * len(matrix) if matrix is not None else [_entries(row) for row in weights]
        offsets = _shared(biases)
        errors = [0] * len(rows) if rounding is None else _shared(rounding)
        stricts = (False,) * len(rows) if strict is None else tuple(map(bool, strict))
        if not rows or {len(offsets), len(errors), len(stricts)} != {len(rows)}:
            raise InputError(
                f"a layer has {len(rows)} rows of weights, {len(offsets)} biases, {len(stricts)} "
                f"strict flags and {len(errors)} rounding bounds; it needs one each for every unit"
            )
        # The units of a convolution repeat a few numbers, and each is converted once.
        distinct = dict(zip(map(id, both := offsets + errors), both, strict=True))
        flat = list(distinct.values())
        for row in rows if matrix is None else ():
            for weight in row:
                flat += (weight.slope, *weight.scores) if isinstance(weight, Table) else (weight,)
        integers, scale = to_integers([*flat, *([] if matrix is None else [matrix.grain()])])
        stream = iter(integers)
        stored = dict(zip(distinct, stream, strict=False))

        def scaled(weight: Any) -> int | Table:
            slope = next(stream)
            if isinstance(weight, Table):
                return Table(tuple(islice(stream, len(weight.scores))), slope)
            return slope

        vars(self).update(
            biases=tuple(map(stored.__getitem__, map(id, offsets))),
            rounding=tuple(map(stored.__getitem__, map(id, errors))),
            weights=tuple(tuple(map(scaled, row)) for row in rows)
            if matrix is None
            else matrix.mapped(lambda values: values, matrix.factor * scale),
            strict=stricts,
            scale=scale,
        )
        if min(self.rounding) < 0:
            raise InputError("a rounding bound is negative")

    def unscaled(self, weight: int | Fraction | Table) -> Fraction | Table:
        """A stored weight, bias or bound in the user's units."""
        if isinstance(weight, Table):
            scores = tuple(Fraction(score, self.scale) for score in weight.scores)
            return Table(scores, Fraction(weight.slope, self.scale))
        return Fraction(weight, self.scale)

    def varied(self, **stored: Any) -> "Layer":
        """The same layer with some of its stored fields changed."""
        layer = object.__new__(Layer)
        vars(layer).update(vars(self), **stored)
        return layer

    @property
    def matrix(self) -> "Matrix | None":
        """The weights, if they are kept as an array."""
        return None if isinstance(self.weights, tuple) else cast("Matrix", self.weights)

    @property
    def width(self) -> int:
        """The number of inputs."""
        return len(self.weights[0]) if self.matrix is None else self.matrix.shape[1]

    def entries(self, unit: int) -> dict[int, Any]:
        """One unit's weights that are not 0, by input."""
        if self.matrix is not None:
            return self.matrix.entries(unit)
        return {place: weight for place, weight in enumerate(self.weights[unit]) if weight}

    def __hash__(self) -> int:
        return hash(self.biases)

    def __len__(self) -> int:
        return len(self.weights)

    def __repr__(self) -> str:
        return f"<Layer of {len(self)} units over {self.width} inputs>"


def _shared(numbers: Any) -> list[Any]:
    """A list in which the equal entries of an array of floats are one object."""
    if getattr(numbers, "dtype", None) != "float64" or numbers.ndim != 1:
        return list(numbers)
    first: dict[float, float] = {}
    return list(map(first.setdefault, *[numbers.tolist()] * 2))


def _entries(row: Any) -> list[Any]:
    if isinstance(row, str) or not isinstance(row, Iterable):
        raise InputError(f"expected a list of weights, not {quoted(row)}")
    return list(row.tolist() if hasattr(row, "tolist") else row)


def check_weight(feature: Feature, weight: int | Table) -> None:
    numeric = isinstance(feature, Numeric) or feature.wider
    if isinstance(weight, Table):
        if len(weight.scores) == len(feature.cuts) + 1 and (numeric or not weight.slope):
            return
    elif numeric or isinstance(feature, Binary) or not weight:
        return
    slope = "" if numeric else " and no slope"
    raise InputError(
        f"feature {quoted(feature.name)} needs a table of {len(feature.cuts) + 1} scores{slope}"
    )
