"""The survival table: one row per person, at risk on (entry, exit].

No default rule keeps or drops a person because of what happens after their entry.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from omopcohort.cdm.connection import Cdm
from omopcohort.cdm.days import UNBOUNDED, day_of, to_dates
from omopcohort.errors import UsageError
from omopcohort.extract.cohorts import (
    Definition,
    entries_of,
    first_entries,
    is_dated,
    people_in,
    read_definition,
)
from omopcohort.extract.covariates import MinDates, with_covariates
from omopcohort.extract.population import Anchors, Population
from omopcohort.extract.records import is_death, record_days
from omopcohort.files.dates import Date
from omopcohort.results import PatientTable
from omopcohort.settings import Days, Settings

BRIDGED_GAP_DAYS = 30
# A death is often recorded just after the last period has ended.
DEATH_GRACE_DAYS = 60
COLUMNS = (
    *("person_id", "sex", "age", "entry_date", "exit_date"),
    *("entry", "exit", "last", "event", "competing_death"),
)


class SurvivalSettings(Settings):
    min_dates: MinDates | None = None
    washout_days: Days = 365
    follow_up: Literal["periods", "visits"] = "periods"
    time_scale: Literal["age", "index"] | None = None
    study_end: Date | None = None
    max_follow_up_days: Days | None = None
    days_after_cohort_end: Days | None = None
    prevalent: Literal["exclude", "censor"] = "exclude"
    controls: Literal["all", "paper"] = "all"


@dataclass(frozen=True, repr=False, eq=False)
class Survival(PatientTable):
    """One row per person, with times in whole days."""

    prevalent: tuple[int, ...]
    """The ids of those with the outcome on or before entry, for chart review."""
    unconfirmed: int
    """How many had the outcome on too few dates to count."""
    time_scale: str

    @property
    def events(self) -> int:
        return int(self._frame["event"].sum())

    def headline(self) -> str:
        since = "birth" if self.time_scale == "age" else "entry"
        unconfirmed = f", {self.unconfirmed:,} unconfirmed" if self.unconfirmed else ""
        return f"{len(self):,} people, {self.events:,} events{unconfirmed}; days since {since}"


def extract_survival(
    cdm: Cdm,
    outcome: Any,
    cohort: Any = None,
    min_dates: int | None = None,
    washout_days: int = 365,
    *,
    covariates: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Survival:
    """Build a survival table.

    Args:
        cdm: From `connect`.
        outcome: Concept ids (with their descendants), a `ConceptSet`, a cohort, or "death".
        cohort: Whose first entries start follow-up. With no cohort, or one of bare ids, people
            are followed on the age scale from the end of their washout.
        min_dates: The event is on this distinct date with an outcome record. By default the first.
        washout_days: The days that must be observed before entry.
        covariates: Column names, each with concept ids, a `ConceptSet` or a cohort. The column is
            1 for a record on or before entry.
        **settings: The other fields of `SurvivalSettings`.
    """
    rules = SurvivalSettings.of(min_dates=min_dates, washout_days=washout_days, **settings)
    cohort = read_definition(cohort)
    has_index = is_dated(cohort)
    if not has_index and rules.days_after_cohort_end is not None:
        raise UsageError("days_after_cohort_end needs a cohort with dates.")
    if is_death(outcome) and (rules.min_dates or 1) > 1:
        raise UsageError("min_dates cannot be more than 1 when the outcome is death.")
    population = Population.read(
        cdm,
        by_visits=rules.follow_up == "visits",
        gap_days=0 if has_index else BRIDGED_GAP_DAYS,
    )
    enter = _enter_on_index if has_index else _enter_after_washout
    people = enter(population, cohort, rules.washout_days)
    people = _follow(people, population, rules, is_death(outcome))
    people, prevalent, unconfirmed = _find_events(people, population, rules, outcome)
    time_scale = rules.time_scale or ("index" if has_index else "age")
    frame = with_covariates(_frame(people, time_scale), population, people, covariates)
    return Survival(frame, people.attrition, prevalent, unconfirmed, time_scale)


def _enter_after_washout(population: Population, cohort: Definition, washout_days: int) -> Anchors:
    periods = population.periods
    people = people_in(population, cohort)
    people = people.drop("Never observed", ~people.rows["person_id"].isin(periods["person_id"]))
    lasting = periods[periods["end_day"] > periods["start_day"] + washout_days]
    first = lasting.drop_duplicates("person_id").set_index("person_id")
    used = first.reindex(people["person_id"], fill_value=UNBOUNDED)
    people = people.assign(
        index_day=used["start_day"].to_numpy() + washout_days, end_day=used["end_day"].to_numpy()
    )
    return people.drop("No period outlasts the washout", people["end_day"] == UNBOUNDED)


def _enter_on_index(population: Population, cohort: Definition, washout_days: int) -> Anchors:
    people = first_entries(entries_of(population, cohort))
    start, end = population.latest_period(people["person_id"], people["index_day"])
    people = people.assign(start_day=start, end_day=end)
    people = people.drop("Not observed on the index date", end < people["index_day"])
    return people.drop(
        f"Observed for less than {washout_days:,} days before the index date",
        people["index_day"] - people["start_day"] < washout_days,
    )


def _follow(
    people: Anchors, population: Population, rules: SurvivalSettings, to_death: bool
) -> Anchors:
    """Find the last day on which each person could be seen to have the outcome."""
    period_end = people["end_day"]
    if to_death:
        period_end = np.minimum(period_end + DEATH_GRACE_DAYS, population.last_day)
    last = np.minimum(period_end, people["death_day"])
    if rules.study_end is not None:
        last = np.minimum(last, day_of(rules.study_end))
    if rules.max_follow_up_days is not None:
        last = np.minimum(last, people["index_day"] + rules.max_follow_up_days)
    if rules.days_after_cohort_end is not None:
        last = np.minimum(last, people["cohort_end_day"] + rules.days_after_cohort_end)
    return people.assign(last_day=last).drop("No time at risk", last <= people["index_day"])


def _find_events(
    people: Anchors, population: Population, rules: SurvivalSettings, outcome: Any
) -> tuple[Anchors, tuple[int, ...], int]:
    days = record_days(population, people, outcome, min_dates=rules.min_dates or 1)
    followed = people["last_day"] - people["index_day"]
    prevalent = days.first <= 0
    event = ~prevalent & (days.confirming <= followed)
    unconfirmed = ~prevalent & ~event & (days.first <= followed)
    prevalent_ids = tuple(people["person_id"][prevalent].tolist())
    people = people.assign(
        event=event,
        unconfirmed=unconfirmed,
        exit_day=people["index_day"] + np.where(event, days.confirming, followed),
    )
    if rules.prevalent == "exclude":
        people = people.drop("Outcome on or before entry (prevalent)", prevalent)
    if rules.controls == "paper":
        people = people.drop("Outcome on too few dates (unconfirmed)", people["unconfirmed"])
    return people, prevalent_ids, int(unconfirmed.sum())


def _frame(people: Anchors, time_scale: str) -> pd.DataFrame:
    origin = people["birth_day" if time_scale == "age" else "index_day"]
    died = (people["death_day"] == people["exit_day"]).astype(np.int64)
    values = (
        people["person_id"],
        people.sex(),
        people.age(),
        to_dates(people["index_day"]),
        to_dates(people["exit_day"]),
        people["index_day"] - origin,
        people["exit_day"] - origin,
        people["last_day"] - origin,
        people["event"],
        died * (1 - people["event"]),
    )
    return pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))
