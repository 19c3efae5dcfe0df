"""Counting the inputs that a list of reasons covers, by marking them in a table."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from threshproof.model.budget import Limit, Stopped
from threshproof.model.model import Model
from threshproof.solvers.reference.gates import codes_of
from threshproof.solvers.reference.questions import Literals

MOST_COUNTED = 2**26


def covered_count(model: Model, *lists: Sequence[Literals]) -> int:
    """How many inputs match a reason of every list. Values that are `absent` do not count.

    No feature may be a float.
    """
    absent = [set(codes_of(feature, feature.absent)) for feature in model.features]
    sizes = [(axis.size or 0) - len(codes) for axis, codes in zip(model.axes, absent, strict=True)]
    named = sorted({feature for reasons in lists for reason in reasons for feature in reason})
    if math.prod(sizes[feature] for feature in named) > MOST_COUNTED:
        raise Stopped(Limit.SIZE)
    codes = {f: [code for code in model.axes[f].codes() if code not in absent[f]] for f in named}
    covered: Any = True
    for reasons in lists:
        marked = np.zeros([sizes[feature] for feature in named], bool)
        for reason in reasons:
            if not any(code in absent[feature] for feature, code in reason.items()):
                places = (
                    codes[f].index(int(reason[f])) if f in reason else slice(None) for f in named
                )
                marked[tuple(places)] = True
        covered = covered & marked
    free = math.prod(size for feature, size in enumerate(sizes) if feature not in codes)
    return int(np.count_nonzero(covered)) * free
