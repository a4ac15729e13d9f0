"""Takes a review that lives in a folder as far as its returned lists allow."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas as pd

from omopcohort.errors import DataError, counted, listing
from omopcohort.models.coefficients import Fit
from omopcohort.results import Attrition, Result
from omopcohort.review.chart_review import ChartReview

RETURNED_AS = (".xlsx", ".csv", ".tsv", ".txt")


@dataclass(frozen=True)
class Oracle:
    """Answers lists in place of reviewers, where the truth is known."""

    name: str
    labels: Callable[[list[Any]], Mapping[Any, int]]


@dataclass(frozen=True, repr=False, eq=False)
class Progress(Result):
    _status: pd.DataFrame
    method: str
    attrition: Attrition
    label_sources: tuple[str, ...]
    estimate: Fit | None
    next_step: str

    def to_frame(self) -> pd.DataFrame:
        return self._status.copy()

    def headline(self) -> str:
        if (fit := self.estimate) is None:
            return self.next_step
        terms = list(fit.to_frame()["term"])
        return f"{fit.rows:,} charts, {fit.events:,} cases; {fit.ratios(terms[1:] or terms)}"


def advance(
    review: ChartReview,
    folder: Path,
    sizes: Sequence[int],
    *,
    correct: bool = False,
    oracle: Oracle | None = None,
) -> Progress:
    """Record what has come back, draw each wave that is due, and estimate once all are read."""

    def progress(estimate: Fit | None, next_step: str) -> Progress:
        facts = review.settings.method, review.attrition, review.label_sources
        return Progress(review.status(), *facts, estimate, next_step)

    for index in range(max(len(sizes), len(review.status()))):
        if index == len(review.status()):
            review.draw(sizes[index])
        name = f"wave-{index + 1}"
        returned = _returned_lists(folder, name)
        _check_agreement(review, returned)
        for path in returned:
            review.record(path, correct=correct)
        if waiting := review.unanswered() if index == len(review.status()) - 1 else []:
            charts = review.draw(int(review.status()["draws"].iloc[index]))
            if oracle is None:
                which = f" ({listing(waiting, 3)})" if len(waiting) < len(charts) else ""
                return progress(
                    None,
                    f"Wave {index + 1} is waiting for {counted(len(waiting), 'label')}{which}. Put "
                    f"yes or no in the label column of {folder / name}.xlsx, save it there, and "
                    "run the study again.",
                )
            review.record(oracle.labels(charts), source=oracle.name)
    try:
        return progress(review.estimate(), "")
    except DataError as error:
        return progress(None, f"{error} Add its size to `waves` in the study file.")


def _returned_lists(folder: Path, name: str) -> list[Path]:
    """Copies count too, such as 'wave-1 (1).xlsx' or one for each reviewer."""
    return [
        path
        for path in sorted(folder.iterdir())
        if re.match(rf"{name}\D", path.name.lower()) and path.suffix.lower() in RETURNED_AS
    ]


def _check_agreement(review: ChartReview, paths: list[Path]) -> None:
    """Otherwise a correction in one copy would be undone by the next."""
    labels = {path: review.labels_in(path).to_dict() for path in paths} if len(paths) > 1 else {}
    for (first, ones), (second, others) in combinations(labels.items(), 2):
        if differing := [chart for chart in ones if others.get(chart, ones[chart]) != ones[chart]]:
            raise DataError(
                f"{first} and {second.name} give different labels for {listing(differing)}. "
                "Make them agree, or remove one."
            )
