"""The design and the estimator of `sat-cy` and `sat-s`, on a frozen cohort."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from omopcohort.review.ledger import Wave
from omopcohort.stats import two_wave
from omopcohort.stats.newton import Floats, Maximum

log = logging.getLogger(__name__)

PILOT_DESIGN = "sgs"


@dataclass(frozen=True)
class Sat:
    design: Floats
    """(people, terms), centred, with the intercept first."""
    centre: Floats
    surrogate: Floats
    method: str
    case_share: float

    def next_wave(self, waves: Sequence[Wave], labels: Mapping[int, int]) -> tuple[str, Floats]:
        """The name of the next wave's design, and everyone's probability under it."""
        pilot = self.fit(waves, labels) if waves else None
        if pilot is None or not pilot.is_finite:
            if waves:
                log.warning("The labels so far give no finite fit, so this wave is a pilot too.")
            return PILOT_DESIGN, two_wave.surrogate_guided(self.surrogate, self.case_share)
        risk = expit(self.design @ pilot.coefficients)
        stand_in = self.surrogate
        if self.method == "sat-cy":
            cases = [row for wave in waves for row in wave.draws if labels[row]]
            sensitivity = float(self.surrogate[cases].mean())
            stand_in = two_wave.expected_outcome(self.surrogate, risk, sensitivity)
        # The error to be minimised is that of the coefficients as reported, which are not centred.
        as_given = self.design + np.append(0, self.centre)
        return self.method, two_wave.most_informative(as_given, risk, stand_in)

    def fit(self, waves: Sequence[Wave], labels: Mapping[int, int]) -> Maximum:
        draws = np.concatenate([wave.draws for wave in waves])
        return two_wave.fit_draws(
            self.design[draws],
            np.array([labels[row] for row in draws.tolist()], np.float64),
            np.concatenate([wave.probabilities for wave in waves]),
            np.concatenate([np.full(len(wave.draws), wave.number) for wave in waves]),
            len(self.design),
        )
