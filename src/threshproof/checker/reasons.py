"""The claim that some reasons are sufficient, minimal, shortest or complete."""

import math
from typing import Any

from .context import Claim, Literals
from .gates import Domain, Gates, Number, Sum, holds, require
from .proofs import check_empty
from .regions import Region
from .wording import abridged, joined, plural


def check_reasons(claim: Claim) -> str:
    model, fields, (own, subject) = claim.model, claim.fields, claim.label("class")
    rivals = model.rivals(own)
    if "rather_than" in fields:
        rival, other = claim.label("rather_than")
        rivals, subject = [rival], f"{subject} rather than {other}"
    require(own not in rivals and fields["reasons"], "there is nothing to explain")
    reasons = [frozenset(claim.codes(reason).items()) for reason in fields["reasons"]]
    row = claim.point({}, model.gives(own, True)) if "row" in fields else None
    require(row is not None or "flips" not in fields, "flips need a row")
    ball = (row, claim.whole("flips")) if "flips" in fields else ()
    box = claim.box(fields.get("within", {}))
    if "within" in fields:
        fits = row is not None and "proofs" in fields and "widened" not in fields
        require(fits, "reasons within limits need a row and proofs, and are not widened")
        require(_is_inside(row or [], box), "the row is outside the limits")
    universe = frozenset().union(*reasons)
    if row is not None or fields["shortest"] or fields["complete"]:
        universe = claim.literals(dict(enumerate(row or ())), claim.gates.domains)
    require(all(reason <= universe for reason in reasons), "a reason is not part of its row")
    # No reason that is left out is shorter than this.
    limit = math.inf if fields["complete"] else max(map(len, reasons)) * fields["shortest"]
    if "proofs" in fields:
        _check_by_proofs(claim, reasons, universe, own, rivals, box, ball, limit)
    else:
        is_listed = row is not None or not (limit and model.rules)
        require(claim.is_boxed and is_listed and not ball, "the reasons need proofs")
        _check_by_gains(claim, reasons, universe, own, rivals, fields["minimal"], limit)
    scope = "every input" if row is None else f"the row {claim.text(enumerate(row))}"
    scope += f" and only inputs within the limits {claim.box_text(box)}" if box else ""
    scope += f" and up to {plural(ball[1], 'change')}" if ball else ""
    listed = joined(abridged(map(claim.text, reasons)))
    noun, verb = ("reasons", "are") if reasons[1:] else ("reason", "is")
    flags = [flag for flag in ("minimal", "shortest", "complete") if fields[flag]]
    text = f"for {scope}, the {noun} {listed} for {subject} {verb} {joined(['sufficient', *flags])}"
    if "widened" in fields:
        text += _check_widened(claim, reasons, model.outranked(own, rivals, False), ball)
    return text + _check_examples(claim, reasons)


def _is_inside(point: list[Number], box: dict[int, Domain]) -> bool:
    return all(holds(domain, point[feature]) for feature, domain in box.items())


def _check_by_proofs(
    claim: Claim,
    reasons: list[Literals],
    universe: Literals,
    own: int,
    rivals: list[int],
    box: dict[int, Domain],
    ball: tuple[Any, ...],
    limit: float,
) -> None:
    fields = claim.fields
    maybe, surely = (claim.model.outranked(own, rivals, side) for side in (False, True))
    require(len(fields["proofs"]) == len(reasons), "each reason needs a proof")
    for reason, steps in zip(reasons, fields["proofs"], strict=True):
        fixed = {f: [(code, code)] for f, code in reason}
        claim.empty(claim.ruled(maybe), steps, box | fixed, *ball)
    others = [claim.point(witness, surely) for witness in fields.get("witnesses", ())]
    require(all(_is_inside(other, box) for other in others), "a witness is outside the limits")
    conflicts = [frozenset((f, c) for f, c in universe if other[f] != c) for other in others]
    require(not ball or all(len(conflict) <= ball[1] for conflict in conflicts), "too many flips")
    for reason in reasons if fields["minimal"] else ():
        needed = {min(reason & conflict) for conflict in conflicts if len(reason & conflict) == 1}
        require(needed == reason, "a reason is not shown to be minimal")
    _check_hitting_sets(claim, set(reasons), conflicts, limit)


