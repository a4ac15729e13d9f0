"""The lists that go out to reviewers, and the answers that come back."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from omopcohort.errors import DataError
from omopcohort.files.spreadsheets import write_excel
from omopcohort.files.tables import read_table
from omopcohort.files.user_table import UserTable

REVIEW_ID = "review_id"
LABEL = "label"


def review_id(wave: int, place: int, chart: object) -> str:
    """Text that no spreadsheet alters. Its ending ties it to the chart, so an id that is mistyped,
    or comes from another review, is unknown and not someone else's."""
    stem = f"W{wave}-{place:04d}"
    return f"{stem}-{hashlib.sha256(f'{stem} {chart}'.encode()).hexdigest()[:4].upper()}"


def write_worklist(worklist: pd.DataFrame, path: Path) -> None:
    as_text = worklist.astype(str).assign(**{LABEL: None})
    write_excel(as_text, path, choices={LABEL: ["yes", "no"]})


def read_answers(source: Any, id_column: str, charts: pd.DataFrame) -> tuple[UserTable, pd.Series]:
    """The filled-in labels, indexed by position in the source and by row of the cohort.

    `charts` has the review id and the id of every listed chart, indexed by row of the cohort.
    """
    if isinstance(source, pd.Series) or (isinstance(source, Mapping) and LABEL not in source):
        source = pd.DataFrame(list(source.items()), columns=[id_column, LABEL], dtype=object)
    table = read_table(source, [REVIEW_ID, id_column, LABEL], "The labels")
    labels = table.read(LABEL, "flag").to_pandas().dropna().astype(np.int64)
    key = REVIEW_ID if table.has(REVIEW_ID) or not table.has(id_column) else id_column
    rows = _rows(table, key, charts[key])[labels.index]
    if (rows < 0).any():
        raise DataError(
            f"{table.locate(labels.index[rows < 0])}: {key} is not on this review's lists."
        )
    if key == REVIEW_ID and table.has(id_column):
        _check_alignment(table, labels.index, charts[id_column].iloc[rows], charts[id_column])
    return table, labels.set_axis(pd.MultiIndex.from_arrays([labels.index, charts.index[rows]]))


def _rows(table: UserTable, key: str, known: pd.Series) -> np.ndarray:
    """Where each of the table's keys is among the known ones, or -1."""
    if pd.api.types.is_integer_dtype(known):
        given = table.read(key, "id").to_pandas(types_mapper=lambda _: pd.Int64Dtype())
    else:
        given = table.read(key, "text").to_pandas()
        given = given.str.upper() if key == REVIEW_ID else given
    return np.asarray(pd.Index(known).get_indexer(given))


def _check_alignment(
    table: UserTable, answered: Sequence[int], expected: pd.Series, listed: pd.Series
) -> None:
    """Sorting one column alone pairs a review id with another chart."""
    stated = table.read(str(expected.name), "text").to_pandas().iloc[list(answered)].dropna()
    stated = stated.str.replace(r"[.,]0+$", "", regex=True)
    wanted = expected.astype(str).set_axis(answered)[stated.index]
    # A spreadsheet may have rounded a long id, or dropped leading zeros, which does no harm.
    is_intact = stated.isin(listed.astype(str)) | stated.str.fullmatch(r"-?\d{1,11}")
    if (crossed := is_intact & (stated != wanted) & (stated != wanted.str.lstrip("0"))).any():
        raise DataError(
            f"{table.locate(stated.index[crossed])}: {REVIEW_ID} and {expected.name} belong to "
            "different charts. Was one column sorted without the others?"
        )
