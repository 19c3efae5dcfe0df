"""VNN-COMP's files: a VNN-LIB specification of version 1 or 2, and a list of instances."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from itertools import pairwise, product
from operator import mul, sub, truediv
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from threshproof.conditions.sums import Linear, count
from threshproof.conditions.trees import MAX_DEPTH, Compare, Condition, Junction, atoms
from threshproof.core.axes import LARGEST, Axis, Dtype
from threshproof.core.budget import paced, tick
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

_FLOATS: dict[str, Dtype] = {"float32": "float32", "float64": "float64"}
_TOKEN = re.compile(r'"[^"]*"|;.*|[()]|(?:[^\s()";\[]|\s*\[[^\]();]*\])+|\S')
"""Text in quotes, a comment, a bracket, or a word with its indices, such as X [0, 1]."""
_TYPE_AND_SHAPE = re.compile(r"(\w+)\[((?:[0-9]{1,9},)*[0-9]{1,9})?\]")
_MOST_ENTRIES = 2**20
_MOST_BOXES = 10_000

_number = lru_cache(4096)(exact)


class Variable(NamedTuple):
    """The input or the output as VNN-LIB 2 declares it. `node` is its name in the ONNX file."""

    name: str
    type: str
    shape: tuple[int, ...]
    node: str | None

    @property
    def dtype(self) -> Dtype | None:
        """The type in which it is compared with numbers, or None if it is real."""
        return _FLOATS.get(self.type)

    def entries(self) -> list[str]:
        """The entries' names, in row-major order. A scalar goes by its own name."""
        places = paced(list(product(*map(range, self.shape))))
        return [f"{self.name}[{','.join(map(str, x))}]" if x else self.name for x in places]


@dataclass
class UnsafeCase:
    """The inputs between `lows` and `highs` whose outputs meet all of `tests` are unsafe.

    The upper edges are negated, so that of two edges on one side the greater is the tighter.
    """

    lows: dict[int, Edge] = field(default_factory=dict)
    highs: dict[int, Edge] = field(default_factory=dict)
    tests: list[Condition] = field(default_factory=list)

    @property
    def unsafe(self) -> Condition:
        return self.tests[0] if len(self.tests) == 1 else Junction("and", tuple(self.tests))

    @property
    def is_empty(self) -> bool:
        for place in self.lows.keys() & self.highs.keys():
            (low, low_is_open), (high, high_is_open) = self.lows[place], self.highs[place]
            if low > -high or (low == -high and (low_is_open or high_is_open)):
                return True
        return False

    def bound(self, place: int, is_low: bool, edge: Edge) -> None:
        edges = self.lows if is_low else self.highs
        edges[place] = max(edges[place], edge) if place in edges else edge

    def narrow(self, other: "UnsafeCase") -> "UnsafeCase":
        """Require all that another case does, too."""
        for is_low, edges in ((True, other.lows), (False, other.highs)):
            for place, edge in paced(edges.items()):
                self.bound(place, is_low, edge)
        self.tests += other.tests
        return self


def _in_both(cases: list[UnsafeCase], others: Sequence[UnsafeCase]) -> list[UnsafeCase]:
    """The intersection of two unions. It uses up `cases`."""
    if len(others) == 1:
        return [case.narrow(others[0]) for case in cases]
    if len(cases) * len(others) > _MOST_BOXES:
        raise InputError(f"its inputs lie in more than {_MOST_BOXES:,} boxes")
    return [UnsafeCase().narrow(case).narrow(other) for case, other in product(cases, others)]


def _distinct(cases: list[UnsafeCase]) -> list[UnsafeCase]:
    """One case for each box that holds anything, unless none does."""
    if len(cases) < 2:
        return cases
    alike: dict[object, list[UnsafeCase]] = {}
    for case in [case for case in cases if not case.is_empty] or cases[:1]:
        tick(len(case.lows))
        box = frozenset(case.lows.items()), frozenset(case.highs.items())
        alike.setdefault(box, []).append(case)
    for first, *rest in alike.values():
        if rest:
            first.tests = [Junction("or", tuple(case.unsafe for case in (first, *rest)))]
    return [first for first, *_ in alike.values()]


