"""One Cox or logistic model."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from omopcohort.association.sample import SurvivalSample, check_usable
from omopcohort.errors import DataError, UsageError, listing
from omopcohort.models.coefficients import (
    INTERCEPT,
    NOT_ESTIMABLE,
    OK,
    Fit,
    coefficient_table,
    uncentred,
)
from omopcohort.models.design import Design, complete_rows, flags
from omopcohort.results import Attrition, PatientTable, as_frame
from omopcohort.settings import Names, Settings
from omopcohort.stats import logistic

Ties = Literal["efron", "breslow"]


class CoxSettings(Settings):
    covariates: Annotated[Names, Field(min_length=1)]
    ties: Ties = "efron"


class LogisticSettings(Settings):
    covariates: Names


def fit_cox(
    frame: Any,
    covariates: Sequence[str],
    entry: str | None = "entry",
    exit: str = "exit",
    event: str = "event",
    ties: str = "efron",
) -> Fit:
    """Fit a Cox model in which each row is at risk on (entry, exit].

    Text and category covariates get a term for each level but the first. Rows with a missing
    value, or with no time at risk, are left out and counted in `attrition`. Give `entry=None` if
    everyone is at risk from the start.
    """
    settings = CoxSettings.of(covariates=covariates, ties=ties)
    sample = SurvivalSample.of(frame, entry, exit, event, settings.covariates)
    return _estimable(cox_fit(sample, Design.of(sample.frame, settings.covariates), settings.ties))


def fit_logistic(frame: Any, covariates: Sequence[str], outcome: str = "event") -> Fit:
    """Fit a logistic model. Covariates and missing values are treated as in `fit_cox`."""
    covariates = LogisticSettings.of(covariates=covariates).covariates
    if isinstance(frame, PatientTable) and len(frame) > frame.attrition.remaining:
        raise UsageError("This table has time-varying rows, which only a Cox model can use.")
    rows, attrition = complete_rows(as_frame(frame), [outcome, *covariates])
    events = flags(rows, outcome)
    check_usable(events, outcome, attrition)
    if events.all():
        raise DataError(f"There are no non-events: '{outcome}' is 1 in all {len(rows):,} rows.")
    return _estimable(logistic_fit(events, Design.of(rows, covariates), attrition))


def cox_fit(sample: SurvivalSample, design: Design, ties: Ties) -> Fit:
    # Loading the compiler takes longer than a small logistic fit.
    from omopcohort.stats import cox

    best = cox.fit(design.matrix, sample.entry, sample.exit, sample.event, efron=ties == "efron")
    return Fit(
        coefficient_table(design.terms, best),
        f"Cox model, {ties.capitalize()} ties",
        "Hazard ratio",
        len(sample.event),
        int(sample.event.sum()),
        best.log_likelihood,
        sample.attrition,
    )


def logistic_fit(events: NDArray[np.bool_], design: Design, attrition: Attrition) -> Fit:
    best = logistic.fit(design.with_intercept(), events.astype(np.float64))
    return Fit(
        coefficient_table([INTERCEPT, *design.terms], uncentred(best, design.centre)),
        "Logistic model",
        "Odds ratio",
        len(events),
        int(events.sum()),
        best.log_likelihood,
        attrition,
    )


def unfitted(design: Design, sample: SurvivalSample, status: str) -> Fit:
    """A logistic model that cannot be used on these rows."""
    numbers = dict.fromkeys(["coef", "se", "lower", "upper", "p"], np.nan)
    table = pd.DataFrame({"term": design.terms, **numbers, "status": status})
    counts = len(sample.event), int(sample.event.sum())
    return Fit(table, "Logistic model", "Odds ratio", *counts, None, sample.attrition)


def _estimable(fit: Fit) -> Fit:
    table = fit.to_frame()
    if (table["status"] == NOT_ESTIMABLE).all():
        terms = listing([f"'{term}'" for term in table["term"]])
        raise DataError(f"People who are at risk together never differ in {terms}.")
    if not (table["status"] == OK).any():
        raise DataError(
            f"The model has no finite estimate: the covariates separate its {fit.events:,} events "
            "from the rest. Use fewer covariates, or merge rare levels."
        )
    return fit
