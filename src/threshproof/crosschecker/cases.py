"""A disagreement, made small and written as a program."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from threshproof.model.axes import corners
from threshproof.model.budget import Budget
from threshproof.model.derived import as_python, with_value
from threshproof.model.errors import InputError
from threshproof.model.model import Model
from threshproof.model.numbers import Number
from threshproof.model.rows import Rows

_ATTEMPT_SECONDS = 3
_MOST_COPIES = 1000
_BLANKS = {"nan": ("math.nan", "import math"), "<NA>": ("pd.NA", "import pandas as pd")}
"""The cells that do not print as Python: how each is written, and what that needs."""


@dataclass(frozen=True)
class Case:
    """A model, and perhaps a row. With `copies`, it is given as an array of that many rows."""

    model: Model
    row: Mapping[str, Number] | None = None
    """The codes, by name."""
    copies: int = 0

    @staticmethod
    def of_row(rows: Rows, number: int) -> "Case":
        """Rows of 0s and 1s stay an array, since the search has its own methods for those."""
        row = rows[number]
        copies = 0 if rows.bits is None else min(len(rows), _MOST_COPIES)
        return Case(row.model, dict(zip(row.model.names, row.point, strict=True)), copies)

    @property
    def rows(self) -> Any:
        if self.row is None:
            return None
        codes = list(self.row.values())
        return np.array([codes] * self.copies) if self.copies else [self.model.values(codes)]

    def shrunk(self, disagrees: Callable[["Case", Budget], bool], budget: Budget) -> "Case":
        """Give one feature after another a value, for as long as the engines still disagree."""
        case, used = self, {self.model.names[feature] for feature in self.model.used}
        if self.copies > 1 and disagrees(replace(self, copies=1), budget.within(_ATTEMPT_SECONDS)):
            case = replace(self, copies=1)
        for feature in sorted(self.model.features, key=lambda feature: feature.name in used):
            name, ends = feature.name, corners(feature.axis.domain)
            for value in map(feature.value, [self.row[name]] if self.row else ends):
                if budget.spent:
                    return case
                with suppress(InputError):  # a rule names the feature
                    model = with_value(case.model, name, value)
                    row = case.row and {key: case.row[key] for key in model.names}
                    smaller = replace(case, model=model, row=row)
                    if name not in used or disagrees(smaller, budget.within(_ATTEMPT_SECONDS)):
                        case = smaller
                        break
        return case

    def program(self, options: Mapping[str, Any] | None = None) -> str:
        lines, arguments = ["import threshproof as tp"], ["model"]
        if self.row is not None and self.copies:
            lines.insert(0, "import numpy as np")
            arguments.append(f"np.array([{list(self.row.values())}] * {self.copies})")
        elif self.row is not None:
            cells = {name: repr(cell) for name, cell in self.rows[0].items()}
            lines[:0] = sorted({_BLANKS[text][1] for text in cells.values() if text in _BLANKS})
            items = (f"{name!r}: {_BLANKS.get(text, [text])[0]}" for name, text in cells.items())
            arguments.append(f"[{{{', '.join(items)}}}]")
        arguments += [f"{k}={v!r}" for k, v in (options or {}).items() if v is not None]
        lines.append(f"model = {as_python(self.model)}")
        lines.append(f"result = tp.crosscheck({', '.join(arguments)})")
        return "\n".join([*lines, "print(result)"])
