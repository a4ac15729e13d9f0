"""Logistic regression, with weights."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from omopcohort.stats.newton import Evaluation, Floats, Maximum, maximise
from omopcohort.stats.products import weighted_gram

# Beyond this, a fitted probability is exactly 0 or 1 in double precision.
CERTAIN_LOG_ODDS = 745


def evaluate(design: Floats, outcome: Floats, weights: Floats, coefficients: Floats) -> Evaluation:
    """With p = expit(X b): the gradient X'w(y - p), and the information X' diag(w p(1-p)) X."""
    log_odds = design @ coefficients
    odds_of_rarer = np.exp(-np.abs(log_odds))
    log_normaliser = np.maximum(log_odds, 0) + np.log1p(odds_of_rarer)
    return Evaluation(
        float(weights @ (outcome * log_odds - log_normaliser)),
        (weights * (outcome - expit(log_odds))) @ design,
        weighted_gram(design, weights * odds_of_rarer / (1 + odds_of_rarer) ** 2),
    )


def fit(design: Floats, outcome: Floats, weights: Floats | None = None) -> Maximum:
    """`design` is (rows, terms), and its first column is the intercept's."""
    mass = np.ones(len(outcome)) if weights is None else weights
    start = np.zeros(design.shape[1])
    start[0] = np.log((mass @ outcome + 0.5) / (mass @ (1 - outcome) + 0.5))
    best = maximise(lambda coefficients: evaluate(design, outcome, mass, coefficients), start)
    # A few rows can keep the maximum finite when all the rest are separated. It means nothing.
    certain = np.count_nonzero(np.abs(design @ best.coefficients) > CERTAIN_LOG_ODDS)
    return replace(best, converged=False) if certain > len(outcome) / 2 else best
