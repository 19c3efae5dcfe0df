"""`inspect` on neurons that are too wide for a table of their inputs."""

import random
from collections import Counter
from fractions import Fraction

import pytest

import threshproof as tp


def passing_share(weights, threshold):
    sums = Counter({0: 1})
    for weight in weights:
        sums += {total + weight: count for total, count in sums.items()}
    return Fraction(sum(n for total, n in sums.items() if total >= threshold), 2 ** len(weights))


@pytest.mark.parametrize("seed", range(8))
def test_each_inputs_figures_are_those_of_the_neuron_with_it_fixed(seed):
    seeded = random.Random(seed)
    weights = [seeded.choice((0, 1, -1, 2, 3, -3, 7, -20, 90)) for _ in range(40)]
    least, most = sum(w for w in weights if w < 0), sum(w for w in weights if w > 0)
    threshold = [least + 1, most, most + 1, least][seed] if seed < 4 else sum(weights) // 2 + seed
    found = tp.inspect(tp.Neuron(weights, threshold))
    for place in range(0, 40, 3):
        rest, facts = weights[:place] + weights[place + 1 :], found.features[place]
        off, on = (passing_share(rest, threshold - code * weights[place]) for code in (0, 1))
        assert [(v, p.lower, p.upper) for v, p in facts.marginals] == [(0, off, off), (1, on, on)]
        assert facts.influence.lower == facts.influence.upper == abs(on - off)


def test_every_influence_of_a_wide_neuron_is_exact():
    weights = [1 + place % 50 for place in range(600)]
    found = tp.inspect(tp.Neuron(weights, sum(weights) // 2))
    assert found.stopped is None
    assert all(facts.influence.gap == 0 for facts in found.features)