@dataclass
class Spec:
    """An input is unsafe if it is so in any of the `cases`.

    `inputs` and `outputs` give each name's position. Tests call them X_i and Y_i, whatever the
    file does. `variables` has the input and the output of version 2, and is empty in version 1.
    """

    inputs: dict[str, int] = field(default_factory=dict)
    outputs: dict[str, int] = field(default_factory=dict)
    cases: list[UnsafeCase] = field(default_factory=lambda: [UnsafeCase()])
    variables: tuple[Variable, ...] = ()

    def declare(self, name: str) -> None:
        if self.variables:
            raise InputError("declare-const and declare-network cannot be mixed")
        if not _NAME.fullmatch(name):
            raise InputError(f"{quoted(name)} is neither an input X_i nor an output Y_i")
        (self.inputs if name[0] == "X" else self.outputs)[name] = int(name[2:])

    def declare_network(self, parts: list[Term]) -> None:
        if self.variables:
            raise InputError("it declares a second network, and a spec may speak of only one")
        if self.inputs or self.outputs:
            raise InputError("declare-const and declare-network cannot be mixed")
        kinds = [part[0] for part in parts if part]
        for kind in ("declare-hidden", "equal-to", "isomorphic-to"):
            if kind in kinds:
                raise InputError(f"{kind} is not read; a spec has one network's input and output")
        if kinds != ["declare-input", "declare-output"] or len(parts) != 2:
            raise InputError("a network must have one declare-input and then one declare-output")
        given, made = self.variables = tuple(map(_variable, parts))
        if given.name == made.name:
            raise InputError(f"{quoted(given.name)} is declared twice")
        self.inputs = {name: place for place, name in enumerate(given.entries())}
        self.outputs = {name: place for place, name in enumerate(made.entries())}

    def require(self, term: Term) -> None:
        match term:  # nearly every line has the first form
            case [("<=" | ">=") as way, str(x), str(n)] if x in self.inputs and not n[0].isalpha():
                edge = _edge(self._dtype("X"), _number(n) if way == ">=" else -_number(n), False)
                tick(len(self.cases))
                for case in self.cases:
                    case.bound(self.inputs[x], way == ">=", edge)
            case ["and", *parts] | ["or", *parts] if term[0] == "and" or len(parts) == 1:
                for part in parts:
                    self.require(part)
            case _:
                self.cases = _in_both(self.cases, self._cases(self._condition(term, holds=True)))

    def _dtype(self, name: str) -> Dtype | None:
        return self.variables["XY".index(name[0])].dtype if self.variables else None

    def _cases(self, test: Condition) -> list[UnsafeCase]:
        """A condition as a union of boxes. A part that speaks only of outputs stays whole."""
        if isinstance(test, Junction) and test.word == "and":
            return reduce(_in_both, map(self._cases, test.parts), [UnsafeCase()])
        terms = (t for atom in atoms(test) if isinstance(atom, Compare) for t in atom.terms)
        if not any(str(name)[0] == "X" for name, _ in terms):
            return [UnsafeCase(tests=[test])]
        if isinstance(test, Junction):
            return [case for part in test.parts for case in self._cases(part)]
        assert isinstance(test, Compare)
        if len(test.terms) > 1:
            raise InputError(
                f"the inputs must lie in boxes, and {quoted(str(test))} "
                "ties an input to another variable"
            )
        [(name, factor)], case = test.terms, UnsafeCase()
        limit = exact((Linear.of(test.limit) / abs(factor)).constant)
        case.bound(int(str(name)[2:]), factor > 0, _edge(self._dtype("X"), limit, test.strict))
        return [case]

    def _compared(self, high: Term, low: Term, *, strict: bool) -> Compare:
        """A float is compared with the float nearest to a number, as version 2 has it."""
        lead = self._sum(high) - self._sum(low)
        limit = -lead.constant
        for dtype in {self._dtype(str(name)) for name in lead.terms}:
            if dtype is None:
                continue
            for side in (high, low):
                if not _is_exact(side):
                    raise InputError(
                        f"{quoted(_text(side))} is arithmetic in {dtype}, whose rounding is not "
                        "modelled; declare the variables as real to have it exact"
                    )
            limit = _edge(dtype, limit, False)[0]
        terms = tuple((name, factor) for name, factor in lead.terms.items() if factor)
        return Compare(terms, limit, strict=strict)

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
                high, low = (left, right) if way[0] == ">" else (right, left)
                return self._compared(high, low, strict=len(way) == 1)
            case ["!=", left, right]:
                return self._condition(["=", left, right], holds=not holds)
            case ["=" | "==", left, right]:
                both: Term = ["and", [">=", left, right], ["<=", left, right]]
                return self._condition(both, holds=holds)
            case [(">=" | ">" | "<=" | "<" | "=") as way, *sides] if len(sides) > 2:
                chain: list[Term] = [[way, *pair] for pair in pairwise(sides)]
                return self._condition(["and", *chain], holds=holds)
        raise InputError(f"{quoted(_text(term))} is not a comparison, an 'and' or an 'or'")

    def _sum(self, term: Term) -> Linear:
        match term:
            case str() if term in self.inputs:
                return Linear({f"X_{self.inputs[term]}": 1})
            case str() if term in self.outputs:
                return Linear({f"Y_{self.outputs[term]}": 1})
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


