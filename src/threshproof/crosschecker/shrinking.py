"""A disagreement, made small and written as a program."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from threshproof.core.axes import corners
from threshproof.core.budget import Budget
from threshproof.core.errors import InputError
from threshproof.core.labels import Value
from threshproof.core.numbers import to_integers, to_text
from threshproof.crosschecker.record import used
from threshproof.model.derived import as_python, with_value
from threshproof.model.model import Model
from threshproof.model.neuron import Neuron
from threshproof.model.rounding import restated
from threshproof.rows.reader import Rows

_ATTEMPT_SECONDS = 3
_MOST_COPIES = 1000
_BLANKS = {"nan": ("math.nan", "import math"), "<NA>": ("pd.NA", "import pandas as pd")}
"""The cells that do not print as Python: how each is written, and what that needs."""


@dataclass(frozen=True)
class Case:
    """A model, and perhaps a row. With `copies`, it is given as an array of that many rows."""

    model: Model
    row: Mapping[str, Value] | None = None
    copies: int = 0

    @staticmethod
    def of_row(rows: Rows, number: int) -> "Case":
        """Rows of 0s and 1s stay an array, since the search has its own methods for those.

        A program's row has no dtypes, so the bound for float32 rows is put in its model.
        """
        row = rows[number]
        model = restated(rows.model, row.scope) if row.scope.in_float32 else rows.model
        copies = 0 if rows.bits is None else min(len(rows), _MOST_COPIES)
        return Case(model, row.scope.values(row.point), copies)

    @property
    def rows(self) -> object:
        if self.row is None:
            return None
        return np.array([list(self.row.values())] * self.copies) if self.copies else [self.row]

    def shrunk(
        self,
        disagrees: Callable[["Case", Budget], bool],
        budget: Budget,
        *,
        tries_unread: bool = False,
    ) -> "Case":
        """Give one feature after another a value, for as long as the engines still disagree.

        A feature that the model does not read is dropped untried, unless `tries_unread`.
        """
        case, read = self, {self.model.names[feature] for feature in used(self.model)}
        if self.copies > 1 and disagrees(replace(self, copies=1), budget.within(_ATTEMPT_SECONDS)):
            case = replace(self, copies=1)
        for feature in sorted(self.model.features, key=lambda feature: feature.name in read):
            name, ends = feature.name, corners(feature.axis.domain)
            for value in [feature.read(self.row[name])] if self.row else map(feature.value, ends):
                if budget.spent:
                    return case
                with suppress(InputError):  # a rule names it, or the row widens it
                    model = with_value(case.model, name, value)
                    row = case.row and {key: case.row[key] for key in model.names}
                    smaller = replace(case, model=model, row=row)
                    is_idle = name not in read and not tries_unread
                    if is_idle or disagrees(smaller, budget.within(_ATTEMPT_SECONDS)):
                        case = smaller
                        break
        return case

    def program(self, options: Mapping[str, Any] | None = None) -> str:
        lines, arguments = ["import threshproof as tp"], ["model"]
        if self.row is not None and self.copies:
            lines.insert(0, "import numpy as np")
            arguments.append(f"np.array([{list(self.row.values())}] * {self.copies})")
        elif self.row is not None:
            cells = {name: repr(cell) for name, cell in self.row.items()}
            lines[:0] = sorted({_BLANKS[text][1] for text in cells.values() if text in _BLANKS})
            items = (f"{name!r}: {_BLANKS.get(text, [text])[0]}" for name, text in cells.items())
            arguments.append(f"[{{{', '.join(items)}}}]")
        arguments += [f"{k}={v!r}" for k, v in (options or {}).items() if v is not None]
        lines.append(f"model = {_source(self.model)}")
        if self.model.source or self.model.worst_error:
            lines.insert(-1, "from threshproof.model.source import Source")
            lines.append(f"model = model.replace({_arithmetic(self.model)})")
        lines.append(f"result = tp.crosscheck({', '.join(arguments)})")
        return "\n".join([*lines, "print(result)"])


def _source(model: Model) -> str:
    """A plain neuron is written as one, in whole numbers, since a user's method may need that."""
    is_plain = model.scope.takes_bits and not (model.rules or model.source or model.rounds)
    if not isinstance(model, Neuron) or not is_plain:
        return as_python(model)
    (threshold, *weights), _ = to_integers([model.threshold, *model.weights], limited=False)
    options = f"names={list(model.names)}" + ", strict=True" * model.strict
    options += f", classes={list(model.classes)}" * (tuple(model.classes) != (0, 1))
    return f"tp.Neuron([{', '.join(map(to_text, weights))}], {to_text(threshold)}, {options})"


def _arithmetic(model: Model) -> str:
    """The arguments that set the rounding in other scopes, for layers that are whole numbers."""
    scale, source = model.layers[0].scale, model.source
    worst_error = f"worst_error={to_text(model.worst_error * scale)!r}"
    if source is None:
        return worst_error
    facts = {
        "dtype": source.dtype,
        "reach": to_text(source.reach),
        "shape": source.shape,
        "whole": source.whole and (to_text(source.whole[0]), to_text(source.whole[1] * scale)),
        "sparse": [(count, to_text(bound * scale)) for count, bound in source.sparse],
        "two_valued": source.two_valued,
        "adds_tables": source.adds_tables,
    }
    given = ", ".join(f"{name}={value!r}" for name, value in facts.items() if value)
    return f"{worst_error}, source=Source({given})"
