"""The known patients, described in the pool's own columns."""

from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from omopcohort.cdm.days import day_of
from omopcohort.errors import DataError, counted
from omopcohort.extract.cohorts import entries_of, first_entries
from omopcohort.extract.features import KEY, Features, features_of
from omopcohort.extract.listed import ListedPeople
from omopcohort.similarity.candidates import Candidates


@dataclass(frozen=True)
class Seeds:
    person_ids: NDArray[np.int64]
    matrix: sparse.csr_matrix
    """A row for each seed, over the candidates' columns."""


def describe_seeds(candidates: Candidates, listed: ListedPeople) -> Seeds:
    """Describe each seed by the records before their earliest index date, or before `as_of`."""
    pool = candidates.features
    if listed.is_dated:
        anchors = first_entries(entries_of(candidates.population, listed))
        own = features_of(candidates.population, anchors, candidates.settings.features())
        return Seeds(anchors["person_id"], _in_columns_of(pool, own))
    rows = np.flatnonzero(pool.rows["person_id"].isin(listed.rows["person_id"]))
    return Seeds(pool.rows["person_id"].to_numpy()[rows], pool.matrix[rows])


def check_seeds(candidates: Candidates, listed: ListedPeople, seeds: Seeds) -> None:
    """Name, by row, any seed who is unknown or has nothing to be ranked by."""
    ids = listed.rows["person_id"]
    if ids.empty:
        raise DataError(f"{listed.table.origin} lists nobody.")
    if listed.is_dated:
        latest = max(candidates.population.last_day + 1, day_of(date.today()))
        if len(rows := np.flatnonzero(listed.rows["start_day"] > latest)):
            raise DataError(f"{listed.table.locate(rows)}: the index date is in the future.")
    is_clinical = (candidates.features.columns["domain"] != "demographics").to_numpy()
    with_records = seeds.person_ids[seeds.matrix[:, is_clinical].getnnz(axis=1) > 0]
    when = "their index date" if listed.is_dated else f"{candidates.as_of}"
    for usable, fault in [
        (candidates.population.people["person_id"], "not in the CDM's person table"),
        (seeds.person_ids, f"with no usable year of birth, or not born by {when}"),
        (with_records, f"with no condition, drug, procedure or measurement before {when}"),
    ]:
        if len(rows := np.flatnonzero(~ids.isin(usable))):
            raise DataError(f"{listed.table.locate(rows)}: {counted(len(rows), 'seed')} {fault}.")


def _in_columns_of(pool: Features, own: Features) -> sparse.csr_matrix:
    """A feature that no candidate has cannot tell them apart, and is left out."""
    places = pool.columns[KEY].reset_index(names="place")
    column = own.columns[KEY].merge(places, how="left")["place"].fillna(-1).to_numpy(np.int64)
    cells = own.matrix.tocoo()
    shared = column[cells.col] >= 0
    return sparse.csr_matrix(
        (cells.data[shared], (cells.row[shared], column[cells.col[shared]])),
        shape=(cells.shape[0], len(pool.columns)),
    )
