"""The text of a condition, in the spirit of pandas' `query`. It is parsed and never evaluated."""

import operator
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from threshproof.conditions.sums import Linear, col, count
from threshproof.conditions.trees import MAX_DEPTH, Condition, Junction, Stated, with_values
from threshproof.core.errors import InputError, quoted
from threshproof.core.numbers import exact

MAX_LENGTH = 100_000

_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
      | (?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")
      | (?P<quoted>`(?:[^`]|``)*`)
      | (?P<word>[^\W\d]\w*)
      | (?P<sign>[<>=!]=|\S)""",
    re.VERBOSE,
)
_KEYWORDS = {"and", "or", "not", "in", "implies"}
_SYNONYMS = {"&": "and", "|": "or", "~": "not", "=": "=="}
_CONSTANTS = {"True": True, "False": False, "None": None}
_RELATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


def parsed(condition: Stated) -> Condition:
    if isinstance(condition, Mapping):
        return with_values(condition)
    found = parse(condition) if isinstance(condition, str) else condition
    if not isinstance(found, Condition):
        raise InputError(f"{quoted(condition)} is not a condition")
    return found


def parse(text: str) -> Condition:
    """The condition that `text` states. An error names the column at which it went wrong."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"the condition is longer than {MAX_LENGTH:,} characters")
    parser = _Parser(text)
    try:
        condition = _truth(parser.implication())
        parser.expect("end")
    except InputError as error:
        place = f"condition {quoted(text)}, column {parser.next.start + 1}"
        raise InputError(f"{place}: {error}") from None
    return condition


class _Parser:
    """Recursive descent, loosest binding first. A part is a Condition, a Linear or a constant."""

    def __init__(self, text: str) -> None:
        self._tokens = [_Token("end", "", len(text))]
        for match in reversed(list(_TOKEN.finditer(text))):
            kind, word = str(match.lastgroup), match[0]
            if kind == "sign" or (kind == "word" and word in _KEYWORDS):
                kind = _SYNONYMS.get(word, word)
            self._tokens.append(_Token(kind, word, match.start()))
        self._depth = 0

    @property
    def next(self) -> _Token:
        return self._tokens[-1]

    def take(self, *kinds: str) -> _Token | None:
        return self._tokens.pop() if self.next.kind in kinds else None

    def expect(self, kind: str, wanted: str = "") -> None:
        if self.next.kind != kind:
            found = quoted(self.next.text) if self.next.text else "the end"
            wanted = wanted or ("the end" if kind == "end" else quoted(kind))
            raise InputError(f"expected {wanted} but found {found}")
        if kind != "end":
            self._tokens.pop()

    def nested(self, read: Callable[[], Any]) -> Any:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise InputError(f"it is nested more than {MAX_DEPTH} deep")
        part = read()
        self._depth -= 1
        return part

    def implication(self) -> Any:
        premise = self.junction("or", lambda: self.junction("and", self.negation))
        if self.take("implies"):
            return _truth(premise).implies(_truth(self.nested(self.implication)))
        return premise

    def junction(self, word: Any, read: Callable[[], Any]) -> Any:
        parts = [read()]
        while self.take(word):
            parts.append(read())
        return parts[0] if len(parts) == 1 else Junction(word, tuple(map(_truth, parts)))

    def negation(self) -> Any:
        return ~_truth(self.nested(self.negation)) if self.take("not") else self.comparison()

    def comparison(self) -> Any:
        left = self.sum()
        if word := self.take("in", "not"):
            if word.kind == "not":
                self.expect("in")
            among = Linear.of(left).isin(self.constants())
            return among if word.kind == "in" else ~among
        chain = []
        while relation := self.take(*_RELATIONS):
            right = self.sum()
            if isinstance(right, Linear) and not isinstance(left, Linear | Condition):
                chain.append(_RELATIONS[relation.kind](left, right))
            else:
                chain.append(_RELATIONS[relation.kind](Linear.of(left), right))
            left = right
        return Junction("and", tuple(chain)) if len(chain) > 1 else chain[0] if chain else left

    def sum(self) -> Any:
        parts = [self.product()]
        while sign := self.take("+", "-"):
            parts.append(Linear.of(self.product()) * (1 if sign.kind == "+" else -1))
        return parts[0] if len(parts) == 1 else count(*parts)

    def product(self) -> Any:
        part = self.atom()
        while sign := self.take("*", "/"):
            other = self.atom()
            part = Linear.of(part) * other if sign.kind == "*" else Linear.of(part) / other
        return part

    def atom(self) -> Any:
        if self.take("-"):
            part = -Linear.of(self.nested(self.atom))
            return part if part.terms else part.constant
        if self.take("("):
            part = self.nested(self.implication)
            self.expect(")")
            return part
        token = self.take("number", "text", "quoted", "word")
        if token is None:
            return self.expect("a value", "a feature, a value or '('")
        if token.kind == "number":
            return exact(token.text)
        if token.kind == "text":
            return re.sub(r"\\(.)", r"\1", token.text[1:-1])
        if token.kind == "quoted":
            return col(token.text[1:-1].replace("``", "`"))
        if self.next.kind == "(":
            if token.text not in ("count", "sum"):
                raise InputError(f"no function {quoted(token.text)}; there are count and sum")
            return count(*self.items(lambda: self.nested(self.implication)))
        return _CONSTANTS[token.text] if token.text in _CONSTANTS else col(token.text)

    def constants(self) -> list[Any]:
        values = self.items(self.atom)
        if any(isinstance(value, Linear | Condition) for value in values):
            raise InputError("the list after 'in' holds only values; put text in quotes")
        return values

    def items(self, read: Callable[[], Any]) -> list[Any]:
        closer = ")" if self.take("(") else "]"
        if closer == "]":
            self.expect("[")
        items = []
        while self.next.kind != closer:
            items.append(read())
            if not self.take(","):
                break
        self.expect(closer)
        return items


def _truth(part: Any) -> Condition:
    """A part where a condition is needed. A bare feature means that it is not 0."""
    if isinstance(part, Condition):
        return part
    if isinstance(part, bool):
        return Junction("and" if part else "or", ())
    if isinstance(part, Linear) and part.name is not None:
        return part != 0
    raise InputError("expected a comparison; a name with spaces or dashes goes in `backticks`")
