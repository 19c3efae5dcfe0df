"""VNN-COMP's files: a VNN-LIB 1 specification, a list of instances, and a result."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from itertools import pairwise
from operator import mul, sub, truediv
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from threshproof.conditions.sums import Linear, count
from threshproof.conditions.trees import MAX_DEPTH, Compare, Condition, Junction, atoms
from threshproof.core.budget import tick
from threshproof.core.errors import InputError, located, quoted
from threshproof.core.numbers import Number, exact
from threshproof.formats.files import PathLike, read_text

Term: TypeAlias = "str | list[Term]"
Edge: TypeAlias = tuple[Number, bool]
"""A number, and whether an input must differ from it."""

_NAME = re.compile(r"[XY]_(0|[1-9][0-9]{0,8})")
_IGNORED = ("set-logic", "set-info", "check-sat", "get-model", "exit")
_ARITHMETIC: dict[str, Any] = {"-": sub, "*": mul, "/": truediv}
_OPPOSITE: dict[str, Any] = {">=": "<", ">": "<=", "<=": ">", "<": ">="}

_number = lru_cache(4096)(exact)


@dataclass
class Spec:
    """The inputs between `lows` and `highs` whose outputs meet all of `tests` are the unsafe ones.

    The upper edges are negated, so that of two edges on one side the greater is the tighter.
    """

    inputs: dict[str, int] = field(default_factory=dict)
    outputs: dict[str, int] = field(default_factory=dict)
    lows: dict[int, Edge] = field(default_factory=dict)
    highs: dict[int, Edge] = field(default_factory=dict)
    tests: list[Condition] = field(default_factory=list)

    def declare(self, name: str) -> None:
        if not _NAME.fullmatch(name):
            raise InputError(f"{quoted(name)} is neither an input X_i nor an output Y_i")
        (self.inputs if name[0] == "X" else self.outputs)[name] = int(name[2:])

    def require(self, term: Term) -> None:
        match term:  # nearly every line has the first form
            case [("<=" | ">=") as way, str(x), str(n)] if x in self.inputs and n[0] not in "XY":
                self._bound(x, way == ">=", (_number(n) if way == ">=" else -_number(n), False))
            case ["and", *parts] | ["or", *parts] if term[0] == "and" or len(parts) == 1:
                for part in parts:
                    self.require(part)
            case _:
                whole = self._condition(term, holds=True)
                is_list = isinstance(whole, Junction) and whole.word == "and"
                for each in whole.parts if is_list else [whole]:  # type: ignore[attr-defined]
                    self._add(each)

    def _add(self, test: Condition) -> None:
        terms = (t for atom in atoms(test) if isinstance(atom, Compare) for t in atom.terms)
        if not (read := [name for name, _ in terms if name in self.inputs]):
            self.tests.append(test)
        elif isinstance(test, Compare) and len(test.terms) == 1:
            [(name, factor)] = test.terms
            edge = exact((Linear.of(test.limit) / abs(factor)).constant)
            self._bound(str(name), factor > 0, (edge, test.strict))
        else:
            raise InputError(
                f"the inputs must lie in one box, and {read[0]} is in an 'or' or in a sum"
            )

    def _bound(self, name: str, is_low: bool, edge: Edge) -> None:
        edges, place = self.lows if is_low else self.highs, self.inputs[name]
        edges[place] = max(edges[place], edge) if place in edges else edge

    def _condition(self, term: Term, *, holds: bool) -> Condition:
        """The condition that a term holds, or that it does not, with no "not" left in it."""
        match term:
            case ["not", part]:
                return self._condition(part, holds=not holds)
            case [("and" | "or") as word, *parts]:
                tests = tuple(self._condition(part, holds=holds) for part in parts)
                kind: Any = word if holds else {"and": "or", "or": "and"}[word]
                return tests[0] if len(tests) == 1 else Junction(kind, tests)
            case [(">=" | ">" | "<=" | "<") as way, left, right]:
                way = way if holds else _OPPOSITE[way]
                lead = (self._sum(left) - self._sum(right)) * (1 if way[0] == ">" else -1)
                terms = tuple((name, factor) for name, factor in lead.terms.items() if factor)
                return Compare(terms, -lead.constant, strict=len(way) == 1)
            case ["=", left, right]:
                both: Term = ["and", [">=", left, right], ["<=", left, right]]
                return self._condition(both, holds=holds)
            case [(">=" | ">" | "<=" | "<" | "=") as way, *sides] if len(sides) > 2:
                chain: list[Term] = [[way, *pair] for pair in pairwise(sides)]
                return self._condition(["and", *chain], holds=holds)
        raise InputError(f"{quoted(_text(term))} is not a comparison, an 'and' or an 'or'")

    def _sum(self, term: Term) -> Linear:
        match term:
            case str() if term in self.inputs or term in self.outputs:
                return Linear({term: 1})
            case str() if term[0].isalpha():
                raise InputError(f"{quoted(term)} is not declared")
            case str():
                return Linear({}, _number(term))
            case ["+", *parts]:
                return count(*map(self._sum, parts))
            case ["-", part]:
                return -self._sum(part)
            case [("-" | "*" | "/") as sign, first, *rest]:
                total: Linear = reduce(_ARITHMETIC[sign], map(self._sum, rest), self._sum(first))
                return total
        raise InputError(f"{quoted(_text(term))} is not a linear sum")


def read_spec(path: PathLike) -> Spec:
    """Every number means its exact decimal."""
    spec = Spec()
    with located(path):
        for line, command in _commands(read_text(path)):
            try:
                _obey(spec, command)
            except InputError as error:
                raise InputError(f"line {line}: {error}") from None
        for letter, names in (("X", spec.inputs), ("Y", spec.outputs)):
            if gaps := set(range(max(len(names), 1))).difference(names.values()):
                raise InputError(f"{letter}_{min(gaps)} is not declared")
        for side, edges in (("lower", spec.lows), ("upper", spec.highs)):
            if gaps := set(spec.inputs.values()).difference(edges):
                raise InputError(f"X_{min(gaps)} has no {side} bound")
    return spec


def _obey(spec: Spec, command: list[Term]) -> None:
    match command:
        case ["assert", term]:
            spec.require(term)
        case ["declare-const", str(name), "Real"] | ["declare-fun", str(name), [], "Real"]:
            spec.declare(name)
        case ["vnnlib-version" | "declare-network", *_]:
            raise InputError("this is VNN-LIB 2; write it with declare-const, as in version 1")
        case _ if not command or command[0] not in _IGNORED:
            raise InputError(f"{quoted(_text(command))} is no assertion or declaration of a Real")


def _commands(text: str) -> Iterator[tuple[int, list[Term]]]:
    """The outermost lists, each with the line on which it starts."""
    stack: list[list[Term]] = []
    start = 0
    for number, line in enumerate(text.replace("(", " ( ").replace(")", " ) ").split("\n"), 1):
        for token in line.partition(";")[0].split():
            if token == "(":
                start = start if stack else number
                stack.append([])
                if len(stack) > MAX_DEPTH:
                    raise InputError(f"line {number}: it is nested more than {MAX_DEPTH} deep")
            elif not stack:
                raise InputError(f"line {number}: {quoted(token)} is outside any command")
            elif token != ")":
                stack[-1].append(token)
            elif len(stack) > 1:
                stack[-2].append(stack.pop())
            else:
                tick(1)
                yield start, stack.pop()
    if stack:
        raise InputError(f"line {start}: a bracket is never closed")


def _text(term: Term) -> str:
    return term if isinstance(term, str) else f"({' '.join(map(_text, term))})"


class Instance(NamedTuple):
    """One line of a list. The two names are relative to the list's `folder`."""

    folder: Path
    network: str
    spec: str
    seconds: float

    @property
    def paths(self) -> list[Path]:
        """The competition publishes its files gzipped, and lists them without the ending."""
        paths = (self.folder / name for name in (self.network, self.spec))
        pairs = ((path, Path(f"{path}.gz")) for path in paths)
        return [zipped if zipped.exists() and not path.exists() else path for path, zipped in pairs]


def read_instances(path: PathLike) -> list[Instance]:
    instances = []
    with located(path):
        lines = csv.reader(io.StringIO(read_text(path), newline=""), skipinitialspace=True)
        try:
            for cells in filter(any, lines):
                if len(cells) != 3 or not 0 <= (seconds := exact(cells[2])) < 2**40:
                    raise InputError("expected a network, a spec and a number of seconds")
                network, spec = cells[0].strip(), cells[1].strip()
                instances.append(Instance(Path(path).parent, network, spec, float(seconds)))
        except (InputError, csv.Error) as error:
            raise InputError(f"line {lines.line_num}: {error}") from None
        if not instances:
            raise InputError("it lists no instance")
    return instances


def inputs_in(result: str) -> dict[str, float]:
    """The inputs in the text of a result file."""
    pairs = re.findall(r"\((X_[0-9]+) (\S+?)\)", result)
    return {name: float(value) for name, value in pairs}