@lru_cache(4096)
def _edge(dtype: Dtype | None, number: Number, is_open: bool) -> Edge:
    """A lower bound on a real as it is, and one on a float as the least float that meets it."""
    if dtype is None:
        return number, is_open
    if max(number, -number) > LARGEST[dtype]:
        raise InputError(f"a number is too large for {dtype}")
    axis = Axis((), dtype)
    nearest = axis.nearest(number)
    return axis.above(nearest) if is_open else nearest, False


def _is_exact(term: Term) -> bool:
    """Whether a sum is one variable or number, whose sign may be changed."""
    match term:
        case ["-", part] | ["*", "-1" | "-1.0" | "1" | "1.0", part]:
            return _is_exact(part)
    return isinstance(term, str)


def _variable(declaration: Term) -> Variable:
    match declaration:
        case [_, str(name), str(kind), *rest] if name[0].isalpha() and "[" not in name:
            node = _text(rest[0]) if rest else '""'
            found = _TYPE_AND_SHAPE.fullmatch(kind)
            if found and len(rest) < 2 and node[0] == '"':
                if found[1] not in ("real", "Real", *_FLOATS):
                    raise InputError(
                        f"{quoted(name)} has the type {found[1]}, and not real, float32 or float64"
                    )
                shape = tuple(map(int, found[2].split(","))) if found[2] else ()
                if 0 in shape or math.prod(shape) > _MOST_ENTRIES:
                    raise InputError(f"{quoted(name)} must have 1 to {_MOST_ENTRIES:,} entries")
                return Variable(name, found[1], shape, node[1:-1] or None)
    raise InputError(f"{quoted(_text(declaration))} does not give a name, a type and a shape")


def read_spec(path: PathLike) -> Spec:
    """A number means its exact decimal, unless it is compared with a declared float."""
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
        spec.cases = _distinct(spec.cases)
        for number, case in enumerate(spec.cases, 1):
            for side, edges in (("lower", case.lows), ("upper", case.highs)):
                if len(edges) < len(spec.inputs):
                    name = next(name for name, place in spec.inputs.items() if place not in edges)
                    where = f" in box {number}" * (len(spec.cases) > 1)
                    raise InputError(f"{name} has no {side} bound{where}")
    return spec


def _obey(spec: Spec, command: list[Term]) -> None:
    match command:
        case ["assert", term]:
            spec.require(term)
        case ["declare-const", str(name), "Real"] | ["declare-fun", str(name), [], "Real"]:
            spec.declare(name)
        case ["vnnlib-version", str(version)]:
            if not re.fullmatch(r"<2\.[0-9]+>", version):
                raise InputError(f"the version is {quoted(version)}, and only <2.x> is known")
        case ["declare-network", str(), *parts]:
            spec.declare_network(parts)
        case _ if not command or command[0] not in _IGNORED:
            raise InputError(f"{quoted(_text(command))} is no assertion or declaration of a Real")


def _commands(text: str) -> Iterator[tuple[int, list[Term]]]:
    """The outermost lists, each with the line on which it starts."""
    stack: list[list[Term]] = []
    start = 0
    for number, line in enumerate(text.split("\n"), 1):
        for token in _tokens(line):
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


def _tokens(line: str) -> list[str]:
    if "[" not in line and '"' not in line:  # several times quicker
        return line.partition(";")[0].replace("(", " ( ").replace(")", " ) ").split()
    tokens = (token for token in _TOKEN.findall(" ".join(line.split())) if token[0] != ";")
    return [token if token[0] == '"' else token.replace(" ", "") for token in tokens]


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
    """The inputs in the text of a result file of either version, as X_0, X_1, ..."""
    if headed := re.search(r"\]\n([^\[]*)\n.*\[", result):
        return {f"X_{place}": float(x) for place, x in enumerate(headed[1].split())}
    pairs = re.findall(r"\((X_[0-9]+) (\S+?)\)", result)
    return {name: float(value) for name, value in pairs}
