"""One call of a command: its options, read as the values that the functions take."""

import re
from argparse import Namespace
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import threshproof as tp
from threshproof.conditions.parser import parse
from threshproof.conditions.trees import Junction, Stated, with_values
from threshproof.core.budget import Budget
from threshproof.core.errors import InputError, located, no_such, quoted
from threshproof.core.wording import joined
from threshproof.formats.files import parse_json, read_text
from threshproof.formats.tables import read_array, read_table, read_texts
from threshproof.model.binding import widened_for
from threshproof.model.model import Model
from threshproof.queries.measure import population
from threshproof.rows.containers import Sheet
from threshproof.rows.neighbourhoods import is_amount

_LINE_SECONDS = 4e-6


@dataclass
class Call:
    options: Namespace
    budget: Budget

    @cached_property
    def model(self) -> Model:
        model: Model = tp.load(self.options.model)
        if unit := getattr(self.options, "unit", None):
            if self.options.command != "inspect" and self.options.certificate:
                raise InputError("--unit cannot be combined with --certificate")
            model = tp.hidden_unit(model, *pair(unit, ":", "--unit takes LAYER:UNIT, such as 0:3"))
        return model

    def table(self, path: str | None) -> Any:
        if path is None:
            return None
        if path.lower().endswith(".npy"):
            return read_array(path, len(self.model.features))
        vectorizer = self.model.source and self.model.source.vectorizer
        sheet = read_texts(path, vectorizer.column) if vectorizer else self._features_in(path)
        if not sheet.cells:
            raise InputError(f"{path}: it has a header and no rows")
        return sheet

    def _features_in(self, path: str) -> Sheet:
        numeric = [f.name for f in self.model.features if isinstance(f, tp.Numeric)]
        columns = [*self.model.names, *(d.column for d in self.model.dummies)]
        labels = [value for f in self.model.features for value in getattr(f, "values", ())]
        padded = {x for x in (*columns, *labels) if isinstance(x, str) and x != x.strip()}
        return read_table(path, columns, numeric, padded.__contains__ if padded else None)

    @property
    def distribution(self) -> Any:
        path = self.options.distribution
        if path is None or not path.lower().endswith(".json"):
            return self.table(path)
        with located(path):
            if not isinstance(stated := parse_json(read_text(path)), dict):
                raise InputError('expected {"feature": {"value": probability, ...}, ...}')
            if self.options.command != "diff":  # whose features may be the other model's
                population(self.model, self.model.scope, stated)  # so an error names the file
        return stated

    @property
    def epsilon(self) -> Any:
        """A bare number is for every feature that has none of its own. A file has them all."""
        if files := [text for text in self.options.epsilon if text.lower().endswith(".npy")]:
            if len(self.options.epsilon) > 1:
                raise InputError(f"--epsilon {files[0]} is for every feature, so it stands alone")
            return read_array(files[0])
        named = self.assignments([text for text in self.options.epsilon if "=" in text])
        usual = {text for text in self.options.epsilon if "=" not in text}
        if len(usual) > 1:
            raise InputError("--epsilon is given two values")
        if not named:
            return min(usual, default=None)
        numbers = (feature.name for feature in self.model.features if is_amount(feature))
        return {name: size for name in numbers for size in usual} | named

    @property
    def given(self) -> Stated:
        """Values for some features; or if any is a condition, the condition that all hold."""
        texts = self.options.given
        values = self.assignments([text for text in texts if self._is_assignment(text)])
        conditions = [parse(text) for text in texts if not self._is_assignment(text)]
        return Junction("and", (with_values(values), *conditions)) if conditions else values

    def _is_assignment(self, text: str) -> bool:
        """Whether a text is NAME=VALUE, and not a condition such as `a == 1` or `a=1 and b=2`."""
        if not (splits := [each for each in _splits(text) if each[0] in self.model.names]):
            return False
        name, value = splits[-1]
        if value in getattr(self.model.features[self.model.scope.index(name)], "values", ()):
            return True
        if re.search(r"\b(and|or|implies)\b|[&|]", value):
            with suppress(InputError):  # it is only a value with such a word, as "R&D" is
                widened_for(self.model.scope, parse(text))
                return False
        return not value.startswith("=")

    @property
    def neighbourhood(self) -> dict[str, Any]:
        rows = self.table(self.options.around)
        return {"around": rows, "epsilon": self.epsilon, "flips": self.options.flips}

    @property
    def labels(self) -> Any:
        """An array from a file, or else the name of a column of the rows."""
        name = self.options.labels
        return read_array(name) if name and name.lower().endswith(".npy") else name

    @cached_property
    def solver(self) -> "tp.External | None":
        if self.options.solver is None:
            self.refuse("without --solver", "reads", "bits")
            return None
        self.refuse("with --solver", "engine")
        given = {name: getattr(self.options, name) for name in ("reads", "bits")}
        return tp.External(self.options.solver, **{k: v for k, v in given.items() if v is not None})

    def assignments(self, texts: list[str]) -> dict[str, str]:
        """NAME=VALUE pairs. Either side may hold "=" itself, so the model's names decide."""
        found: dict[str, str] = {}
        for text in texts:
            if not (splits := _splits(text)):
                raise InputError(f"expected NAME=VALUE, not {quoted(text)}")
            name, value = next((s for s in reversed(splits) if s[0] in self.model.names), splits[0])
            if name not in self.model.names:
                raise no_such("feature", name, self.model.names)
            if found.setdefault(name, value) != value:
                raise InputError(f"{quoted(name)} is given two values")
        return found

    def passing(self, *names: str) -> dict[str, Any]:
        """The named options that were given, and what is left of the time limit, as keywords."""
        given = {
            name: value for name in names if (value := getattr(self.options, name)) is not None
        }
        if "engine" in names and self.solver:
            given["engine"] = self.solver
        if self.options.time_limit is None:
            return given
        is_certified = getattr(self.options, "certificate", None) and names
        return given | {"time_limit": self.budget.remaining / (2 if is_certified else 1)}

    def keep_time_to_list(self, rows: Any) -> None:
        """Set time aside for a table with a line for each row, which cannot be cut short."""
        if rows is not None and self.options.output:
            lines = len(getattr(rows, "cells", rows))
            self.budget = self.budget.within(max(0, self.budget.remaining - lines * _LINE_SECONDS))

    def refuse(self, cause: str, *names: str) -> None:
        if given := [
            name
            for name in names
            if (value := getattr(self.options, name)) not in (None, []) and value is not False
        ]:
            spelt = (f"--{'if' if n == 'condition' else n}".replace("_", "-") for n in given)
            raise InputError(f"{joined(spelt)} cannot be used {cause}")


def _splits(text: str) -> list[tuple[str, str]]:
    """Each way to read a text as NAME=VALUE."""
    return [(text[: m.start()].strip(), text[m.end() :]) for m in re.finditer("=", text)]


def pair(text: str, separator: str, advice: str) -> tuple[int, int]:
    if not (match := re.fullmatch(f"([0-9]{{1,9}}){separator}([0-9]{{1,9}})", text)):
        raise InputError(advice)
    return int(match[1]), int(match[2])
