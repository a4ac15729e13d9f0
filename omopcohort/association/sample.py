"""The rows that a survival model can use."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from omopcohort.errors import DataError
from omopcohort.models.design import complete_rows, flags, numbers
from omopcohort.results import Attrition, as_frame
from omopcohort.stats.newton import Floats

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SurvivalSample:
    frame: pd.DataFrame
    entry: Floats
    exit: Floats
    event: NDArray[np.bool_]
    attrition: Attrition

    @classmethod
    def of(
        cls, table: Any, entry: str | None, exit_: str, event: str, others: Sequence[str]
    ) -> "SurvivalSample":
        """Keep the rows that are complete and at risk for some time."""
        times = [exit_] if entry is None else [entry, exit_]
        frame, attrition = complete_rows(as_frame(table), [*times, event, *others])
        exits = numbers(frame, exit_)
        entries = np.full(len(frame), -np.inf) if entry is None else numbers(frame, entry)
        if not (at_risk := entries < exits).all():
            for reason, rows in [("before", exits < entries), ("equal to", exits == entries)]:
                if rows.any():
                    attrition = attrition.drop(f"{exit_} {reason} {entry}", rows)
            frame, entries, exits = frame[at_risk], entries[at_risk], exits[at_risk]
        events = flags(frame, event)
        check_usable(events, event, attrition)
        return cls(frame, entries, exits, events, attrition)


def check_usable(events: NDArray[np.bool_], name: str, attrition: Attrition) -> None:
    """Refuse an outcome with no events, and tell of any rows that were left out."""
    if not len(events):
        raise DataError(f"No rows are left to fit ({attrition.losses()}).")
    if not events.any():
        raise DataError(f"There are no events: '{name}' is 0 in all {len(events):,} rows.")
    if len(attrition.steps) > 1:
        log.warning("Some rows were left out of the model (%s).", attrition.losses())
