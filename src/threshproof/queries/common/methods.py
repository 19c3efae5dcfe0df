"""Where the method is chosen: what is left of a model and its rules once they are simplified.

If that is one sum over narrowed domains, the neuron's methods apply. Otherwise the answers here are
empty, and the question goes to an engine.
"""

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.gates import Gate, all_of
from threshproof.circuit.simplify import Question, confine, overlap, tabulated
from threshproof.circuit.units import fan_ins
from threshproof.model.axes import Axis, Box
from threshproof.model.model import Model
from threshproof.model.steps import has_steps
from threshproof.search.neuron.threshold import Additive


def rules(model: Model) -> Question:
    """The inputs that exist. Rules on one feature have become the box."""
    return model.memo("rules", lambda: confine(model.axes, model.ruled.output))


def under_rules(model: Model, gate: Gate) -> Question:
    """Whether any input that exists passes a gate."""
    rest, box, _ = allowed = rules(model)
    output = gate if allowed.is_box else all_of([gate, rest.output])
    return Question(Circuit(model.axes, output, model), box)


def narrowed_axes(model: Model) -> tuple[Axis, ...]:
    def build() -> tuple[Axis, ...]:
        axes = list(model.axes)
        for feature, domain in rules(model).box.items():
            axes[feature] = Axis(domain, axes[feature].dtype)
        return tuple(axes)

    return model.memo("narrowed", build)


def has_sums(model: Model) -> bool:
    """Whether each score has one term for each feature, once units that read one are its table."""
    first, *others = model.layers
    return not others or (len(others) == 1 and not any(first.rounding) and max(fan_ins(model)) < 2)


def has_terms(model: Model) -> bool:
    """Whether it `has_sums`, or is a card in which a term too can depend on rounding."""
    return has_sums(model) or has_steps(model)


def is_separable(model: Model) -> bool:
    """Whether each feature acts by itself, both in the scores and in the rules."""
    return has_terms(model) and rules(model).is_box


def contest(model: Model, winner: int, loser: int) -> list[Gate]:
    """For a model that `has_terms`, the test that one class ranks above another: surely, and maybe.

    There is one gate if the model does not round. If it `has_sums`, two differ only in constants.
    """

    def build() -> list[Gate]:
        return [tabulated(model.beats(winner, loser, surely=s), model) for s in model.sides]

    return model.memo(("contest", winner, loser), build)


def leads(model: Model, winner: int, loser: int, box: Box | None = None) -> list[Additive]:
    """The `contest` over the inputs that exist, within a box that holds one, if it is separable."""

    def build() -> list[Additive]:
        if not is_separable(model):
            return []
        axes, inner = narrowed_axes(model), box and overlap(box, rules(model).box)
        return [Additive(gate, axes, inner) for gate in contest(model, winner, loser)]

    return build() if box else model.memo(("leads", winner, loser), build)


def one_test(model: Model, winner: int) -> list[Additive]:
    """The `leads` of a class, if it has one rival and they differ only in their constants."""
    return leads(model, winner, 1 - winner) if len(model.classes) == 2 and has_sums(model) else []


def neuron(model: Model, winner: int) -> list[Additive]:
    """The same, if every feature is a bit."""
    return one_test(model, winner) if model.is_binary else []
