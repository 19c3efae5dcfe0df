"""Bounds on a class's inputs: from disjoint leaves of the tree, or by counting again."""

import math
from collections import Counter
from decimal import Decimal
from itertools import pairwise

from .context import MAX_STATES, Claim, TooLarge
from .gates import Number, holds, require
from .wording import few, short


def check_count(claim: Claim) -> str:
    model, fields, (own, subject) = claim.model, claim.fields, claim.label("class")
    require(len(model.classes) == 2, "a count needs two classes")
    given = claim.codes(fields["given"])
    absent = [
        (f, c) for f, each in enumerate(model.features) if f not in given for c in each.absent
    ]
    require(all(holds(claim.domains[f], c) for f, c in given.items()), "there is no input to count")
    literals = claim.literals(given, claim.domains).difference(absent)
    sides = [claim.gains(model.beats(c, 1 - c, True), literals) for c in (own, 1 - own)]
    sizes, certain = Counter(feature for feature, _ in literals), [0, 0]
    require(len(sizes) == len(model.features), "there is no input to count")
    if "leaves" in fields:
        order, leaves = [model.index(name) for name in fields["order"]], sorted(fields["leaves"])
        require(literals == {(f, bit) for f in sizes for bit in (0, 1)}, "a tree needs bits")
        require(len(set(order)) == len(order) >= max(map(len, leaves), default=0), "bad order")
        require(not any(b.startswith(a) for a, b in pairwise(leaves)), "leaves overlap")
        for leaf in leaves:
            claim.tick()
            fixed = list(zip(order, map(int, leaf), strict=False))
            for side, (gains, need) in enumerate(sides):
                is_decided = sum(map(gains.__getitem__, fixed)) >= need
                certain[side] += is_decided << len(sizes) - len(leaf)
    else:
        certain = [_merged_count(claim, gains, need) for gains, need in sides]
    lower, upper = (int(Decimal(fields[key])) for key in ("lower", "upper"))
    total = math.prod(sizes.values())
    require(lower <= certain[0] and total - certain[1] <= upper, "the count is wrong")
    text = f"exactly {short(lower)}" if lower == upper else f"from {short(lower)} to {short(upper)}"
    text += f" of the {short(total)} inputs" + f" with {claim.text(given.items())}" * bool(given)
    text += f" {'has' if lower == upper == 1 else 'have'} {subject}"
    if absent:
        cells = (f"{model.features[f].name!r} is {model.features[f].word(c)}" for f, c in absent)
        text += f", leaving out those where {few(cells, 'or')}"
    if not claim.is_boxed:
        text += claim.lacking(
            "a count cannot follow the model's rules", "inputs that break the rules are counted too"
        )
    return text


def _merged_count(claim: Claim, gains: dict[tuple[int, Number], int], need: int) -> int:
    choices: dict[int, list[int]] = {}
    for (feature, _), gain in gains.items():
        choices.setdefault(feature, []).append(gain)
    level, left = Counter({max(need, 0): 1}), sum(map(max, choices.values()))
    for options in sorted(choices.values(), key=max, reverse=True):
        above, level, left = level, Counter(), left - max(options)
        if len(above) * len(options) > MAX_STATES:
            raise TooLarge("the merged graph is too large to check")
        for wanted, ways in above.items():
            claim.tick()
            for gain in options:
                if wanted - gain <= left:
                    level[max(wanted - gain, 0)] += ways
    return level[0]
