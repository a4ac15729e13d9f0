"""A figure for each result. The colours suit colour-blind readers."""

from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from omopcohort.association.comparison import Comparison
from omopcohort.errors import UsageError
from omopcohort.models.coefficients import INTERCEPT, OK, Fit
from omopcohort.results import Result
from omopcohort.similarity.ranking import Ranking

BLUE, ORANGE, GREY = "#0072b2", "#e69f00", "#66707a"
PROFILE_FEATURES = 15
LARGEST_LOG_RATIO = 12
# The ticks in each decade, for an axis that spans up to a given ratio.
TICKS = {10: (1, 1.25, 1.5, 2, 3, 4, 6, 8), 500: (1, 2, 5), np.inf: (1,)}
STYLE: Any = {
    "font.size": 10,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "ytick.left": False,
}


def plot(result: Result) -> Figure:
    """A forest plot of a fit or a comparison, or the profile of a ranking."""
    with rc_context(STYLE):
        if isinstance(result, Ranking):
            return _profile(result.profile)
        if isinstance(result, Comparison):
            rows = result.to_frame()
            labels = rows["model"] + (": " + rows["term"] if len(result.exposure_terms) > 1 else "")
            return _forest(rows, labels, "Hazard ratio (cox) or odds ratio (lrm)")
        if isinstance(result, Fit):
            rows = result.to_frame()
            rows = rows[rows["term"] != INTERCEPT]
            return _forest(rows, rows["term"], result.measure)
    raise UsageError(f"There is no plot for a {type(result).__name__}.")


def _rows_of(labels: pd.Series, inches_per_row: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7, 0.9 + inches_per_row * len(labels)), layout="constrained")
    axes = figure.add_subplot()
    axes.set_yticks(range(len(labels)), [shorten(label, 55, placeholder="…") for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    return figure, axes


def _forest(rows: pd.DataFrame, labels: pd.Series, measure: str) -> Figure:
    notes = (" (" + rows["status"] + ")").where(rows["status"] != OK, "")
    figure, axes = _rows_of(labels + notes, 0.35)
    limited = rows[["lower", "coef", "upper"]].clip(-LARGEST_LOG_RATIO, LARGEST_LOG_RATIO)
    lower, ratio, upper = np.exp(limited.to_numpy().T)
    places = np.arange(len(rows))
    axes.axvline(1, color=GREY, linewidth=1, linestyle=":")
    axes.hlines(places, lower, upper, color=BLUE)
    axes.plot(ratio, places, "o", color=BLUE)
    left, right = np.nanmin([*lower, 0.8]) / 1.1, np.nanmax([*upper, 1.25]) * 1.1
    axes.set(xscale="log", xlim=(left, right), xlabel=f"{measure}, with 95% interval")
    steps = next(ticks for widest, ticks in TICKS.items() if right / left < widest)
    axes.xaxis.set_major_locator(ticker.LogLocator(subs=steps))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    return figure


def _profile(profile: pd.DataFrame) -> Figure:
    top = profile[profile["statistic"].isin(["days", "measured", "sex"])][:PROFILE_FEATURES]
    figure, axes = _rows_of(top["name"], 0.28)
    places = np.arange(len(top))
    axes.hlines(places, top["pool_share"], top["seed_share"], color=GREY, linewidth=1)
    axes.plot(top["seed_share"], places, "o", color=BLUE, label="Seeds")
    axes.plot(top["pool_share"], places, "s", color=ORANGE, label="Everyone")
    axes.set(xlim=(-0.02, 1.02), xlabel="Share with the feature")
    axes.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure
