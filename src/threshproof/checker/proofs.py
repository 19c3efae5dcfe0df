"""Whether a gate passes at a point, and the proof that it passes nowhere in a region."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from .clauses import System, check_clauses
from .gates import Domain, Gates, Number, above, add, floor, holds, number, require
from .regions import Narrowing, Region, extremes


def inputs_of(gates: Gates, output: str) -> list[str]:
    """The gates on which `output` depends, itself included, each after those that it reads."""
    needed = {output}
    for name in reversed(gates.known):
        needed.update(gates.known[name][0].links if name in needed else ())
    return [name for name in gates.known if name in needed]


def passes(gates: Gates, output: str, point: Sequence[Number]) -> bool:
    on: dict[str, bool] = {}
    for name in inputs_of(gates, output):
        total, strict = gates.known[name]
        value = total.constant + sum(
            total.term(f, point[f]) for f in {*total.slopes, *total.tables}
        )
        value += sum(weight * on[link] for link, weight in total.links.items())
        on[name] = value > 0 if strict else value >= 0
    return on[output]


def check_empty(
    gates: Gates, output: str, region: Region, steps: Any, tick: Callable[[], None]
) -> None:
    """Follow a proof's splits in preorder. Bounds, a mix or clauses must refute each leaf."""
    if steps and steps[0][0] == "narrow":
        narrowing = Narrowing(gates, output, region.domains)
        if not all(narrowing.domains):
            return
        (output, region), steps = narrowed(narrowing, region, *steps[0][1:]), steps[1:]
    names = inputs_of(gates, output)
    stack: list[tuple[Region, dict[str, bool], dict[str, Any]]] = [(region, {output: True}, {})]
    for step in steps:
        tick()
        require(stack, "a proof has steps to spare")
        region, assumed, spans = stack.pop()
        match step:
            case ["gate", name, value] if name in names:
                stack += [(region, assumed | {name: side}, spans) for side in (not value, value)]
            case ["feature", feature, first, second] if 0 <= feature < len(region.domains):
                halves = [[(number(a), number(b)) for a, b in half] for half in (second, first)]
                _check_cover(gates.kinds[feature], region.domains[feature], halves)
                for half in halves:
                    domains = [*region.domains[:feature], half, *region.domains[feature + 1 :]]
                    stack.append((region._replace(domains=domains), assumed, {}))
            case ["bounds"] | ["mix", _]:
                mix = step[1] if step[1:] else []
                require(all(name in names for name, _ in mix), "a mix does not fit the model")
                require(
                    _is_impossible(gates, names, region, assumed, spans, mix, tick),
                    "a proof step fails",
                )
            case ["clauses", listed, cuts, learnt]:
                if found := intervals(gates, names, region, assumed, spans, tick):
                    check_clauses(System(gates, region, found[0], listed, cuts), learnt, tick)
            case _:
                require(False, "a proof step does not fit the model")
    require(not stack, "a proof is unfinished")


def narrowed(narrowing: Narrowing, region: Region, kept: Any, *ball: Any) -> tuple[str, Region]:
    """A smaller question that has every point of the old one: some facts, in a box and a ball."""
    gates, facts = narrowing.gates, narrowing.facts
    require({*map(tuple, kept)} <= {*facts}, "a proof assumes what does not follow")
    if ball:
        centre, radius = list(map(number, ball[0])), ball[1]
        require(len(centre) == len(region.domains) and radius >= 0, "a ball does not fit the model")
        pairs = zip(narrowing.domains, centre, strict=True)
        free = sum(domain != [(code, code)] for domain, code in pairs)
        is_near = (narrowing.keeps_near(fact, centre, radius) for fact in facts)
        require(free <= radius or any(is_near), "a ball leaves out some inputs")
        region = Region([], centre, radius)
    output = gates.at_least(name if value else gates.negation(name) for name, value in kept)
    return output, region._replace(domains=narrowing.domains)


def _check_cover(kind: str, domain: Domain, halves: list[Domain]) -> None:
    spans = sorted(halves[0] + halves[1])
    require(
        all(halves) and all(floor(a, kind) == a <= b == floor(b, kind) for a, b in spans),
        "bad split",
    )
    for code, high in domain:
        for start, stop in spans:
            code = above(stop, kind) if start <= code <= stop else code
        require(code > high, "a split leaves out some values")


def _spent(region: Region) -> Region:
    """The region, less one flip for each feature that cannot be at the centre."""
    pairs = zip(region.centre, region.domains, strict=True) if region.centre else ()
    away = sum(not holds(domain, code) for code, domain in pairs)
    return region._replace(radius=region.radius - away) if away else region


def intervals(
    gates: Gates,
    names: list[str],
    region: Region,
    assumed: dict[str, bool],
    spans: dict[str, Any],
    tick: Callable[[], None],
) -> tuple[dict[str, list[int]], dict[str, Any]] | None:
    """The values that each gate can still have, and bounds on its sum. None if one has no value."""
    region = _spent(region)
    if region.centre and region.radius < 0:
        return None
    outputs, bounds = dict[str, list[int]](), {}
    for name in names:
        tick()
        total, strict = gates.known[name]
        if name not in spans:
            spans[name] = extremes(gates, total, region)
        low, high = spans[name]
        for link, weight in total.links.items():
            values = outputs[link]  # in rising order
            low += weight * values[0 if weight > 0 else -1]
            high += weight * values[-1 if weight > 0 else 0]
        can = [low <= 0 if strict else low < 0, high > 0 if strict else high >= 0]
        outputs[name] = [
            value for value in (0, 1) if can[value] and assumed.get(name, value) == value
        ]
        bounds[name] = low, high
        if not outputs[name]:
            return None
    return outputs, bounds


def _is_impossible(
    gates: Gates,
    names: list[str],
    region: Region,
    assumed: dict[str, bool],
    spans: dict[str, Any],
    mix: Any,
    tick: Callable[[], None],
) -> bool:
    if not (found := intervals(gates, names, region, assumed, spans, tick)):
        return True
    (outputs, bounds), region = found, _spent(region)
    # With sum s in [low, high] and output y, a gate has s - low (1 - y) >= 0, and
    # (high + e) y - s - e >= 0, where e is 1 if s is whole. Their multiples cannot sum below 0.
    rows, constant, slopes, is_strict = [], Fraction(0), dict[str, Number](), False
    for name, text in mix:
        (total, strict), (low, high), factor = gates.known[name], bounds[name], int(text, 16)
        whole = gates.is_whole(total)
        rows.append((factor, total))
        constant += -factor * low if factor > 0 else factor * whole
        slopes[name] = slopes.get(name, 0) + (
            factor * low if factor > 0 else -factor * (high + whole)
        )
        is_strict |= bool(factor) and not whole and outputs[name] == [factor > 0] == [strict]
    combination = add(rows)
    for name, weight in combination.links.items():
        slopes[name] = slopes.get(name, 0) + weight
    constant += extremes(gates, combination, region)[1]
    constant += sum(max(slope * value for value in outputs[name]) for name, slope in slopes.items())
    return constant <= 0 if is_strict else constant < 0
