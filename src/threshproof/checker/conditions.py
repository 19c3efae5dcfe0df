"""A condition as a gate, and in words."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from .features import Feature
from .gates import Gates, Number, Sum, above, add, floor, nearest, number, over, require
from .shapes import NUMBER
from .wording import abridged, joined, short


@dataclass
class Conditions:
    gates: Gates
    features: list[Feature]
    axis: list[int]
    index: Callable[[str], int]

    def read(self, tree: list[Any]) -> tuple[str, str]:
        """A condition's gate, and its text."""
        word, *parts = tree
        if word == "in":
            return self._among(self.index(parts[0]), parts[1])
        if word in (">", ">="):
            return self._comparison(parts[0], word == ">", number(parts[1]))
        names, texts = [], []
        for part in parts:
            name, text = self.read(part)
            names.append(name)
            texts.append(f"({text})" if word == "not" or part[0] in ("and", "or") else text)
        if word == "not":
            return self.gates.negation(names[0]), f"not {texts[0]}"
        text = (
            f" {word} ".join(abridged(texts, "{} more tests in the certificate"))
            or str(word == "and").lower()
        )
        return self.gates.at_least(names, int(word == "or")), text

    def _among(self, place: int, values: list[Any]) -> tuple[str, str]:
        feature = self.features[place]
        if feature.is_numeric:  # a number that the feature cannot be matches nothing
            bits = feature.saved.get("bits", ())  # its values, if it was binary before widening
            texts = [str(bits.index(v) if v in bits else v) for v in values if v is not None]
            require(all(map(NUMBER.fullmatch, texts)), f"{feature.name!r} is a number")
            codes = list(map(number, texts))
            codes = codes if feature.kind == "int" else [nearest(c, feature.kind) for c in codes]
            codes = list(filter(feature.has, codes))
            codes += [feature.gap] if None in values and feature.gap is not None else []
        else:
            codes = [feature.code(value) for value in values]
        words = joined(abridged(map(feature.word, codes)), "or")
        text = f"{feature.name!r} is {f'({words})' if codes[1:] else words}" if codes else "false"
        return self.gates.within(self.axis[place], [(code, code) for code in codes]), text

    def _comparison(self, terms: list[Any], strict: bool, limit: Number) -> tuple[str, str]:
        """A sum against a limit. It is false when a feature in the sum is missing."""
        gates, factors = self.gates, [number(factor) for _, factor in terms]
        kind, shown = "int", limit
        if factors in ([1], [-1]) and isinstance(name := terms[0][0], str):
            kind = self.features[self.index(name)].kind
            if kind != "int":  # the same test of a lone float, with a limit of its own type
                shown = floor(limit, kind) if strict else -floor(-limit, kind)
        scale = math.lcm(limit.denominator, *(factor.denominator for factor in factors))
        sign = -1 if factors and factors[0] < 0 else 1  # so that -x >= -3 reads x <= 3
        parts, texts, present = [], [], []
        for (operand, _), factor in zip(terms, factors, strict=True):
            if isinstance(operand, str):
                feature, axis = self.features[self.index(operand)], self.axis[self.index(operand)]
                require(feature.is_numeric, f"{operand!r} is not a number")
                part, item = Sum({axis: 1}, {}, {}, 0), repr(operand)
                present += [] if feature.gap is None else [gates.within(axis, feature.numbers)]
            else:
                name, item = self.read(operand)
                part, item = over([(name, 1)], 0), f"({item})"
            parts.append((int(factor * scale), part))
            size = "" if factor in (1, -1) else f"{short(max(factor, -factor))} * "
            texts.append(f" {'-' if sign * factor < 0 else '+'} {size}{item}")
        text = "".join(abridged(texts, " + {} more terms in the certificate"))
        relation = (">" if sign > 0 else "<") + "=" * (not strict)
        text = f"{text[3:] or 0} {relation} {short(sign * shown, kind)}"
        total = add(parts, -int(limit * scale))
        if len(total.slopes) == 1 and all(isinstance(operand, str) for operand, _ in terms):
            [(axis, slope)] = total.slopes.items()  # a lone feature is written as a step
            edge, kind = Fraction(-total.constant, slope), gates.kinds[axis]
            cut = above(edge, kind) if strict == (slope > 0) else -floor(-edge, kind)
            scores = (0, 1) if slope > 0 else (1, 0)
            total, strict = Sum({}, {axis: ((cut,), scores)}, {}, -1), False
        return gates.at_least([*present, gates.gate(total, strict)]), text
