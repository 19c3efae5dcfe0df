"""`bounds`: how many inputs have each class."""

from __future__ import annotations

from functools import partial
from itertools import chain

from threshproof.conditions.trees import Stated
from threshproof.core.errors import InputError
from threshproof.greedy.tree import Order
from threshproof.model.model import Model
from threshproof.queries.batches import each_row
from threshproof.queries.bounds.answers import around_row, by_tree, of_population
from threshproof.queries.bounds.counts import Aim
from threshproof.queries.options import Epsilon, check_count, check_id
from threshproof.queries.run import limited, run_one
from threshproof.results.base import Results
from threshproof.results.shares import Bounds
from threshproof.rows.distributions import Distribution
from threshproof.rows.neighbourhoods import Neighbourhood
from threshproof.rows.reader import ManyRows, OneRow, Rows

_MOST_SAMPLES = 10**7


@limited
def bounds(
    model: Model,
    *,
    gap: float | None = None,
    ratio: float | None = None,
    given: Stated | None = None,
    distribution: Distribution | None = None,
    around: OneRow | ManyRows | None = None,
    flips: int | None = None,
    epsilon: Epsilon | None = None,
    samples: int | None = None,
    tree: Order | None = None,
    steps: int = 10_000,
    time_limit: float | None = None,
    jobs: int = 1,
    id: str | None = None,
) -> Results[Bounds]:
    """Certain bounds on the count and probability of each class, exact where that is cheap.

    Only inputs that meet the model's rules count, and a probability is a share of those. The
    features are independent of each other.

    - `gap`: the bounds tighten until a probability is known within this. By default it is 1e-3.
    - `ratio`: with two classes, also until the rarer one's bounds are within this factor. By
      default it is 1.01, if a few seconds reach that.
    - `distribution`: a table of rows whose frequencies are used, or a dict from names to
      {value: probability}. By default each feature is uniform.
    - `given`: a condition, as a text or a tree from `col`. Only the inputs that meet it count, with
      the weights that they have without it. Or a dict that sets some features to values, even ones
      with no weight; the other features keep their distribution.
    - `around`: count instead the inputs within `flips` changes, or within `epsilon`, of each of
      these rows. `jobs` and `id` are then as in `explain`.
    - `samples`: add a confidence interval from so many samples. It is not a bound. By default
      there is one where the bounds stay wider than the gap; 0 turns that off.
    - `tree`: an order of `tighten`. A neuron is then bounded by its search tree alone, with at most
      `steps` leaves.
    - `time_limit`: seconds for the whole call. If it is reached, the bounds are wider.
    """
    check_count("samples", 0 if samples is None else samples, 0)
    if not 0 <= (gap or 0) <= 1 or not 1 <= (1 if ratio is None else ratio) < 1e300:
        raise InputError("gap must be from 0 to 1, and ratio 1 or more")
    if (samples or 0) > _MOST_SAMPLES:
        raise InputError(f"samples is limited to {_MOST_SAMPLES:,}")
    if (around is None) != (flips is None and epsilon is None):
        raise InputError("around and flips go together, or around and epsilon")
    check_id(id, around)
    given = {} if given is None else given
    if tree is not None:
        if given != {} or distribution is not None or around is not None:
            raise InputError("tree cannot be combined with given, around or a distribution")
        check_count("steps", steps, 1)
        task = partial(by_tree, model, tree, steps, Aim(gap, None, samples))
        return Results(run_one(task, time_limit))
    if around is not None:
        if distribution is not None or given != {}:
            raise InputError("around cannot be combined with given or a distribution")
        near = Neighbourhood.of(model, epsilon, flips)
        rows, of_row = Rows(model, around, id), partial(around_row, near, Aim(gap, None, samples))
        found = each_row(rows, of_row, time_limit, jobs)
        if isinstance(found, list):
            return Results(found)
        lists = (each if isinstance(each, list) else [each] for each in found)  # or it is a bad row
        return Results(list(chain.from_iterable(lists)))
    task = partial(of_population, model, distribution, given, Aim(gap, ratio, samples))
    return Results(run_one(task, time_limit))
