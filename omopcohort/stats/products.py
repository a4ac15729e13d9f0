"""Sums over the rows of a tall matrix."""

import numpy as np

from omopcohort.stats.newton import Floats

# A block's weighted copy stays in the processor's cache.
BLOCK_VALUES = 32_768


def weighted_gram(matrix: Floats, weights: Floats) -> Floats:
    """X' diag(weights) X, for X of shape (rows, terms)."""
    rows, terms = matrix.shape
    height = max(BLOCK_VALUES // max(terms, 1), 256)
    gram = np.zeros((terms, terms))
    for start in range(0, rows, height):
        block = matrix[start : start + height]
        gram += (block.T * weights[start : start + height]) @ block
    return gram
