"""Days since 1970-01-01, in which the templates count."""

from datetime import date, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

EPOCH = date(1970, 1, 1)
DAYS_PER_YEAR = 365.25
# Further from any index day than a date can be, and small enough for every engine's integers.
UNBOUNDED = 10_000_000


def day_of(when: date) -> int:
    return (when - EPOCH).days


def date_of(day: int) -> date:
    return EPOCH + timedelta(day)


def to_days(dates: Any) -> NDArray[np.int64]:
    return np.asarray(dates).astype("datetime64[D]").astype(np.int64)


def to_dates(days: Any) -> NDArray[np.datetime64]:
    """Whole seconds, which pandas can hold for any year, unlike nanoseconds."""
    return np.asarray(days, np.int64).astype("datetime64[D]").astype("datetime64[s]")
