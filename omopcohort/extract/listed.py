"""A user's list of people: ids, and dates where they are known."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from omopcohort.cdm.days import UNBOUNDED, to_days
from omopcohort.errors import DataError
from omopcohort.files.tables import UserTable, read_table

ID_COLUMNS = ("person_id", "subject_id")
START_COLUMNS = ("cohort_start_date", "index_date")
END_COLUMN = "cohort_end_date"
COHORT_COLUMN = "cohort_definition_id"


@dataclass(frozen=True)
class ListedPeople:
    table: UserTable
    rows: pd.DataFrame
    """In the list's own order: person_id and, if it has dates, start_day and end_day."""

    @property
    def is_dated(self) -> bool:
        return "start_day" in self.rows


def read_people(source: Any, origin: str) -> ListedPeople:
    """Read a list, frame or file. `origin` names it in messages, unless it is a file."""
    table = read_table(source, [*ID_COLUMNS, *START_COLUMNS, END_COLUMN], origin)
    if table.has(COHORT_COLUMN) and len(table.read(COHORT_COLUMN, "id").unique()) > 1:
        raise DataError(f"{table.origin} holds several cohorts. Keep one {COHORT_COLUMN}.")
    id_column = next(filter(table.has, ID_COLUMNS), ID_COLUMNS[0])
    rows = pd.DataFrame({"person_id": table.read(id_column, "id", complete=True).to_numpy()})
    if start_column := next(filter(table.has, START_COLUMNS), None):
        rows["start_day"] = to_days(table.read(start_column, "date", complete=True))
        rows["end_day"] = _end_days(table)
        if len(backwards := np.flatnonzero(rows["end_day"] < rows["start_day"])):
            raise DataError(f"{table.locate(backwards)}: {END_COLUMN} is before the start.")
    elif dated := [name for name in table.names if _names_an_index_date(name.lower())]:
        # To ignore a misnamed date would be to describe these people by their future.
        raise DataError(
            f"{table.origin} has a column '{dated[0]}'. Name it index_date to use it, or remove it."
        )
    return ListedPeople(table, rows)


def _end_days(table: UserTable) -> Any:
    if not table.has(END_COLUMN):
        return UNBOUNDED
    return table.read(END_COLUMN, "date").cast("int32").fill_null(UNBOUNDED).to_numpy()


def _names_an_index_date(name: str) -> bool:
    return "date" in name.replace("candidate", "").replace("update", "") and "birth" not in name
