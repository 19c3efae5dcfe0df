"""Reading linear OPB, as the pseudo-Boolean competitions write it."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from threshproof.core.budget import paced
from threshproof.core.errors import InputError, located, quoted
from threshproof.core.numbers import Number, exact
from threshproof.model.features import Binary
from threshproof.model.layers import Layer
from threshproof.model.model import MAX_FEATURES, Model
from threshproof.model.neuron import Neuron

_DECLARED = re.compile(r"\*\s*#variable=\s*([0-9]{1,12})\b(?:\s*#constraint=\s*([0-9]{1,12})\b)?")
_NAMED = re.compile(r'\* x([0-9]{1,12}) is ("(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-f]{4})*")$')
_DIRECTIVE = re.compile(
    r"(?:\*+\s*(?:c\s+)?|c\s+)"
    r"(p\s+show|p\s+weight|must multiply by|(?:ind|show|vp|w|xor)(?=:?\s+[-+~]?x?[0-9]+(?!\S)))"
    r":?(?!\S)(.*)",
    re.IGNORECASE,
)
"""Model counters read these comments as part of the question."""
_VARIABLE = re.compile(r"([-~]?)x?([1-9][0-9]{0,11})", re.IGNORECASE)
_LITERAL = re.compile(r"(~?)x([1-9][0-9]{0,11})", re.IGNORECASE)
_WORD = re.compile(r"[<>]=?|[=;]|[^\s<>=;:]+:?|:")
_SIGNS = {">=": (1,), ">": (1,), "<=": (-1,), "<": (-1,), "=": (1, -1)}
_MOST_CELLS = 2**24
"""The most weights, zeros included, of a layer that no array can hold exactly."""

Words = list[tuple[int, str]]
"""Words, each after the number of its line."""


class _Test(NamedTuple):
    weights: dict[int, Number]
    threshold: Number
    strict: bool


class _Directive(NamedTuple):
    line: int
    kind: str
    words: list[str]


def read_opb(text: str) -> Model:
    """The model whose class 1 is "every constraint holds". One inequality is a neuron.

    Variables keep their names x1, x2, ..., unless `encode`'s comments name them. An objective, a
    projection or a weight asks another question, and is refused unless it changes nothing.
    """
    size, header, announced, names, words, directives = 0, 0, 0, {}, [], []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if declared := _DECLARED.match(line):
            header, size, announced = number, int(declared[1]), int(declared[2] or 0)
        elif named := _NAMED.match(line):
            names[int(named[1])] = json.loads(named[2])
        elif found := _DIRECTIVE.match(line):
            directives.append(_Directive(number, found[1].lower().split()[-1], found[2].split()))
        elif not line.startswith("*"):
            words += [(number, word) for word in _WORD.findall(line)]
    constraints = []
    for statement in _statements(words):
        (number, first), *rest = statement
        if first.lower() in ("min:", "max:"):
            with located(f"line {number}"):
                size = max([size, *_idle_variables([word for _, word in rest])])
        elif first.lower() in ("preserve:", "preserved:"):
            directives.append(_Directive(number, "show", [word for _, word in rest]))
        else:
            constraints.append(_tests(statement))
    if not constraints:
        raise InputError("expected a constraint that ends in ';', such as '+3 x1 -2 x2 >= 1 ;'")
    tests = [test for constraint in constraints for test in constraint]
    size = max(size, *(max(test.weights, default=0) for test in tests))
    if size > MAX_FEATURES:
        raise InputError(f"it has {size:,} variables; the limit is {MAX_FEATURES:,}")
    if announced > len(constraints):
        raise InputError(
            f"line {header}: it announces {announced:,} constraints, and has {len(constraints):,}; "
            "if none was lost, correct that line"
        )
    _check_directives(directives, size)
    features = [names.get(variable, f"x{variable}") for variable in range(1, size + 1)]
    if len(tests) == 1:
        [(weights, threshold, strict)] = tests
        return Neuron(_row(weights, size), threshold, strict=strict, names=features)
    biases, strictness = [-test.threshold for test in tests], [test.strict for test in tests]
    layers = Layer(_matrix(tests, size), biases, strict=strictness)
    return Model(map(Binary, features), [layers, Layer([[1] * len(tests)], [-len(tests)])])


def _idle_variables(objective: list[str]) -> list[int]:
    """The variables of an objective, which must be the same for every solution."""
    if any(word in _SIGNS for word in objective):
        raise InputError("the objective does not end in ';'")
    literals = list(map(_LITERAL.fullmatch, objective))
    factors = [word for word, literal in zip(objective, literals, strict=True) if not literal]
    if any(literals) and (literals[0] or any(map(exact, factors))):
        raise InputError(
            "an objective is not supported; remove it to ask about all solutions, "
            "or make it a constraint to ask about those within a bound"
        )
    return [int(literal[2]) for literal in literals if literal]


def _check_directives(directives: list[_Directive], size: int) -> None:
    """Only a projection on every variable, and the weight 1 on both literals, change nothing."""
    projections = [each for each in directives if each.kind in ("show", "ind", "vp")]
    shown = [_VARIABLE.fullmatch(w) for each in projections for w in each.words if w != "0"]
    if projections and {x and int(x[2]) for x in shown} != set(range(1, size + 1)):
        raise InputError(
            f"line {projections[0].line}: a projection is not supported; "
            f"remove it to count the solutions over all {size:,} variables"
        )
    lines: dict[tuple[bool, int], int] = {}
    for line, kind, words in directives:
        if kind in ("xor", "by"):
            noun = "an xor constraint" if kind == "xor" else "a factor on the count"
            raise InputError(f"line {line}: {noun} is not supported")
        if kind in ("w", "weight"):
            literal = _VARIABLE.fullmatch(words[0]) if words else None
            if not literal or not re.fullmatch(r"1(\.0*)?( 0)?", " ".join(words[1:])):
                raise _weighted(line)
            lines[bool(literal[1]), int(literal[2])] = line
    for (is_negated, variable), line in lines.items():
        if (not is_negated, variable) not in lines:  # some counters then give the other 1 - w
            raise _weighted(line)


def _weighted(line: int) -> InputError:
    return InputError(
        f"line {line}: a weight on a literal is not supported; remove it to count each solution "
        "once, or give bounds a distribution"
    )


def _statements(words: Words) -> Iterator[Words]:
    start = 0
    for place, (_, word) in enumerate(paced(words)):
        if word == ";":
            if place > start:
                yield words[start:place]
            start = place + 1
    if start < len(words):
        raise InputError(f"line {words[start][0]}: expected a constraint that ends in ';'")


def _tests(statement: Words) -> list[_Test]:
    """A constraint as tests `>=` or `>`. An equality is two."""
    first, word = statement[0]
    if word.lower() == "soft:" or word.startswith("["):
        raise InputError(f"line {first}: soft constraints (WBO) are not supported")
    place = next((place for place, (_, word) in enumerate(statement) if word in _SIGNS), None)
    if place is None or place != len(statement) - 2:
        line = first if place is None else statement[place][0]
        raise InputError(f"line {line}: expected >=, <= or =, then one number, then ';'")
    *terms, (_, relation), (number, limit) = statement
    with located(f"line {number}"):
        threshold = exact(limit)
    weights: dict[int, Number] = {}
    for (number, factor), (_, word) in zip(terms[::2], statement[1::2], strict=False):
        with located(f"line {number}"):
            if _LITERAL.fullmatch(factor):
                raise InputError("each term must be a number and one variable, with no product")
            weight, literal = exact(factor), _LITERAL.fullmatch(word)
            if not literal:
                raise InputError(f"expected a variable such as x1 or ~x1, not {quoted(word)}")
        if literal[1]:
            threshold, weight = threshold - weight, -weight
        weights[int(literal[2])] = weights.get(int(literal[2]), 0) + weight
    return [
        _Test({x: sign * w for x, w in weights.items()}, sign * threshold, "=" not in relation)
        for sign in _SIGNS[relation]
    ]


def _row(weights: dict[int, Number], size: int) -> list[Number]:
    return [weights.get(variable, 0) for variable in range(1, size + 1)]


def _matrix(tests: list[_Test], size: int) -> Any:
    """A sparse matrix, as most constraints read few variables, if floats hold each weight."""
    entries = [(row, x - 1, w) for row, test in enumerate(tests) for x, w in test.weights.items()]
    if entries and all(w.denominator == 1 and abs(w.numerator) <= 2**53 for _, _, w in entries):
        from scipy.sparse import csr_array

        rows, columns, weights = zip(*entries, strict=True)
        return csr_array((list(map(float, weights)), (rows, columns)), (len(tests), size))
    if len(tests) * size > _MOST_CELLS:
        raise InputError(
            "with a weight that is a fraction or above 2^53, "
            f"constraints times variables can be at most {_MOST_CELLS:,}"
        )
    return [_row(test.weights, size) for test in paced(tests)]
