"""Bounds from the moment generating function, for many terms that each have two values.

Let M(z) = E exp(-zS) for the sum S, and blur S with Gaussian noise N of deviation s. For any
tilt θ > 0 and period L, with z_k = θ + 2πik/L, Poisson summation gives exactly

    (1/L) Σ_k M(z_k) exp(z_k a + s² z_k² / 2) / z_k  =  Σ_j exp(θjL) P(S + N <= a - jL).

The term j = 0 is the one wanted. Those with j < 0 are below exp(θjL), and those with j > 0 are
bounded by Hoeffding's inequality. The noise makes the left side fall off like a Gaussian, and
moving `a` by a few s each way undoes the blur. A tilt at the saddle point makes every error small
beside the probability itself, however far out in the tail.

Nearly all the terms on the left are negligible. Whole blocks of them are bounded at once, and only
those that survive are summed.

Four errors are each bounded and added to the interval: the blur, the aliasing, the terms that are
cut off or skipped, and floating point. Phases are 64-bit fractions of a turn, so they wrap exactly.
Each factor is allowed 64 units in the last place, which assumes that `exp`, `log`, `sin` and `cos`
are good to a few.
"""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from threshproof.core.budget import Budget
from threshproof.greedy.counting.tally import Tally
from threshproof.rows.distributions import Interval

Floats = NDArray[np.float64]

_ULPS = 2.0**-46  # 64 ulps for each factor: far more than its few operations and library calls lose
_BATCH = 2**14
_FAN = 8


def applies(tally: Tally) -> bool:
    """Whether the terms are many, two-valued, and within reach of floats."""
    return (
        len(tally.terms) >= 32
        and tally.sure >= 0
        and all(term.size == 2 and term.mass < 2**200 for term in tally.terms)
    )


