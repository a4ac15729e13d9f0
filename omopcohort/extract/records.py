"""When each anchor's person had a record of something, or entered a cohort, or died."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from omopcohort.cdm.connection import Cdm
from omopcohort.cdm.days import UNBOUNDED
from omopcohort.extract.concepts import ConceptSet, RecordSource
from omopcohort.extract.phecodes.counting import Phecode
from omopcohort.extract.population import Anchors

DEATH: Literal["death"] = "death"

Records = ConceptSet | Phecode | Anchors | Literal["death"]
"""Anchors stand for a cohort's entries."""


@dataclass(frozen=True)
class RecordDays:
    """For each anchor, days from its index day. `UNBOUNDED` where there is no such record."""

    first: NDArray[np.int64]
    confirming: NDArray[np.int64]


def record_days(cdm: Cdm, anchors: Anchors, records: Records, min_dates: int = 1) -> RecordDays:
    """Find the first record, and the `min_dates`-th distinct date with one."""
    source = _source(cdm, anchors, records)
    rows = source.query(cdm, "record_days", anchors.sent(), min_dates=min_dates)
    days = np.full((2, len(anchors)), UNBOUNDED)
    found = rows[["first_day", "confirming_day"]].fillna(UNBOUNDED).to_numpy(np.int64)
    days[:, rows["row_id"].to_numpy(np.int64)] = found.T
    return RecordDays(*days)


def record_counts(
    cdm: Cdm, anchors: Anchors, records: Records, look_back_days: int | None = None
) -> NDArray[np.int64]:
    """The distinct dates with a record, up to and including the index day."""
    first_day = -(UNBOUNDED if look_back_days is None else look_back_days)
    source = _source(cdm, anchors, records)
    rows = source.query(cdm, "record_counts", anchors.sent(), first_day=first_day)
    counts = np.zeros(len(anchors), np.int64)
    counts[rows["row_id"].to_numpy(np.int64)] = rows["day_count"]
    return counts


def _source(cdm: Cdm, anchors: Anchors, records: Records) -> RecordSource:
    if isinstance(records, ConceptSet | Phecode):
        return records.resolve(cdm)
    if isinstance(records, Anchors):
        people, days = records["person_id"], records["index_day"]
    else:
        died = anchors["death_day"] < UNBOUNDED
        people, days = anchors["person_id"][died], anchors["death_day"][died]
    return RecordSource("cohort_records", {"entries": {"person_id": people, "start_day": days}})
