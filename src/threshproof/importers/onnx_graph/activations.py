"""A staircase becomes a layer with a unit for each step, and its max-pool one more layer."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from threshproof.core.errors import InputError
from threshproof.importers.onnx_graph.bounds import OWN, Bound, adds_exactly, common_grain
from threshproof.importers.onnx_graph.chains import Chain, ChainPool, Staircase
from threshproof.importers.onnx_graph.support import FLOATS, MOST_WEIGHTS
from threshproof.importers.onnx_graph.tensors import (
    Origin,
    Subset,
    Tensor,
    Units,
    by_channel,
    check_cells,
    image_of,
    is_permutation,
)
from threshproof.importers.rounding import FLOAT_TYPES, grains
from threshproof.model.matrices import Array, Convolution, Dense, Matrix
from threshproof.model.shared_rows import SharedRows


class _ScaledSums(NamedTuple):
    """Entries as `size * (row @ inputs) + offset`, by row of the kernel and by place."""

    size: Array
    offset: Array
    error: Array
    loose_error: Array | None
    """The error under the loose bound, if there is one."""
    narrower: dict[Subset, Array]
    """The error on each subset of the inputs."""
    is_whole: Array
    far: Array
    """A whole number that no sum comes near."""


class _Tests(NamedTuple):
    """The units' numbers, by step, row of the kernel and place."""

    bias: Array
    strict: Array
    rounding: Array
    loose_rounding: Array
    """The rounding under the loose bound."""
    narrower: dict[Subset, Array]
    """The rounding on each subset of the inputs."""


def staircase(chain: Chain) -> Tensor:
    """The chain's values as sums of steps, each of which is a unit.

    Steps that no input can tell apart share a unit. Should rounding or a wider type then put a sum
    between them, the unit is in doubt, and later layers allow for every value across both.
    """
    x, steps, kinds = chain.base, chain.steps(), chain.kinds
    units, index, first = _units(x, chain.ways[kinds], steps, kinds, whole_steps=bool(chain.pool))
    layers, origin = (*x.layers, units), x.origin
    if not x.layers:
        check_cancelling(x, chain.ways[kinds] != 0, units.rounding)
        is_double = origin.is_double and all(link.dtype != "float32" for link in chain.links)
        reach = max(origin.reach, chain.reach)
        origin = first._replace(reach=reach, is_double=is_double)
    levels = steps.floor + np.cumsum([0 * steps.floor, *steps.jumps], axis=0)
    if units.rounding.any() or (origin.loose_error and not x.layers):
        shares = ((index[1:] == index[:-1]) & (steps.jumps[1:, kinds] > 0)).any()
        if shares or not chain.keeps_to(levels, steps.errors):
            origin = origin._replace(two_valued=False)
    # The jumps of steps that share a unit everywhere are one term.
    firsts = np.flatnonzero([True, *(index[1:] != index[:-1]).any(axis=1)])
    index, jumps = index[firsts], np.add.reduceat(steps.jumps, firsts)
    if chain.pool:
        pool, index = _pooled(chain.pool, chain.ways, index)
        layers, kinds = (*layers, pool), chain.pool.kinds
    sizes, errors = (abs(levels).max(axis=0) + steps.errors)[kinds], steps.errors[kinds]
    step = 0 if errors.any() else common_grain(levels)
    return Tensor(
        chain.batch,
        chain.shape,
        len(layers[-1].biases),
        index,
        jumps[:, kinds],
        steps.floor[kinds],
        Bound(chain.dtype, sizes, errors, 0 * errors, step),
        layers=layers,
        start=origin,
    )


def check_cancelling(x: Tensor, live: Array, rounding: Array) -> None:
    """Refuse an input whose weights cancel, if it can still change how a sum rounds.

    A feature with no weight is taken not to matter at all.
    """
    if x.reads is not None and (x.loose or rounding.any()):
        live = live & (x.factors[0] != 0)
        for index in np.flatnonzero(x.reads[live].any(axis=0) & ~x.rows()[live].any(axis=0)):
            raise InputError(f"the weights of input {index} cancel, so it acts only by rounding")


