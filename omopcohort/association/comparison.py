"""One exposure under the Cox model and three logistic models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Annotated, Any, Literal, get_args

import pandas as pd
from pydantic import Field

from omopcohort.association.fits import Ties, cox_fit, logistic_fit, unfitted
from omopcohort.association.sample import SurvivalSample
from omopcohort.models.coefficients import Fit
from omopcohort.models.design import Design, numbers
from omopcohort.results import Attrition, Result, as_frame
from omopcohort.settings import Names, OneOrMany, Settings
from omopcohort.stats.newton import Floats
from omopcohort.stats.splines import natural_spline

Model = Literal["cox", "lrm_obs", "lrm_u", "lrm_rl"]
SPLIT_ROWS = "needs one row per person"


class ComparisonSettings(Settings):
    exposure: str
    covariates: Names = ()
    models: Annotated[tuple[Model, ...], OneOrMany, Field(min_length=1)] = get_args(Model)
    ties: Ties = "efron"


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """The exposure's rows from each model: model, term, coef, se, lower, upper, p, status."""

    exposure: str
    exposure_terms: tuple[str, ...]
    fits: Mapping[Model, Fit]
    """Each model, with all its terms."""
    attrition: Attrition

    def to_frame(self) -> pd.DataFrame:
        terms = self.all_terms()
        return terms[terms["term"].isin(self.exposure_terms)].reset_index(drop=True)

    def all_terms(self) -> pd.DataFrame:
        tables = {model: fit.to_frame() for model, fit in self.fits.items()}
        return pd.concat(tables, names=["model"]).reset_index("model").reset_index(drop=True)

    def headline(self) -> str:
        fit = next(iter(self.fits.values()))
        return f"{fit.rows:,} rows, {fit.events:,} events; {fit.ratios(self.exposure_terms)}"


def compare_models(
    frame: Any,
    exposure: str,
    covariates: Sequence[str] = (),
    *,
    entry: str | None = "entry",
    exit: str = "exit",
    event: str = "event",
    last: str = "last",
    **settings: Any,
) -> Comparison:
    """Fit the same rows with each model. One that does not converge is a row with a status.

    Args:
        frame: A survival table.
        exposure: The column of interest.
        covariates: The columns to adjust for.
        entry, exit, event: As in `fit_cox`.
        last: The column with the end of each record, event or not. Only `lrm_rl` reads it.
        **settings: `models` (all four) and `ties` ("efron").
    """
    chosen = ComparisonSettings.of(exposure=exposure, covariates=covariates, **settings)
    frame = as_frame(frame)
    terms = list(dict.fromkeys([chosen.exposure, *chosen.covariates]))
    needs_last = "lrm_rl" in chosen.models and last not in (exit, *terms)
    sample = SurvivalSample.of(frame, entry, exit, event, [*terms, *[last] * needs_last])
    design = Design.of(sample.frame, terms)

    is_split = "person_id" in frame and frame["person_id"].duplicated().any()

    def fit(model: Model) -> Fit:
        if model == "cox":
            return cox_fit(sample, design, chosen.ties)
        if is_split:
            return unfitted(design, sample, SPLIT_ROWS)
        time_terms = _time_terms(model, sample, 0 if entry is None else sample.entry, last)
        return logistic_fit(sample.event, design.extended(time_terms), sample.attrition)

    own = tuple(t for t, s in zip(design.terms, design.sources, strict=True) if s == exposure)
    fits = MappingProxyType({model: fit(model) for model in chosen.models})
    return Comparison(exposure, own, fits, sample.attrition)


def _time_terms(
    model: Model, sample: SurvivalSample, entry: Floats | int, last: str
) -> dict[str, Floats]:
    if model == "lrm_obs":
        return _spline("time observed", sample.exit - entry)
    if model == "lrm_rl":
        record_end = numbers(sample.frame, last)
        # With no delayed entry the length repeats the spline's line, and is the one dropped.
        return _spline("record end", record_end) | {"record length": record_end - entry}
    return {}


def _spline(name: str, values: Floats) -> dict[str, Floats]:
    return {f"spline({name})[{n}]": term for n, term in enumerate(natural_spline(values).T, 1)}
