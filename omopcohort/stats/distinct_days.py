"""For each person and outcome, the distinct days with a record that counts towards it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Integers = NDArray[np.int64]

# Records are expanded to their outcomes about this many at a time, which keeps to the cache.
BATCH_RECORDS = 50_000
THREADS = 2


@dataclass(frozen=True)
class DistinctDays:
    """One element for each person and outcome with a record, in that order."""

    person: Integers
    outcome: Integers
    count: Integers
    first: Integers
    nth: Integers
    """The last day, where there are fewer than n."""


def distinct_days(
    person: Integers, code: Integers, day: Integers, outcomes: sparse.csr_matrix, nth: int
) -> DistinctDays:
    """`outcomes` is (codes, outcomes), with an entry wherever a code counts towards an outcome.

    People and codes are numbered from 0. Each record becomes one integer, so that sorting, which
    is the fastest way to group, does all the work.
    """
    earliest = int(day.min(initial=0))
    day_bits = int(day.max(initial=0) - earliest).bit_length()
    middle_bits = max(outcomes.shape).bit_length()
    day_mask, middle_mask = (1 << day_bits) - 1, (1 << middle_bits) - 1
    # In place: at millions of records, fresh memory costs more than the arithmetic.
    records = person << middle_bits
    records |= code
    records <<= day_bits
    records += day
    records -= earliest
    records.sort()
    lengths, shifted = np.diff(outcomes.indptr), outcomes.indices.astype(np.int64) << day_bits

    def summarise(batch: Integers) -> Integers:
        codes = batch >> day_bits & middle_mask
        repeats = lengths[codes]
        ends = np.cumsum(repeats)
        entries = np.arange(repeats.sum()) + np.repeat(outcomes.indptr[codes + 1] - ends, repeats)
        keys = np.repeat(batch & ~(middle_mask << day_bits), repeats) | shifted[entries]
        keys.sort()
        keys = keys[_is_new(keys)]
        starts = np.flatnonzero(_is_new(keys >> day_bits))
        counts, firsts = np.diff(starts, append=len(keys)), keys[starts]
        nths = keys[starts + np.minimum(counts, nth) - 1]
        pairs = firsts >> day_bits
        days = (firsts & day_mask) + earliest, (nths & day_mask) + earliest
        return np.stack([pairs >> middle_bits, pairs & middle_mask, counts, *days], dtype=np.int32)

    person_bits = middle_bits + day_bits
    cuts = np.searchsorted(
        records, records[BATCH_RECORDS::BATCH_RECORDS] >> person_bits << person_bits
    )
    batches = [records[start:stop] for start, stop in pairwise([0, *cuts, len(records)])]
    with ThreadPoolExecutor(THREADS) as pool:
        return DistinctDays(*np.concatenate(list(pool.map(summarise, batches)), axis=1))


def _is_new(ordered: Integers) -> NDArray[np.bool_]:
    is_new = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_new[1:])
    return is_new
