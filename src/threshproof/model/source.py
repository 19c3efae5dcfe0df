"""What an imported model knows of its source's arithmetic, beside the bound on its rounding."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from threshproof.core.axes import LARGEST
from threshproof.core.errors import InputError, no_such, quoted
from threshproof.core.labels import is_blank, plain
from threshproof.core.numbers import Number, exact
from threshproof.model.features import Floats
from threshproof.model.vectorizer import Vectorizer

Unsure: TypeAlias = tuple[str, Any, Any]
"""A feature's name with two numbers and all between, None twice for missing, or "*" for any."""

OUTPUTS = ("", "scores", "Softmax", "LogSoftmax", "Sigmoid")


def digest_of(recipe: bytes) -> str:
    return hashlib.sha256(recipe).hexdigest()[:32]


def column_type(dtype: Any) -> str:
    """The name of a column's dtype if it is a short number, which changes how a source computes."""
    name = str(getattr(dtype, "subtype", dtype))
    is_number = getattr(dtype, "kind", "O") in "biuf" and name != "category"
    return name.partition("[")[0] if is_number and "64" not in name else ""


@dataclass(frozen=True, init=False)
class Source:
    """`dtype` is the shortest float that it computes in, and `reach` bounds all that it computes.

    If its arithmetic follows the rows' dtypes, `columns` has each feature's `column_type` at the
    import, and `unsure` the values that it may treat differently in columns of other types.
    `digest` tells apart sources that have the same weights but round them in another order.
    `dense_only` marks one that computes something else from a sparse matrix.

    A graph has the `shape` of one input, without the batch; the features are its flattened entries.
    `outputs` says what its first output holds:

    - "scores": output i is score i of the last layer, over `layer.scale`, within `layer.rounding`.
    - "Softmax", "LogSoftmax" or "Sigmoid": that function of the scores, which can turn different
      scores into equal outputs. Under the first two, a score that leads all others by more than the
      rounding has strictly the largest output. Nothing is promised of the order of the other
      outputs, which can underflow, nor of any under Sigmoid, which saturates.
    - "": anything else, such as a class, a Softmax in float16, or a score with a cut-off but 0.

    `whole` is a size and a bound on the first layer's rounding that holds where all the inputs are
    whole numbers up to that size. It is there only if that is less than for floats.
    `sparse` lists pairs of a count and the bound that holds where no more inputs than that differ
    from 0, since adding 0 never rounds.

    `two_valued` promises that a hidden unit in doubt is still either on or off. Without it, the
    unit may stand for a value between, as one unit for both steps of Sign does for Sign(0).

    `scores_text` marks one that gives text such as "?", in place of a number, a score of its own.

    `adds_tables` promises that it adds one stored float for each feature, in a fixed order. Floats
    add monotonically, so a higher entry never gives a lower sum, however small the step.

    One with a `vectorizer` reads strings, and its features are the counts of their terms.
    """

    dtype: Floats
    reach: Number
    columns: tuple[str, ...]
    unsure: tuple[Unsure, ...]
    digest: str
    shape: tuple[int, ...]
    outputs: str
    dense_only: bool
    whole: tuple[Number, ...]
    sparse: tuple[tuple[int, Number], ...]
    two_valued: bool
    adds_tables: bool
    scores_text: bool
    vectorizer: Vectorizer | None

    def __init__(
        self,
        dtype: Floats,
        reach: Any,
        columns: Iterable[str] = (),
        unsure: Iterable[Unsure] = (),
        digest: str = "",
        shape: Iterable[int] = (),
        outputs: str = "",
        dense_only: bool = False,
        whole: Iterable[Any] = (),
        two_valued: bool = False,
        adds_tables: bool = False,
        scores_text: bool = False,
        sparse: Iterable[Sequence[Any]] = (),
        vectorizer: Vectorizer | None = None,
    ) -> None:
        if dtype not in LARGEST:
            raise InputError(f"a source computes in float32 or float64, not {quoted(dtype)}")
        if outputs not in OUTPUTS:
            raise no_such("kind of output", outputs, OUTPUTS[1:])
        shape, whole = tuple(shape), tuple(map(exact, whole))
        if len(whole) not in (0, 2) or min(whole, default=0) < 0:
            raise InputError("whole is a size and a rounding bound, which are not negative")
        pairs = [tuple(pair) if isinstance(pair, list | tuple) else () for pair in sparse]
        if not all(len(p) == 2 and type(p[0]) is int and min(map(exact, p)) > 0 for p in pairs):
            raise InputError("sparse lists pairs of a count and a rounding bound, both above 0")
        if not all(type(size) is int and size > 0 for size in shape):
            raise InputError(f"a shape lists whole numbers above 0, not {quoted(shape)}")
        spans = tuple(
            (name, low, high) if low == high and low in (None, "*") else (name, *map(exact, ends))
            for name, low, high in unsure
            for ends in [(low, high)]
        )
        vars(self).update(
            dtype=dtype, reach=exact(reach), columns=tuple(columns), unsure=spans, digest=digest
        )
        vars(self).update(shape=shape, outputs=outputs, dense_only=dense_only, whole=whole)
        vars(self).update(two_valued=two_valued, adds_tables=adds_tables, scores_text=scores_text)
        vars(self).update(sparse=tuple((count, exact(bound)) for count, bound in pairs))
        vars(self).update(vectorizer=vectorizer)

    @property
    def overflows(self) -> bool:
        return 2 * self.reach > LARGEST[self.dtype]

    @cached_property
    def spans(self) -> dict[str, list[tuple[Any, Any]]]:
        """Each unsure feature's spans of numbers, by their starts, with the highest end so far."""
        spans: dict[str, list[tuple[Any, Any]]] = {name: [] for name, _, _ in self.unsure}
        for name, low, high in sorted(s for s in self.unsure if s[1] not in (None, "*")):
            own = spans[name]
            own.append((low, max(high, own[-1][1]) if own else high))
        return spans

    @cached_property
    def _marks(self) -> set[tuple[str, Any]]:
        return {(name, low) for name, low, _ in self.unsure if low in (None, "*")}

    def is_unsure(self, name: str, cell: Any) -> bool:
        if (name, "*") in self._marks:
            return True
        if not isinstance(value := plain(cell), int | float):
            return is_blank(value) and (name, None) in self._marks
        spans = self.spans.get(name, [])
        place = bisect_right(spans, value, key=lambda span: span[0])
        return place > 0 and bool(value <= spans[place - 1][1])
