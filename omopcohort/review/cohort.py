"""The cohort that a review freezes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from omopcohort.errors import DataError, UsageError, counted
from omopcohort.models.design import Design, complete_rows, flags, plain_covariate
from omopcohort.results import Attrition, PatientTable, as_frame
from omopcohort.review.worklists import LABEL, REVIEW_ID


def reviewable_cohort(
    table: Any, id_column: str, surrogate: str, covariates: Sequence[str]
) -> tuple[pd.DataFrame, Attrition]:
    """The complete rows in order of id, once it is clear that they can be sampled and modelled."""
    if id_column in (REVIEW_ID, LABEL):
        raise UsageError(f"The id column cannot be named '{id_column}': lists have that column.")
    columns = [id_column, surrogate, *covariates]
    earlier = table.attrition if isinstance(table, PatientTable) else None
    cohort, attrition = complete_rows(as_frame(table), columns, earlier)
    if cohort.empty:
        raise DataError(f"There is nobody to review ({attrition.losses()}).")
    ids = cohort[id_column].astype(object).infer_objects()
    if pd.api.types.is_float_dtype(ids):
        raise DataError(f"'{id_column}' is floating point, which rounds ids. Use integers or text.")
    ids = ids if pd.api.types.is_integer_dtype(ids) else ids.astype(str).str.strip()
    if repeats := int(ids.duplicated().sum()):
        raise DataError(f"'{id_column}' repeats in {counted(repeats, 'row')}. Keep one per person.")
    positive = flags(cohort, surrogate)
    if positive.all() or not positive.any():
        raise DataError(
            f"The surrogate is {int(positive[0])} for all {len(cohort):,} people, "
            "so it cannot guide the sample."
        )
    plain = {name: plain_covariate(cohort, name) for name in covariates}
    cohort = pd.DataFrame({id_column: ids, surrogate: positive.astype(np.int8), **plain})
    Design.of(cohort, covariates)
    return cohort.sort_values(id_column, ignore_index=True), attrition
