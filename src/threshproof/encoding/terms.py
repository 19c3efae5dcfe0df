"""What a feature adds to a gate's sum.

The search reads that with `Gate.term`. The encodings have their own reading, so that a fault in
either shows as a disagreement between the engines.
"""

from bisect import bisect_right

from threshproof.circuit.gates import Gate, Steps
from threshproof.core.numbers import Number


def score_at(table: Steps, code: Number) -> int:
    return table.scores[bisect_right(table.cuts, code)]


def term_at(gate: Gate, feature: int, code: Number) -> Number:
    score = score_at(gate.tables[feature], code) if feature in gate.tables else 0
    return score + gate.slopes.get(feature, 0) * code
