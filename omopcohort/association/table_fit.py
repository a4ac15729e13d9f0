"""A model fitted to a table in a file."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from omopcohort.association.comparison import Comparison, compare_models
from omopcohort.association.fits import fit_cox, fit_logistic
from omopcohort.files.tables import read_table
from omopcohort.models.coefficients import Fit


def fit_file(
    path: Path,
    covariates: Sequence[str],
    model: str,
    ties: str,
    categories: Sequence[str],
    *,
    entry: str,
    exit: str,
    event: str,
    last: str,
) -> Fit | Comparison:
    """`model` is "cox", "logistic" or "compare". An empty `entry` means no delayed entry."""
    needed = {"logistic": [], "cox": [entry, exit], "compare": [entry, exit, last]}[model]
    times = [name for name in needed if name]
    table = read_table(path, [*times, event, *covariates])
    frame = pd.DataFrame(
        {name: table.read_variable(name, as_category=name in categories) for name in covariates}
        | {name: table.read(name, "number").to_pandas() for name in times}
        | {event: table.read(event, "flag").to_pandas()}
    )
    if model == "logistic":
        return fit_logistic(frame, covariates, event)
    if model == "cox":
        return fit_cox(frame, covariates, entry or None, exit, event, ties)
    exposure, *others = covariates
    return compare_models(
        frame, exposure, others, entry=entry or None, exit=exit, event=event, last=last, ties=ties
    )
