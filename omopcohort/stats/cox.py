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

from omopcohort.stats.collinearity import redundant_columns
from omopcohort.stats.compiled import in_threads, row_shares
from omopcohort.stats.cox_loops import event_terms, linear_predictor, residual_sums
from omopcohort.stats.newton import Evaluation, Floats, Maximum, maximise
from omopcohort.stats.risk_sets import (
    RiskSets,
    sum_over_rows_at_risk,
    sum_over_times_at_risk,
)

# A large fit starts from the fit of every so-manyth row, which saves about half of its steps.
THINNING = 16
FEWEST_THINNED_EVENTS_PER_TERM = 100
SMALLEST_DENOMINATOR = 1e-300
LARGEST_LOG_WEIGHT = 550


class PartialLikelihood:
    """Evaluates at any coefficients, in working space that is allocated once."""

    def __init__(self, design: Floats, risk_sets: RiskSets, *, efron: bool) -> None:
        # In order of exit, neighbouring rows touch neighbouring sums, which is kind to the cache.
        order, self._sets = risk_sets.in_order_of_exit()
        rows, terms = len(order), design.shape[1]
        self._efron, self._shares = efron, row_shares(rows)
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
        # The likelihood ignores a common factor, and this one makes the most of exp's range.
        shift = max(tops) - LARGEST_LOG_WEIGHT
        log_numerator = self._weights[self._events].sum() - shift * len(self._events)
        in_threads(lambda share: self._sum_risk_sets(share, shift), shares)
        log_denominator, mean_squares = _totals(in_threads(self._share_out_ties, shares))
        if not np.isfinite(log_denominator):
            return Evaluation(-np.inf, coefficients * np.nan, mean_squares)
        gradient, squares = _totals(in_threads(self._score, shares))
        return Evaluation(float(log_numerator - log_denominator), gradient, squares - mean_squares)

    def estimable_terms(self) -> list[int]:
        """Those that vary, beyond the earlier ones, among rows that are at risk together."""
        terms = self._design.shape[1]
        information = self(np.zeros(terms)).information
        # What is left of a term that never varies is rounding, small beside the sums it came from.
        sums = np.einsum("i,ij,ij->j", self._exposure * self._weights, self._design, self._design)
        redundant = redundant_columns(information, sums)
        return [term for term in range(terms) if term not in redundant]

    def _predict(self, share: int, coefficients: Floats) -> float:
        rows = self._shares[share]
        return linear_predictor(self._design[rows], coefficients, self._weights[rows])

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
        denominators, squares = event_terms(
            times, self._sums, *events, self._efron, self._hazard, self._spared
        )
        is_positive = (denominators > SMALLEST_DENOMINATOR).all()
        return np.log(denominators).sum() if is_positive else np.inf, squares

    def _score(self, share: int) -> tuple[Floats, Floats]:
        rows, sets = self._shares[share], self._sets
        stop, exposure = sets.stop[rows], self._exposure[rows]
        sum_over_times_at_risk(sets.first[rows], stop, self._hazard, exposure)
        return residual_sums(
            self._design[rows], self._weights[rows], exposure, sets.event[rows], stop, self._spared
        )


def _totals(parts: Sequence[tuple[Any, Any]]) -> list[Any]:
    return [sum(values) for values in zip(*parts, strict=True)]


def fit(
    design: Floats, entry: Floats, exit_: Floats, event: NDArray[np.bool_], *, efron: bool
) -> Maximum:
    """`design` is (rows, terms) and roughly centred.

    A term that the others determine within every risk set has no estimate, and gets NaN.
    """
    risk_sets, terms = RiskSets.of(entry, exit_, event), design.shape[1]
    likelihood = risk_sets.event.any() and PartialLikelihood(design, risk_sets, efron=efron)
    if likelihood and event[::THINNING].sum() >= FEWEST_THINNED_EVENTS_PER_TERM * terms:
        thinned: list[Any] = [rows[::THINNING].copy() for rows in (design, entry, exit_, event)]
        rough = fit(*thinned, efron=efron)
        if rough.is_finite and (best := maximise(likelihood, rough.coefficients)).converged:
            return best
    kept = likelihood.estimable_terms() if likelihood else []
    if likelihood and len(kept) == terms:
        return maximise(likelihood, np.zeros(terms))
    coefficients, covariances = np.full(terms, np.nan), np.full((2, terms, terms), np.nan)
    if not kept:
        return Maximum(coefficients, covariances[0], np.nan, True, covariances[1])
    reduced = PartialLikelihood(np.ascontiguousarray(design[:, kept]), risk_sets, efron=efron)
    best = maximise(reduced, np.zeros(len(kept)))
    coefficients[kept] = best.coefficients
    covariances[:, np.c_[kept], kept] = best.covariance, best.earlier_covariance
    return Maximum(
        coefficients, covariances[0], best.log_likelihood, best.converged, covariances[1]
    )
