"""The Cox partial likelihood under delayed entry, in time linear in the rows.

With w = exp(X b), let S0 and S1 be the sums of w and of w x over an event time's risk set, and E0
and E1 the same over its d events. Efron's approximation gives that time the d denominators
D = S0 - f E0, for f = 0, 1/d, ..., (d-1)/d; Breslow's has f = 0 throughout. Then

    log likelihood = sum over events of x'b - sum of log D
    gradient       = X'(event - expected)
    information    = X' diag(expected) X - sum of m m', with m = (S1 - f E1) / D

where a row's `expected` events are w times the sum of 1/D while it is at risk, less the sum of f/D
at its own event.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from omopcohort.stats.compiled import compiled, in_threads, row_shares
from omopcohort.stats.newton import Evaluation, Floats, Maximum, maximise
from omopcohort.stats.risk_sets import (
    Positions,
    RiskSets,
    sum_over_rows_at_risk,
    sum_over_times_at_risk,
)

# A large fit starts from the fit of every so-manyth row, which saves about half of its steps.
THINNING = 16
FEWEST_THINNED_EVENTS_PER_TERM = 100
SMALLEST_DENOMINATOR = 1e-300
BLOCK_ROWS = 256


class PartialLikelihood:
    """Evaluates at any coefficients, in working space that is allocated once."""

    def __init__(self, design: Floats, risk_sets: RiskSets, *, efron: bool) -> None:
        rows, terms = design.shape
        self._efron, self._shares = efron, row_shares(rows)
        # In order of exit, neighbouring rows touch neighbouring sums, which is kind to the cache.
        order, self._sets = risk_sets.in_order_of_exit()
        self._design = np.empty((rows, terms))
        in_threads(
            lambda part: design.take(order[part], 0, self._design[part], "clip"), self._shares
        )
        self._events = np.flatnonzero(self._sets.event)
        # The events at time k are self._events[bounds[k] : bounds[k + 1]].
        tied = np.bincount(self._sets.stop[self._events], minlength=risk_sets.times + 1)
        self._bounds = np.cumsum(tied)
        self._hazard, self._spared = np.empty((2, risk_sets.times))
        self._weights, self._exposure = np.empty(rows), np.empty(rows)
        self._sums = np.empty((len(self._shares), risk_sets.times, terms + 1))
        self._steps = np.zeros((len(self._shares), risk_sets.times + 1, terms + 2))

    def __call__(self, coefficients: Floats) -> Evaluation:
        shares = range(len(self._shares))
        tops = in_threads(lambda share: self._predict(share, coefficients), shares)
        # The likelihood ignores a common factor, and this one keeps exp from overflowing.
        shift = max(tops)
        log_numerator = self._weights[self._events].sum() - shift * len(self._events)
        in_threads(lambda share: self._sum_risk_sets(share, shift), shares)
        log_denominator, mean_squares = _totals(in_threads(self._share_out_ties, shares))
        if not np.isfinite(log_denominator):
            return Evaluation(-np.inf, coefficients * np.nan, mean_squares)
        gradient, squares = _totals(in_threads(self._score, shares))
        return Evaluation(float(log_numerator - log_denominator), gradient, squares - mean_squares)

    def _predict(self, share: int, coefficients: Floats) -> float:
        rows = self._shares[share]
        return _linear_predictor(self._design[rows], coefficients, self._weights[rows])

    def _sum_risk_sets(self, share: int, shift: float) -> None:
        rows, sets = self._shares[share], self._sets
        weights = self._weights[rows]
        np.exp(np.subtract(weights, shift, out=weights), out=weights)
        space = self._sums[share], self._steps[share]
        sum_over_rows_at_risk(
            sets.first[rows], sets.stop[rows], weights, self._design[rows], *space
        )

    def _share_out_ties(self, share: int) -> tuple[float, Floats]:
        times = np.array_split(np.arange(self._sets.times), len(self._shares))[share]
        events = self._events, self._bounds, self._weights, self._design
        denominators, squares = _event_terms(
            times, self._sums, *events, self._efron, self._hazard, self._spared
        )
        is_positive = (denominators > SMALLEST_DENOMINATOR).all()
        return np.log(denominators).sum() if is_positive else np.inf, squares

    def _score(self, share: int) -> tuple[Floats, Floats]:
        rows, sets = self._shares[share], self._sets
        stop, exposure = sets.stop[rows], self._exposure[rows]
        sum_over_times_at_risk(sets.first[rows], stop, self._hazard, exposure)
        return _residual_sums(
            self._design[rows], self._weights[rows], exposure, sets.event[rows], stop, self._spared
        )


def _totals(parts: Sequence[tuple[Any, Any]]) -> list[Any]:
    return [sum(values) for values in zip(*parts, strict=True)]


@compiled
def _linear_predictor(design: Floats, coefficients: Floats, predictor: Floats) -> float:
    """Fill `predictor` with X b, and return its largest value."""
    largest = -np.inf
    for i in range(len(design)):
        total = 0.0
        for j in range(design.shape[1]):
            total += design[i, j] * coefficients[j]
        predictor[i], largest = total, max(largest, total)
    return largest


@compiled
def _event_terms(
    times: NDArray[np.intp],
    sums: Floats,
    events: NDArray[np.intp],
    bounds: NDArray[np.intp],
    weights: Floats,
    design: Floats,
    efron: bool,
    hazard: Floats,
    spared: Floats,
) -> tuple[Floats, Floats]:
    """Fill `hazard` and `spared` at these times with the sums of 1/D and of f/D.

    Returns each of their events' D, and the sum of m m'.
    """
    terms, done = design.shape[1], 0
    denominators, ones = np.empty(len(events)), np.ones(BLOCK_ROWS)
    at_risk, dying = np.empty(terms + 1), np.empty(terms + 1)
    means, squares = np.empty((terms, BLOCK_ROWS)), np.zeros((terms, terms))
    for k in times:
        tied, hazard[k], spared[k] = bounds[k + 1] - bounds[k], 0.0, 0.0
        for j in range(terms + 1):
            at_risk[j], dying[j] = 0.0, 0.0
            for share in range(len(sums)):
                at_risk[j] += sums[share, k, j]
        for place in range(tied if efron and tied > 1 else 0):
            row = events[bounds[k] + place]
            for j in range(terms):
                dying[j] += weights[row] * design[row, j]
            dying[terms] += weights[row]
        for place in range(tied):
            gone = place / tied if efron else 0.0
            denominators[done] = at_risk[terms] - gone * dying[terms]
            inverse = 1 / denominators[done]
            hazard[k] += inverse
            spared[k] += gone * inverse
            for j in range(terms):
                means[j, done % BLOCK_ROWS] = (at_risk[j] - gone * dying[j]) * inverse
            done += 1
            if done % BLOCK_ROWS == 0:
                _add_products(means, ones, squares)
    _add_products(means, ones[: done % BLOCK_ROWS], squares)
    return denominators[:done], squares


@compiled
def _residual_sums(
    design: Floats,
    weights: Floats,
    exposure: Floats,
    event: NDArray[np.bool_],
    stop: Positions,
    spared: Floats,
) -> tuple[Floats, Floats]:
    """X'(event - expected) and X' diag(expected) X, in one pass over X."""
    rows, terms = design.shape
    gradient, squares = np.zeros(terms), np.zeros((terms, terms))
    block, expected = np.empty((terms, BLOCK_ROWS)), np.empty(BLOCK_ROWS)
    for start in range(0, rows, BLOCK_ROWS):
        height = min(BLOCK_ROWS, rows - start)
        for place in range(height):
            i = np.uint64(start + place)
            expected[place] = weights[i] * (exposure[i] - event[i] * spared[stop[i] - 1])
            residual = event[i] - expected[place]
            for j in range(terms):
                block[j, place] = design[i, j]
                gradient[j] += design[i, j] * residual
        _add_products(block, expected[:height], squares)
    return gradient, squares


@compiled
def _add_products(block: Floats, weights: Floats, squares: Floats) -> None:
    """Add B diag(weights) B' to `squares`, for the first columns B of a block in the cache."""
    for j in range(len(block)):
        for k in range(j + 1):
            total = 0.0
            for place in range(len(weights)):
                total += weights[place] * block[j, place] * block[k, place]
            squares[j, k] += total
            squares[k, j] = squares[j, k]


def fit(
    design: Floats, entry: Floats, exit_: Floats, event: NDArray[np.bool_], *, efron: bool
) -> Maximum:
    """`design` is (rows, terms) and centred. There is at least one event."""
    start = np.zeros(design.shape[1])
    if event[::THINNING].sum() >= FEWEST_THINNED_EVENTS_PER_TERM * len(start):
        thinned: list[Any] = [rows[::THINNING].copy() for rows in (design, entry, exit_, event)]
        rough = fit(*thinned, efron=efron)
        if rough.is_finite:
            start = rough.coefficients
    return maximise(PartialLikelihood(design, RiskSets.of(entry, exit_, event), efron=efron), start)
