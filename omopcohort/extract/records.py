"""When each anchor's person had a record of something: a concept set, a cohort, or death."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from omopcohort.cdm.connection import Columns
from omopcohort.cdm.days import UNBOUNDED, to_days
from omopcohort.errors import UsageError
from omopcohort.extract.concepts import ConceptSet
from omopcohort.extract.population import Anchors, Population
from omopcohort.results import Result, as_frame

DEATH = "death"


@dataclass(frozen=True)
class RecordDays:
    """For each anchor, days from its index day. `UNBOUNDED` where there is no such record."""

    first: NDArray[np.int64]
    confirming: NDArray[np.int64]


def is_death(records: object) -> bool:
    return isinstance(records, str) and records.lower() == DEATH


def record_days(
    population: Population,
    anchors: Anchors,
    records: Any,
    *,
    min_dates: int = 1,
) -> RecordDays:
    """Find the first record, and the `min_dates`-th distinct date with one.

    `records` is "death", a cohort, a `ConceptSet`, or the concept ids for one.
    """
    if is_death(records):
        died = anchors["death_day"]
        days = np.where(died == UNBOUNDED, UNBOUNDED, died - anchors["index_day"])
        return RecordDays(days, days)
    template, inputs = _source(population, records)
    rows = population.cdm.query(
        "record_days",
        {"anchors": anchors.sent(), **inputs},
        records=template,
        min_dates=min_dates,
    )
    days = np.full((2, len(anchors)), UNBOUNDED)
    found = rows[["first_day", "confirming_day"]].fillna(UNBOUNDED).to_numpy(np.int64)
    days[:, rows["row_id"].to_numpy(np.int64)] = found.T
    return RecordDays(*days)


def _source(population: Population, records: Any) -> tuple[str, dict[str, Columns]]:
    if isinstance(records, Result) or hasattr(records, "columns"):
        entries = as_frame(records)
        if not {"person_id", "cohort_start_date"} <= set(entries):
            raise UsageError("A table can stand for records only as a cohort. Use build_cohort.")
        starts = to_days(entries["cohort_start_date"])
        return "cohort_records", {
            "entries": {"person_id": entries["person_id"], "start_day": starts}
        }
    concepts = records if isinstance(records, ConceptSet) else ConceptSet(records)
    return "concept_records", {"concepts": {"concept_id": concepts.resolve(population.cdm)}}
