"""A table of people, with yes-or-no covariates from their records."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from omopcohort.cdm.connection import Cdm
from omopcohort.cdm.days import UNBOUNDED, to_dates
from omopcohort.errors import UsageError
from omopcohort.extract.cohorts import entries_of, first_entries, read_definition
from omopcohort.extract.population import Anchors, Population
from omopcohort.extract.records import record_days
from omopcohort.files.dates import Date
from omopcohort.results import PatientTable
from omopcohort.settings import Settings, Whole

MinDates = Annotated[Whole, Field(ge=1, le=1000)]


class PeopleSettings(Settings):
    index_date: Date | None = None
    min_dates: MinDates = 1


@dataclass(frozen=True, repr=False, eq=False)
class People(PatientTable):
    """One row per person: person_id, index_date, sex, age, the surrogate and the covariates."""

    def headline(self) -> str:
        return f"{len(self):,} people, with {', '.join(self._frame.columns[2:])}"


def extract_people(
    cdm: Cdm,
    covariates: Mapping[str, Any] | None = None,
    cohort: Any = None,
    surrogate: Any = None,
    **settings: Any,
) -> People:
    """Build the table that a chart review, or a logistic model, starts from.

    Args:
        cdm: From `connect`.
        covariates: Column names, each with concept ids, a `ConceptSet` or a cohort. The column is
            1 for a record on or before the index date.
        cohort: Whose first entries to use. By default, everyone at `index_date`.
        surrogate: Like a covariate, but its column is 1 for records on `min_dates` distinct dates
            at any time, since a reviewer reads the whole chart.
        **settings: `index_date` (the day after the data ends) and `min_dates` (1).
    """
    chosen = PeopleSettings.of(**settings)
    population = Population.read(cdm)
    anchors = first_entries(entries_of(population, read_definition(cohort), chosen.index_date))
    frame = pd.DataFrame(
        {
            "person_id": anchors["person_id"],
            "index_date": to_dates(anchors["index_day"]),
            "sex": anchors.sex(),
            "age": anchors.age(),
        }
    )
    if surrogate is not None:
        days = record_days(population, anchors, surrogate, min_dates=chosen.min_dates)
        frame["surrogate"] = (days.confirming < UNBOUNDED).astype(np.int64)
    return People(with_covariates(frame, population, anchors, covariates), anchors.attrition)


def with_covariates(
    frame: pd.DataFrame,
    population: Population,
    anchors: Anchors,
    covariates: Mapping[str, Any] | None,
) -> pd.DataFrame:
    """Add a column for each covariate. Each is measured up to the index day and never later."""
    if not isinstance(covariates, Mapping | None):
        raise UsageError("covariates should map names to concept ids, as {'smoking': [4209423]}.")
    for name, records in (covariates or {}).items():
        if name in frame:
            raise UsageError(f"A covariate cannot be named '{name}': the table has that column.")
        frame[name] = (record_days(population, anchors, records).first <= 0).astype(np.int64)
    return frame
