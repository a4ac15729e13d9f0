"""Cohorts: who enters, when, and until when."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from omopcohort.cdm.connection import Cdm
from omopcohort.cdm.days import UNBOUNDED, to_dates, to_days
from omopcohort.errors import UsageError
from omopcohort.extract.concepts import ConceptSet
from omopcohort.extract.listed import ListedPeople, read_people
from omopcohort.extract.population import Anchors, Population
from omopcohort.extract.records import record_days
from omopcohort.results import Attrition, PatientTable


@dataclass(frozen=True, repr=False, eq=False)
class Cohort(PatientTable):
    """One row per entry: person_id, cohort_start_date, cohort_end_date."""

    is_dated: bool
    """A cohort of bare ids only narrows the population. Its dates are not index dates."""

    def headline(self) -> str:
        return f"{len(self):,} entries by {self._frame['person_id'].nunique():,} people"


Definition = Cohort | ConceptSet | ListedPeople | None


def build_cohort(cdm: Cdm, definition: Any) -> Cohort:
    """Build a cohort.

    Args:
        cdm: From `connect`.
        definition: A `ConceptSet`, whose first record is each person's entry; or a list, frame
            or file of `person_id`, with `cohort_start_date` (or `index_date`) and
            `cohort_end_date` where they are known. With no start, a person enters on their first
            observed day. With no end, they stay until that period of observation ends.
    """
    population, chosen = Population.read(cdm), read_definition(definition)
    if is_dated(chosen):
        entries = entries_of(population, chosen)
    else:
        people = people_in(population, chosen)
        first_days = population.periods.groupby("person_id")["start_day"].min()
        start = first_days.reindex(people["person_id"], fill_value=UNBOUNDED).to_numpy()
        people = people.assign(index_day=start, end_day=UNBOUNDED)
        entries = _with_ends(population, people.drop("Never observed", start == UNBOUNDED))
    frame = {
        "person_id": entries["person_id"],
        "cohort_start_date": to_dates(entries["index_day"]),
        "cohort_end_date": to_dates(entries["cohort_end_day"]),
    }
    return Cohort(pd.DataFrame(frame), entries.attrition, is_dated(chosen))


def read_definition(cohort: Any) -> Definition:
    return cohort if isinstance(cohort, Definition) else read_people(cohort, "The cohort")


def is_dated(cohort: Definition) -> bool:
    """Whether a cohort gives each of its people an index date."""
    return cohort is not None and (isinstance(cohort, ConceptSet) or cohort.is_dated)


def people_in(population: Population, cohort: Definition) -> Anchors:
    """The usable rows of a cohort, in order, or with no cohort everyone."""
    if cohort is None:
        return population.everyone()
    if isinstance(cohort, ConceptSet):
        people = population.everyone().assign(index_day=0, end_day=UNBOUNDED)
        first = record_days(population, people, cohort).first
        people = people.assign(start_day=first)
        return people.drop("No record of the concept set", first == UNBOUNDED)
    if isinstance(cohort, Cohort):
        frame = cohort.to_frame()
        rows = frame[["person_id"]].assign(
            start_day=to_days(frame["cohort_start_date"]), end_day=to_days(frame["cohort_end_date"])
        )
        return population.members(Anchors(rows, cohort.attrition))
    rows = cohort.rows.sort_values(list(cohort.rows))
    listed = Anchors(rows, Attrition.start("Rows listed", len(rows)))
    repeated = rows.drop(columns="end_day", errors="ignore").duplicated()
    return population.members(listed.drop("Repeated", repeated))


def entries_of(
    population: Population, cohort: Definition, index_date: date | None = None
) -> Anchors:
    """One anchor for each entry into a cohort. People with no date enter on `index_date`."""
    people = people_in(population, cohort)
    if not is_dated(cohort):
        people = people.assign(index_day=population.index_day(index_date))
    elif index_date is None:
        people = _with_ends(population, people.assign(index_day=people["start_day"]))
    else:
        raise UsageError("This cohort has its own index dates, so leave index_date out.")
    return people.drop("Born after the index date", people["birth_day"] > people["index_day"])


def first_entries(entries: Anchors) -> Anchors:
    later = entries.rows["person_id"].duplicated()
    return entries.drop("Not the person's first entry", later) if later.any() else entries


def _with_ends(population: Population, entries: Anchors) -> Anchors:
    _, period_end = population.latest_period(entries["person_id"], entries["index_day"])
    open_end = np.maximum(entries["index_day"], period_end)
    return entries.assign(
        cohort_end_day=np.where(entries["end_day"] == UNBOUNDED, open_end, entries["end_day"])
    )
