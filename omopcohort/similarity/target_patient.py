"""Ranking by cosine similarity to the seeds' mean, the target patient (`chakrabarti`)."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from omopcohort.extract.features import Features
from omopcohort.stats.newton import Floats

FEWEST_COMMON_FEATURES = 30
USED_STATISTICS = ("age", "sex", "days", "median")
VALUE_STATISTICS = ("age", "median")


def score(pool: Features, seeds: sparse.csr_matrix) -> tuple[Floats, pd.DataFrame]:
    """Each person's similarity, from 0 to 1, and the features of the target patient."""
    kept = _kept_columns(pool.columns, seeds)
    columns = pool.columns.iloc[kept].reset_index(drop=True)
    # A lab counts by whether it was measured, not by how often.
    is_presence = (
        (columns["domain"] == "measurement") & (columns["statistic"] == "days")
    ).to_numpy()
    people, seeds = pool.matrix[:, kept], seeds[:, kept]
    for matrix in (people, seeds):
        matrix.data[is_presence[matrix.indices]] = 1
    lowest, highest = _ranges(people, columns["statistic"].isin(VALUE_STATISTICS).to_numpy())
    for matrix in (people, seeds):
        matrix.data = _unit_scale(matrix.data, lowest[matrix.indices], highest[matrix.indices])
    target = np.asarray(seeds.sum(axis=0)).ravel() / seeds.shape[0]
    lengths = np.sqrt(people.power(2) @ np.ones(len(kept))) * np.linalg.norm(target)
    similarity = np.divide(people @ target, lengths, out=np.zeros(len(lengths)), where=lengths > 0)
    profile = columns.drop(columns="window").assign(
        statistic=columns["statistic"].mask(is_presence, "measured"),
        seed_share=seeds.getnnz(axis=0) / seeds.shape[0],
        pool_share=people.getnnz(axis=0) / people.shape[0],
        target=target,
    )
    return similarity, profile


def _kept_columns(columns: pd.DataFrame, seeds: sparse.csr_matrix) -> NDArray[np.intp]:
    """Those that half the seeds have or, if they are too few, those that any two have."""
    holders = seeds.getnnz(axis=0) * columns["statistic"].isin(USED_STATISTICS).to_numpy()
    common = 2 * holders >= seeds.shape[0]
    if common.sum() < FEWEST_COMMON_FEATURES:
        common = holders >= min(2, seeds.shape[0])
    return np.flatnonzero(common)


def _ranges(people: sparse.csr_matrix, is_value: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """Each column's extremes. An absent count is 0, but an absent lab value is no value."""
    lowest, highest = np.full(people.shape[1], np.inf), np.full(people.shape[1], -np.inf)
    np.minimum.at(lowest, people.indices, people.data)
    np.maximum.at(highest, people.indices, people.data)
    lowest[~is_value & (people.getnnz(axis=0) < people.shape[0])] = 0
    return lowest, highest


def _unit_scale(values: Floats, lowest: Floats, highest: Floats) -> Floats:
    """A seed described at another date may lie outside the pool's range."""
    span = highest - lowest
    scaled = np.divide(values - lowest, span, out=np.ones(len(values)), where=span > 0)
    return np.clip(scaled, 0, 1)
