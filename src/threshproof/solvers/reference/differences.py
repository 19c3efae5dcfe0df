"""The inputs on which two models differ."""

from threshproof.circuit.gates import Gate
from threshproof.circuit.oracle import Engine
from threshproof.model.budget import Budget
from threshproof.model.model import Model
from threshproof.solvers.reference.gates import Gates, every, negation, some
from threshproof.solvers.reference.questions import Literals, Question
from threshproof.solvers.reference.reasons import prime_implicants


class Differences:
    """The models have the same classes and the same features, in any order, and the first's rules.

    `sure` is about the inputs on which they differ under every rounding, and `maybe` under some.
    """

    def __init__(self, engine: Engine, first: Model, second: Model) -> None:
        one = Gates(first)
        other = Gates(second, dict(enumerate(map(first.index, second.names))))
        places = range(len(first.classes))

        def is_not_shared(own: int) -> Gate:
            return some(one.avoids(own, surely=True), other.avoids(own, surely=True))

        def may_part(own: int) -> Gate:
            return every(one.gives(own, surely=False), other.avoids(own, surely=False))

        self.sure = Question(engine, first.axes, one.allowed(every(*map(is_not_shared, places))))
        self.maybe = Question(engine, first.axes, one.allowed(some(*map(may_part, places))))

    def cubes(self, budget: Budget) -> list[Literals]:
        """The minimal sets of literals that make the models differ under every rounding."""
        circuit = self.sure.circuit
        rest = Question(self.sure.engine, circuit.axes, negation(circuit.output))
        return list(prime_implicants(rest, None, budget))
