"""One claim's fields, read against the model."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from .gates import Domain, Number, Rejected, require
from .model import Model
from .proofs import check_empty, passes
from .regions import Narrowing, Region, corners
from .wording import FEW, abridged, joined

Literals = frozenset[tuple[int, Number]]
MAX_STATES = 2**22
_MOST_SHOWN = 24  # features


class TooLarge(Rejected):
    """Checking the claim would take more memory than is allowed."""


class Claim:
    def __init__(
        self, model: Model, fields: dict[str, Any], version: int, tick: Callable[[], None]
    ) -> None:
        self.model, self.gates, self.fields = model, model.gates, fields
        self.version, self.tick = version, tick

    @cached_property
    def domains(self) -> list[Domain]:
        """What each feature can be, if the rules say no more than that. Otherwise all it has."""
        return self._allowed.domains if self.is_boxed else self.gates.domains

    @property
    def is_boxed(self) -> bool:
        """Whether each rule is about one feature. Version 1 made no use of that."""
        if not self.model.rules or self.version == 1:
            return not self.model.rules
        return not self._allowed.facts and all(self._allowed.domains)

    @cached_property
    def _allowed(self) -> Narrowing:
        return Narrowing(self.gates, self.model.allowed(), self.gates.domains)

    def label(self, key: str) -> tuple[int, str]:
        """A class's position, and the class in words."""
        place = self.model.label(self.fields[key])
        return place, f"class {self.model.classes[place]!r}"

    def whole(self, key: str) -> int:
        require(self.fields[key] >= 0, f"{key} is not a count")
        return int(self.fields[key])

    def lacking(self, objection: str, caveat: str) -> str:
        """Version 1 asked less of some claims. Such a claim stands, and says what it lacks."""
        require(self.version == 1, objection)
        return f" ({caveat})"

    def codes(self, values: dict[str, Any]) -> dict[int, Number]:
        places = zip(map(self.model.index, values), values.values(), strict=True)
        return {place: self.model.features[place].code(value) for place, value in places}

    def box(self, spans: dict[str, Any]) -> dict[int, Domain]:
        places = zip(map(self.model.index, spans), spans.values(), strict=True)
        return {place: self.model.features[place].cut_to(ends) for place, ends in places}

    def box_text(self, box: dict[int, Domain]) -> str:
        shown = sorted(box)[: FEW if len(box) > _MOST_SHOWN else None]
        limits = ((self.model.features[place], box[place]) for place in shown)
        parts = [f"{f.name!r} is {joined(abridged(f.words(own)), 'or')}" for f, own in limits]
        parts += [f"{len(box) - FEW} more features in the certificate"] * (len(shown) < len(box))
        return f"({'; '.join(parts) or 'no value is fixed'})"

    def text(self, codes: Iterable[tuple[int, Number]]) -> str:
        return self.box_text({place: [(code, code)] for place, code in codes})

    def ruled(self, gate: str) -> str:
        return self.gates.at_least([gate, self.model.allowed()]) if self.model.rules else gate

    def point(self, values: dict[str, Any], gate: str) -> list[Number]:
        """The row, or the row with some values changed, which must be allowed and pass `gate`."""
        self.tick()
        codes = self.codes(self.fields.get("row", {}) | values)
        require(len(codes) == len(self.model.features), "a row leaves out a feature")
        point = [code for _, code in sorted(codes.items())]
        require(passes(self.gates, self.ruled(gate), point), "a row is not as the claim needs")
        return point

    def empty(self, gate: str, steps: Any, box: dict[int, Domain], *ball: Any) -> None:
        domains = [box.get(feature, whole) for feature, whole in enumerate(self.gates.domains)]
        check_empty(self.gates, gate, Region(domains, *ball), steps, self.tick)

    def gains(self, gate: str, literals: Literals) -> tuple[dict[tuple[int, Number], int], int]:
        """For a gate over features: what each literal adds to the worst case, and what must be."""
        total, strict = self.gates.known[gate]
        require(not total.links, "the claim needs a model with no hidden layer")
        least = {
            f: min(total.term(f, code) for code in corners(self.gates, total, f, self.domains[f]))
            for f in {*total.slopes, *total.tables}
        }
        gains = {(f, code): total.term(f, code) - least.get(f, 0) for f, code in literals}
        need = -total.constant - sum(least.values())
        scale = math.lcm(need.denominator, *(gain.denominator for gain in gains.values()))
        return {key: int(gain * scale) for key, gain in gains.items()}, int(need * scale) + strict

    def literals(self, box: dict[int, Number], domains: list[Domain]) -> Literals:
        """Every value of every feature's domain, or just its value in `box`."""
        spans = [(f, span) for f, domain in enumerate(domains) if f not in box for span in domain]
        is_finite = all(self.gates.kinds[f] == "int" for f, _ in spans)
        if not is_finite or sum(b - a for _, (a, b) in spans) > MAX_STATES:
            raise TooLarge("the features have too many values to list")
        return frozenset(
            [*box.items(), *((f, c) for f, (a, b) in spans for c in range(int(a), int(b) + 1))]
        )
