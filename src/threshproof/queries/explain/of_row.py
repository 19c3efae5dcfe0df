"""The reasons of one row: the quickest method that the model and the engine allow."""

from collections.abc import Iterator, Mapping, Sequence

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import Gate, all_of
from threshproof.model.axes import BIT, Axis, Point, pinned
from threshproof.model.budget import Budget, Stopped
from threshproof.model.model import Model
from threshproof.model.numbers import Number, to_integers
from threshproof.queries.common.changes import Changes, Nearest, changed, nearest
from threshproof.queries.common.engines import Replayed
from threshproof.queries.common.listings import Listing, Literals, by_duality, from_tests, take
from threshproof.queries.common.methods import has_terms, is_separable, leads
from threshproof.queries.explain.deletion import FEW_LITERALS, shrink
from threshproof.search.neuron.reasons import shortest_within
from threshproof.search.neuron.threshold import Additive, Threshold
from threshproof.solvers.implicants import Implicants
from threshproof.solvers.oracles import solver


def single_tests(escapes: Changes) -> list[Threshold]:
    """The row's threshold test, and the same under kind rounding, if one test says it all."""
    sides = _leads(escapes) if escapes.engine == "greedy" else []
    return [lead.keeping(escapes.point) for lead in sides]


def _leads(escapes: Changes) -> list[Additive]:
    rival, *others = escapes.rivals
    return [] if others else leads(escapes.model, escapes.goal.own, rival, escapes.box)


def row_reasons(
    escapes: Changes, k: int | None, costs: Sequence[int] | None, budget: Budget
) -> Listing:
    """The minimal sets of the row's features that leave no way to escape its class."""
    model, point, flips = escapes.model, escapes.point, escapes.flips
    tests, is_plain = (
        single_tests(escapes),
        flips is None and not (costs or escapes.box) and is_separable(model),
    )
    if tests and flips is None and (costs is None or k == 1):
        return from_tests(tests, point, k, costs, budget)
    if tests and flips is not None and costs is None and k == 1:
        sure, *kinder = (sorted(shortest_within(test, flips)) for test in tests)
        listing = Listing([{feature: point[feature] for feature in sure}], complete=not sure)
        return listing.doubted() if kinder not in ([], [sure]) else listing
    if is_plain and len(escapes.rivals) == 1:
        return by_solvers(escapes, k, budget)
    wants_more = k != 1 or costs or has_terms(model) or len(model.used) <= FEW_LITERALS
    listing = shrink(escapes, budget.share(1.5) if wants_more else budget)
    if not listing.sets[0]:
        listing.shortest = listing.complete = True
    elif k == 1 and is_plain and escapes.engine == "greedy":
        listing = _fewest_selected(escapes, listing, budget)
    elif wants_more:
        listing = listing.replaced_by(
            take(_by_conflicts(escapes, costs, budget), k, budget, peek=False)
        )
    return listing.doubted() if escapes.doubted else listing


def _by_conflicts(
    escapes: Changes, costs: Sequence[int] | None, budget: Budget
) -> Iterator[Literals]:
    point, features = escapes.point, escapes.model.used

    def probe(kept: list[int]) -> list[int] | None:
        found = escapes.find(pinned(point, kept), budget, surely=False)
        return None if found is None else [f for f in features if found[f] != point[f]]

    for kept in by_duality(features, probe, costs, budget):
        yield {feature: point[feature] for feature in kept}


def selection(
    model: Model, point: Point, own: int, rivals: Sequence[int], *, surely: bool
) -> Circuit:
    """The sets that force an additive model's class, over one bit for each feature that is kept."""
    gates = []
    for rival in rivals:
        lead = leads(model, own, rival)[0 if surely else -1]
        gains = {feature: gain for feature, gain in lead.gains(point).items() if gain}
        (lower, *whole), _ = to_integers([lead.lower, *gains.values()], limited=False)
        gates.append(
            Gate(dict(zip(gains, whole, strict=True)), constant=lower, strict=lead.gate.strict)
        )
    return Circuit([BIT] * len(point), all_of(gates))


def _fewest_selected(escapes: Changes, known: Listing, budget: Budget) -> Listing:
    """A shortest reason against several rivals: the passing selection nearest to the empty one."""
    model, point, nothing = escapes.model, escapes.point, (0,) * len(escapes.point)
    found = Nearest(0, tuple(int(feature in known.sets[0]) for feature in range(len(point))))
    sizes = []
    try:
        for surely in model.sides:
            circuit = selection(model, point, escapes.goal.own, escapes.rivals, surely=surely)
            found = nearest(
                Replayed("greedy", circuit, budget), nothing, {}, budget, found._replace(lower=0)
            )
            sizes.append(found.lower)
            kept = changed(nothing, found.witness or nothing)
            if surely and len(kept) < len(known.sets[0]):
                known = Listing([{feature: point[feature] for feature in kept}], False, False)
            if found.stopped:
                raise Stopped(found.stopped)
    except Stopped as stop:
        return Listing(known.sets, known.minimal, False, False, stop.limit)
    escapes.doubted = len(set(sizes)) > 1
    return Listing(known.sets)


def _two_valued(lead: Additive, point: Point) -> tuple[Circuit, Mapping[int, Number], Point]:
    """The gate with each feature as in `point` or at its worst, and those two sets of codes."""
    axes, helpful = list(lead.axes), {}
    worst = [lead.worst.get(feature, code) for feature, code in enumerate(point)]
    for feature, (code, other) in enumerate(zip(point, worst, strict=True)):
        if code != other:
            helpful[feature] = code
        if code == other or axes[feature] is not BIT:
            axes[feature] = Axis(tuple((c, c) for c in sorted({code, other})), axes[feature].dtype)
    return Circuit(axes, lead.gate), helpful, tuple(worst)


def by_solvers(escapes: Changes, k: int | None, budget: Budget) -> Listing:
    model, point = escapes.model, escapes.point
    listings = []
    for lead in _leads(escapes):
        circuit, helpful, worst = _two_valued(lead, point)
        try:
            failing = Replayed(escapes.engine, Circuit(lead.axes, lead.gate.opposite()), budget)
            implicants = Implicants(
                solver(escapes.engine, circuit, budget), failing, helpful, worst
            )
            stopped = take(map(dict.fromkeys, implicants.search(k, budget)), None, budget).stopped  # type: ignore[arg-type]
            found, proved = (
                sorted(implicants.found, key=lambda s: (len(s), s)),
                implicants.none_below,
            )
        except Stopped as stop:
            stopped, found, proved = stop.limit, [], 0
        sets: list[Literals] = [{feature: point[feature] for feature in each} for each in found[:k]]
        listings.append(
            Listing(
                sets, True, not stopped, proved > len(helpful) and len(sets) == len(found), stopped
            )
        )
        if stopped:
            break
    first, last = listings[0], listings[-1]
    if last.stopped and model.rounds:
        return Listing(first.sets, False, False, False, last.stopped)
    same = first.sets == last.sets or (
        not first.complete
        and [*map(len, first.sets)] == [*map(len, last.sets)]
        and _stay_minimal(escapes, first, budget)
    )
    first.complete &= last.complete
    return first if same else first.doubted()


def _stay_minimal(escapes: Changes, listing: Listing, budget: Budget) -> bool:
    """Whether each set, less any one feature, surely lets the class escape."""
    try:
        return all(
            escapes.find(pinned(kept, set(kept) - {feature}), budget, surely=True) is not None
            for kept in listing.sets
            for feature in kept
        )
    except Stopped:
        return False