class Contour:
    """The tilted sum, in units of the largest term. `work` counts the factors computed so far."""

    def __init__(self, tally: Tally) -> None:
        self._tally, self._unit = tally, tally.terms[0].top
        self._weights = np.array([term.top / self._unit for term in tally.terms])
        self._log_off, self._log_on = np.log(
            [[run.mass / term.mass for run in term.runs] for term in tally.terms]
        ).T
        self._proxy = float(self._weights @ self._weights) / 4 * (1 + 1e-9)
        low, high = 1 / math.sqrt(self._proxy), 1e4
        for _ in range(40):
            self._tilt = math.sqrt(low * high)
            logs = self._log_on - self._tilt * self._weights
            self._log_norms = np.logaddexp(self._log_off, logs)
            self._on = np.exp(logs - self._log_norms)
            self._mean = float(self._on @ self._weights)
            low, high = (
                (self._tilt, high) if self._mean > tally.maybe / self._unit else (low, self._tilt)
            )
        sizes = self._tilt * self._weights - self._log_on - self._log_off + 1
        self._float_error = _ULPS * float(sizes.sum())
        self.deviation = math.sqrt(float((self._on * (1 - self._on)) @ self._weights**2))
        self.work = 0

    def bounds(self, blur: float, most_work: float, budget: Budget) -> Interval | None:
        """Bounds whose width is about the probability of `2 * blur` deviations around the limit.

        None if that would take more work than allowed.
        """
        tilt, unit, tally = self._tilt, self._unit, self._tally
        shift = blur * self.deviation
        error = blur / 20  # what each neglected part may cost, as a share of the scale
        reach = math.sqrt(-2 * math.log(error))
        noise = shift / reach
        if not 1e-100 < shift < reach**2 / tilt / 2 or self._float_error > 1e-3:
            return None
        ends = (
            Fraction(tally.sure + 1, unit) - Fraction(shift),
            Fraction(tally.maybe, unit) + Fraction(shift),
        )
        log_scales = [
            float(self._log_norms.sum()) + tilt * float(end) + (tilt * noise) ** 2 / 2
            for end in ends
        ]
        proxy = self._proxy + noise**2
        head_room = (
            max(0, float(ends[0]) - self._mean)
            + tilt * noise**2
            + self._float_error * len(self._on)
        )
        period = max(
            (reach**2 / 2 + max(0, -min(log_scales))) / tilt, head_room + reach * math.sqrt(proxy)
        )
        last = math.ceil(reach / noise * period / (2 * math.pi))
        turns = np.array([_turns(Fraction(t.top, unit), period) for t in tally.terms], np.uint64)
        kept = self._survivors(turns, last, error / math.log(last + 2), most_work, budget)
        if kept is None:
            return None
        places, neglected = kept
        sums, sum_error = self._sum(places, turns, ends, period, noise, budget)
        truncated = math.exp(-(reach**2) / 2) / (math.pi * reach**2)
        slack = (neglected + truncated + sum_error) * (1 + 1e-6)
        gone = math.exp(-((period - head_room) ** 2) / (2 * proxy))
        aliased = gone / (1 - gone) + math.exp(-tilt * period - log_scales[0]) / -math.expm1(
            -tilt * period
        )
        least = sums[0] - slack - (aliased + error * math.exp(tilt * shift)) * (1 + 1e-6)
        margin = 2 * self._float_error + _ULPS * (abs(log_scales[0]) + tilt * abs(float(ends[1])))
        lower = _exp(log_scales[0] - margin) * Fraction(least)
        upper = _exp(log_scales[1] + margin) * Fraction((sums[1] + slack) / (1 - error))
        return Interval(lower, upper) & Interval()

    def _survivors(
        self, turns: NDArray[np.uint64], last: int, tiny: float, most_work: float, budget: Budget
    ) -> tuple[NDArray[np.uint64], float] | None:
        """The k from 1 to `last` that must be summed, and a bound on what all the others add.

        A factor's squared size is 1 - 4p(1-p) sin²(πd), where d is the distance of its phase from
        a whole turn, and cos(πd) <= 1 - 4d². Within a block, d stays near its value at the middle.
        """
        if last > 2**40:
            return None
        speeds = np.minimum(turns, -turns) / 2.0**64
        bites = 4 * self._on * (1 - self._on) * (1 - 1e-9) - 8 * self._float_error
        width = _FAN ** max(0, int(math.log(last, _FAN)) - 2)
        stack = [(width, np.arange(1, last + 1, width, dtype=np.uint64))]
        survivors, neglected, plans = [np.zeros(0, np.uint64)], 0.0, {}
        while stack:
            budget.check()
            width, starts = stack.pop()
            if len(starts) > _BATCH:
                stack += [(width, starts[_BATCH:]), (width, starts[:_BATCH])]
                continue
            if width not in plans:
                drifts = speeds * (width // 2) + 1e-6
                useful = (drifts < 0.2) & (bites > 0) & (speeds * last > 1)
                promise = bites * (0.5 - drifts) ** 3 * np.minimum(1, speeds * last / 1000)
                order = np.flatnonzero(useful)[np.argsort(-promise[useful], kind="stable")]
                # A block is split at once if its factors cannot be expected to make it negligible.
                hopeful = width == 1 or (bites * (0.5 - drifts) ** 2)[order].sum() * 4 > -math.log(
                    tiny
                )
                plans[width] = (order if hopeful else order[:0], drifts)
            order, drifts = plans[width]
            squares = np.ones(len(starts))
            for group in np.split(order, range(16, len(order), 16)):
                if not len(starts) or not len(group):
                    break
                self.work += len(starts) * len(group)
                squares *= _bound(
                    starts + np.uint64(width // 2), turns[group], drifts[group], bites[group]
                )
                done = squares < tiny**2
                neglected += float((np.sqrt(squares[done]) / starts[done]).sum()) * width / math.pi
                starts, squares = starts[~done], squares[~done]
            self.work += len(starts) * (_FAN if width > 1 else 40 * len(turns))
            if self.work > most_work:
                return None
            if width == 1:
                survivors.append(starts)
            elif len(starts):
                parts = (
                    starts[:, None] + np.arange(0, width, width // _FAN, dtype=np.uint64)
                ).ravel()
                stack.append((width // _FAN, parts[parts <= last]))
        return np.concatenate(survivors), neglected

    def _sum(
        self,
        places: NDArray[np.uint64],
        turns: NDArray[np.uint64],
        ends: tuple[Fraction, Fraction],
        period: float,
        noise: float,
        budget: Budget,
    ) -> tuple[Floats, float]:
        """The left side over its scale, at each end, and a bound on its floating-point error."""
        sums = np.full(2, 1 / (self._tilt * period))
        error = _ULPS * float(sums[0])
        end_turns = np.array([_turns(end, period) for end in ends], np.uint64)
        for ks in np.array_split(places, len(places) * len(turns) // 2**18 + 1):
            budget.check()
            factors = 1 - self._on + self._on * np.conj(_circle(np.outer(ks, turns)))
            rates = 2 * math.pi / period * ks
            blurs = np.exp(noise**2 * rates * (1j * self._tilt - rates / 2))
            sizes = 2 / period * blurs / (self._tilt + 1j * rates)
            sums += ((factors.prod(axis=1) * sizes) @ _circle(np.outer(ks, end_turns))).real
            # No factor exceeds 1, so their errors add. A phase is off by k / 2^64 turns at most.
            slips = 4 * self._float_error + (len(turns) + 1) * 2.0**-60 * ks + _ULPS * len(places)
            error += float(np.abs(sizes) @ slips)
        return sums, error


def _bound(
    ks: NDArray[np.uint64], turns: NDArray[np.uint64], drifts: Floats, bites: Floats
) -> Floats:
    """For each k, a bound on the squared product of some factors, anywhere in its block.

    This runs in float32: `drifts` has 1e-6 to spare for the phases, and the last line for the rest.
    """
    phases = (
        (np.outer(turns, ks) >> np.uint64(32)).astype(np.uint32).view(np.int32).astype(np.float32)
    )
    np.abs(phases, out=phases)
    phases *= np.float32(2.0**-31)
    phases -= (2 * drifts).astype(np.float32)[:, None]
    np.maximum(phases, 0, out=phases)
    phases *= phases
    phases *= phases - 2  # now (1 - 4d²)² - 1
    phases *= bites.astype(np.float32)[:, None]
    phases += np.float32(1 + 2e-6)
    return np.asarray(phases.prod(axis=0), np.float64) * (1 + 1e-5) + 1e-37


def _turns(length: Fraction, period: float) -> int:
    """The fraction of a turn that `length` makes, in 64 bits, so that multiples wrap exactly."""
    return round(length / Fraction(period) * 2**64) % 2**64


def _circle(turns: NDArray[np.uint64]) -> NDArray[np.complex128]:
    return np.asarray(np.exp(turns.view(np.int64) * (2j * math.pi / 2.0**64)))


def _exp(log: float) -> Fraction:
    """exp(log) without underflow, to within the margins that the caller adds."""
    twos = math.floor(log / math.log(2))
    return Fraction(math.exp(log - twos * math.log(2))) * Fraction(2) ** twos