def _units(
    x: Tensor, ways: Array, steps: Staircase, kinds: Array, *, whole_steps: bool
) -> tuple[Units, Array, Origin]:
    """The layer, the unit of each step of each entry, and the origin if it is the first layer.

    With `whole_steps`, as in a convolution, two steps merge for every entry or for none.
    """
    shared, kernel, entries, scale = _kernel(x, ways)
    is_exact = not x.bound.errors.any()
    kernel, common, snap, is_integral = _lowest_terms(kernel, is_exact, x.dtype)
    is_live, is_read = ways[entries] != 0, np.asarray(kernel.any(axis=1))[:, None]
    size = np.where(is_read, scale * common[:, None], 1)

    def error_under(bound: Bound) -> Array:
        errors = bound.errors[entries] + 3 * snap[:, None] * bound.sizes[entries]
        return np.where(is_live, errors, 0)

    error = error_under(x.bound)
    loose_error = error_under(x.loose) if x.loose else None
    narrower = {subset: error_under(bound) for subset, bound in x.narrower.items()}
    far = np.where(is_read, np.ceil(4 * x.bound.sizes[entries] / size), 0) + 8
    is_whole = ~is_read | (x.is_whole & is_integral[:, None] & (far < 2.0**51))
    offsets = (x.offsets * ways)[entries]
    sums = _ScaledSums(size, offsets, error, loose_error, narrower, is_whole, far)
    tests = _tests(sums, *(each[:, kinds[entries]] for each in steps[:3]))
    # A model has one error bound for its whole first layer, so each row is scaled up to about that.
    row_errors = tests.loose_rounding.max(axis=(0, 2))
    most = float(row_errors.max())
    growth = _power(np.minimum(most / row_errors, 2.0**60))[:, None] if most else np.ones((1, 1))
    kernel, parts = kernel * growth, (tests.bias * growth, tests.strict, tests.rounding * growth)
    is_new = np.ones(tests.bias.shape[:2], bool)
    is_new[1:] = np.any([(part[1:] != part[:-1]).any(axis=2) for part in parts], axis=0)
    is_large = np.count_nonzero(is_new) * kernel.shape[1] > MOST_WEIGHTS
    if shared is not None or whole_steps or is_large:
        is_new[:] = is_new.any(axis=1, keepdims=True)
    rows, taken = np.nonzero(is_new.T)
    matrix: Matrix
    if shared is None and is_large:
        matrix = SharedRows(kernel, len(rows) // len(kernel))
    else:
        check_cells(len(rows), kernel.shape[1])
        matrix = Dense(kernel[rows])
    if shared is not None:
        matrix = Convolution(matrix.values.reshape(-1, *shared.kernel.shape[1:]), **shared.options)
    lines, places = np.cumsum(is_new.T).reshape(is_new.T.shape).T - 1, entries.shape[1]
    index = np.empty((len(is_new), len(x)), np.intp)
    index[:, entries] = lines[..., None] * places + np.arange(places)
    bands = {subset: float((band * growth).max()) for subset, band in tests.narrower.items()}
    origin = x.origin._replace(loose_error=most, narrower=bands)
    return Units(matrix, *(part[taken, rows].ravel() for part in parts)), index, origin


def _kernel(x: Tensor, ways: Array) -> tuple[Convolution | None, Array, Array, Array]:
    """The entries times their `ways`, as a convolution if they are one, or else as dense rows.

    The others are the rows of weights and, by row and place, the entry and its factor's size.
    """
    matrix, factors = x.matrix, x.factors[0] * ways
    if matrix is None and len(x.index) == 1:
        matrix = Convolution(np.ones((1, 1, 1, 1)), (1, 1, x.width))
    if isinstance(matrix, Convolution) and is_permutation(x.index, len(matrix)):
        entries, channels = np.argsort(x.index[0], kind="stable"), matrix.image[0]
        if (signs := by_channel(np.sign(factors[entries]), channels)) is not None:
            kernel = matrix.values.reshape(channels, -1) * signs[:, None]
            entries = entries.reshape(channels, -1)
            return matrix, kernel, entries, abs(factors)[entries]
    check_cells(len(x), x.width)
    rows, factors = (x.rows(), ways) if matrix is None else (matrix.rows(x.index[0]), factors)
    rows *= np.sign(factors)[:, None]
    return None, rows, np.arange(len(x))[:, None], abs(factors)[:, None]


def _lowest_terms(rows: Array, is_exact: bool, dtype: str) -> tuple[Array, Array, Array, Array]:
    """Rows as small whole numbers where they can be, the factor taken out, the share by which a
    weight may have moved, and which rows are whole.

    A sum that rounds anyway may lose its weights' last bits: 3 * scale is seldom a float.
    """
    sizes = np.abs(rows)
    largest = sizes.max(axis=1)
    common, snap = np.where(largest, largest, 1), np.zeros(len(rows))
    is_integral = ((sizes == largest[:, None]) | (sizes == 0)).all(axis=1)
    whole = np.sign(rows)
    if len(rest := np.flatnonzero(~is_integral)):
        rows, sizes, most = rows[rest], sizes[rest], 2.0 ** (53 if is_exact else 16)
        unit = grains(sizes).min(axis=1)
        fits = largest[rest] / unit < most
        digits = np.where(fits[:, None], sizes / unit[:, None], 1).astype(np.int64)
        unit = np.where(fits, unit * np.gcd.reduce(digits, axis=1), 1)
        least = np.where(sizes, sizes, np.inf).min(axis=1)
        ratios = np.minimum(sizes / least[:, None], most)
        moves = (abs(ratios - np.rint(ratios)) / np.maximum(ratios, 1)).max(axis=1)
        room = -1 if is_exact or dtype not in FLOATS else 4 * FLOAT_TYPES[dtype].unit
        snaps = ~fits & (moves <= room) & (ratios.max(axis=1) < most)
        common[rest], snap[rest] = np.where(snaps, least, unit), np.where(snaps, moves + OWN, 0)
        is_integral[rest], rows = fits | snaps, rows / common[rest, None]
        whole[rest] = np.where(snaps[:, None], np.rint(rows), rows)
    return whole, common, snap, is_integral


def _tests(sums: _ScaledSums, sure: Array, maybe: Array, before: Array) -> _Tests:
    """Biases and rounding bounds for the steps, which are as in `Staircase`."""
    size, offset, error, loose_error, narrower, is_whole, far = sums
    own = OWN * (abs(offset) + abs(sure) + abs(maybe))

    def least(limit: Array) -> Array:
        """The least whole sum that reaches a limit. Where there is no error, this is exact."""
        count = np.ceil(((limit - offset) / size).clip(-far, far))
        count -= size * (count - 1) + offset >= limit
        return np.asarray(count + (size * count + offset < limit))

    margin = np.where(error > 0, error * (1 + 4 * OWN) + own, 0)
    top, bottom = least(sure + margin), least(maybe - margin)
    is_clear = is_whole & (top == bottom)
    strict = ~np.isnan(before)
    centre = np.where(strict, before, np.where(sure == maybe, sure, sure / 2 + maybe / 2))
    width = np.where(sure == maybe, 0, np.maximum(sure - centre, centre - maybe))
    is_tight = adds_exactly(sure, -centre) & adds_exactly(centre, -maybe)
    width = np.where(is_tight | strict, width, width * (1 + OWN))
    exact = (offset - centre) / size
    is_plain = (offset == 0) & (size == 1)
    # A bias keeps only the digits that its error leaves any meaning.
    widened_error = 0 if loose_error is None else loose_error
    doubt = np.where(error > 0, error, is_whole * widened_error) / size
    grid = np.maximum(_power(np.minimum(doubt, 1)) / 64, np.spacing(abs(exact)))
    bias = np.where(doubt > 0, np.rint(exact / grid) * grid, exact)
    is_near = is_clear & (abs(exact) < far - 4)
    if loose_error is None:
        # Between whole sums, the band covers those in doubt, and the bias keeps the exact side.
        middle = (1 - top - bottom) / 2
        rounding = np.where(is_clear, 0, (top - bottom) / 2)
        between = np.where(is_clear, -top, middle + np.where(exact < middle, -0.25, 0.25))
    else:
        # The bias must also serve for floats, so it moves only as far as whole sums need.
        bias = np.where(is_near, bias.clip(-top, 1 - top), bias)
        strict = np.where(is_near, bias == 1 - top, strict)

    def band(error: Array) -> Array:
        total = (error + width + np.where(is_plain, 0, own)) / size + abs(bias - exact)
        return np.where(is_plain & (error == 0) & (bias == exact), total, _above(total))

    real = np.where(is_clear, 0, band(error))
    # A unit with any band at all is not strict, so a strict step must keep some.
    bands = {
        subset: np.minimum(np.maximum(band(smaller), strict * real * 2.0**-10), real)
        for subset, smaller in narrower.items()
    }
    strict = strict & (real == 0)
    if loose_error is None:
        bias, real = np.where(is_whole, between, bias), np.where(is_whole, rounding, real)
        return _Tests(bias, strict & ~is_whole, real, 0 * real, {})
    # A constant must stay clear of the band that widening gives every unit.
    is_fixed = (loose_error == 0) & is_clear
    loose_rounding = np.where(is_fixed, 0, band(loose_error))
    bias = np.where(is_fixed, np.where(top > 0, -1, 1), bias)
    return _Tests(bias, strict & ~is_fixed, real, loose_rounding, bands)


def _power(values: Array) -> Array:
    """The largest power of two that is at most each positive value."""
    return np.asarray(np.ldexp(0.5, np.frexp(values)[1]))


def _above(errors: Array) -> Array:
    """Short numbers that are larger. A sum that is surely at least 0 is then surely above it."""
    grid = np.maximum(_power(errors) / 64, 2.0**-1074)
    return np.where(errors > 0, (np.floor(errors * (1 + 4 * OWN) / grid) + 1) * grid, 0)


def _pooled(pool: ChainPool, ways: Array, index: Array) -> tuple[Units, Array]:
    """Each step of a window's largest entry is an "or" of its entries' steps.

    Where the chain turns round after the pool, it takes the smallest, and that is an "and".
    """
    windows, count = pool.windows, len(index)
    options = windows.options | image_of(index, windows.options["shape"])
    options["groups"] *= count
    matrix = Convolution(np.repeat(windows.kernel, count, axis=0), **options)
    taps = matrix.apply(np.ones((matrix.shape[1], 1))).reshape(len(ways), -1)
    biases = -np.where((ways * pool.ways < 0)[:, None], taps, 1.0).ravel()
    units = np.arange(len(matrix)).reshape(len(ways), count, -1).swapaxes(0, 1).reshape(count, -1)
    return Units(matrix, biases, biases > 0, 0 * abs(biases)), units[:, pool.places]


def as_scores(x: Tensor) -> Tensor:
    """The sums of the last layer of units, in place of their steps."""
    *hidden, units = x.layers
    count, zeros = len(units.biases), np.zeros(len(units.biases))
    return replace(
        x,
        shape=(count,),
        width=units.matrix.shape[1],
        index=np.arange(count)[None],
        factors=np.ones((1, count)),
        offsets=units.biases,
        bound=Bound("float64", zeros, units.rounding, zeros, 0),
        matrix=units.matrix,
        layers=tuple(hidden),
    )
