"""Windows: inclusive ranges of days from an index date."""

import math
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from omopcohort.cdm.days import UNBOUNDED
from omopcohort.settings import LONGEST_SPAN_DAYS, Whole

MOST_WINDOWS = 100


def _none_if_infinite(bounds: Any) -> Any:
    """TOML has no None, so a study file writes -inf and inf."""
    if not isinstance(bounds, list | tuple) or len(bounds) != 2:
        raise ValueError("should be a first and a last day, such as [-365, -1]")
    first, last = bounds
    return None if first == -math.inf else first, None if last == math.inf else last


def _in_order(bounds: tuple[int | None, int | None]) -> tuple[int | None, int | None]:
    first, last = limits(bounds)
    if first > last:
        raise ValueError("starts after it ends")
    return bounds


_Bound = Annotated[Whole, Field(ge=-LONGEST_SPAN_DAYS, le=LONGEST_SPAN_DAYS)] | None
Window = Annotated[
    tuple[_Bound, _Bound], BeforeValidator(_none_if_infinite), AfterValidator(_in_order)
]
Windows = Annotated[
    tuple[Window, ...],
    Field(min_length=1, max_length=MOST_WINDOWS),
    AfterValidator(lambda windows: tuple(dict.fromkeys(windows))),
]


def limits(window: tuple[int | None, int | None]) -> tuple[int, int]:
    first, last = window
    return -UNBOUNDED if first is None else first, UNBOUNDED if last is None else last


def label(window: tuple[int | None, int | None]) -> str:
    first, last = window
    return f"[{'-inf' if first is None else first}, {'inf' if last is None else last}]"