def _check_widened(claim: Claim, reasons: list[Literals], escape: str, ball: Any) -> str:
    """Each reason lies in a box, and every input in that box has the class."""
    require(len(claim.fields["widened"]) == len(reasons), "each reason needs its widened ranges")
    texts = []
    for reason, widened in zip(reasons, claim.fields["widened"], strict=True):
        box, codes = claim.box(widened["box"]), dict(reason)
        is_around = all(f in codes and holds(domain, codes[f]) for f, domain in box.items())
        require(is_around, "the widened ranges do not hold their reason")
        claim.empty(claim.ruled(escape), widened["proof"], box, *ball)
        texts.append(claim.box_text(box))
    return f", and still sufficient when widened to {joined(abridged(texts))}"


def _check_examples(claim: Claim, reasons: list[Literals]) -> str:
    """A reason that no allowed input meets would force every class. A row is its own example."""
    examples = claim.fields.get("examples", ())
    points = [set(enumerate(claim.point(each, claim.gates.at_least([])))) for each in examples]
    is_free = "row" in claim.fields or not claim.model.rules
    if is_free or all(any(reason <= point for point in points) for reason in reasons):
        return ""
    return claim.lacking(
        "a reason may be vacuous: no input is shown to meet both it and the rules",
        "perhaps vacuously: no input is shown to meet both a reason and the rules",
    )


def _check_hitting_sets(
    claim: Claim, reasons: set[Literals], conflicts: list[Literals], limit: float
) -> None:
    """A sufficient set hits every conflict. Each one below the limit must hold a listed reason."""
    stack: list[tuple[Literals, Literals]] = [(frozenset(), frozenset())]
    while stack:
        claim.tick()
        chosen, barred = stack.pop()
        if len(chosen) >= limit or any(reason <= chosen for reason in reasons):
            continue
        missed = [conflict - barred for conflict in conflicts if not conflict & chosen]
        require(missed, "another reason is not ruled out")
        for literal in min(map(sorted, missed), key=len):
            if all(feature != literal[0] for feature, _ in chosen):
                stack.append((chosen | {literal}, barred))
            barred |= {literal}


def _check_by_gains(
    claim: Claim,
    reasons: list[Literals],
    universe: Literals,
    own: int,
    rivals: list[int],
    minimal: bool,
    limit: float,
) -> None:
    sure, kind = (
        [claim.gains(claim.model.beats(own, c, s), universe) for c in rivals] for s in (True, False)
    )
    for reason in reasons:
        claim.tick()
        require(
            all(sum(map(gains.__getitem__, reason)) >= need for gains, need in sure),
            "a reason is not sufficient",
        )
        spare = [sum(map(gains.__getitem__, reason)) - need for gains, need in kind]
        is_needed = (
            any(gains[x] > s for (gains, _), s in zip(kind, spare, strict=True)) for x in reason
        )
        require(not minimal or all(is_needed), "a reason is not minimal")
    if limit and "selection" in claim.fields:  # over one bit for each feature: is it kept?
        size = len(claim.model.features)
        require(
            "row" in claim.fields and limit < math.inf, "a selection bounds only a row's reasons"
        )
        bits = Gates(["int"] * size, [[(0, 1)]] * size)
        tests = (
            Sum({f: g for (f, _), g in gains.items() if g}, {}, {}, -need) for gains, need in kind
        )
        near = Region(bits.domains, [0] * size, int(limit) - 1)
        check_empty(
            bits, bits.at_least(map(bits.gate, tests)), near, claim.fields["selection"], claim.tick
        )
    elif limit:  # walk the tree of sets, largest gain first
        require(len(kind) == 1, "another reason is not ruled out")
        [(gains, need)], listed = kind, set(reasons)
        order = sorted((x for x in gains if gains[x] > 0), key=gains.__getitem__, reverse=True)
        stack: list[tuple[Literals, int, int]] = [(frozenset(), 0, need)]
        while stack:
            claim.tick()
            chosen, start, left = stack.pop()
            used, reach, first = {f for f, _ in chosen}, 0, None
            for place, literal in enumerate(order[start:], start):
                if literal[0] not in used and reach < left:
                    used.add(literal[0])
                    reach, first = reach + gains[literal], place if first is None else first
            if reach >= left and len(used) < limit:
                require(first is not None or chosen in listed, "there is another reason")
                if first is not None:
                    stack += [
                        (chosen, first + 1, left),
                        (chosen | {order[first]}, first + 1, left - gains[order[first]]),
                    ]
