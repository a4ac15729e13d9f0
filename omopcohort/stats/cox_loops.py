"""The compiled loops of the Cox partial likelihood. `cox.py` defines the symbols."""

import numpy as np
from numpy.typing import NDArray

from omopcohort.stats.compiled import compiled
from omopcohort.stats.newton import Floats
from omopcohort.stats.risk_sets import Positions

BLOCK_ROWS = 256


@compiled
def linear_predictor(design: Floats, coefficients: Floats, predictor: Floats) -> float:
    """Fill `predictor` with X b, and return its largest value."""
    largest = -np.inf
    for i in range(len(design)):
        total = 0.0
        for j in range(design.shape[1]):
            total += design[i, j] * coefficients[j]
        predictor[i], largest = total, max(largest, total)
    return largest


@compiled
def event_terms(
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
def residual_sums(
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
