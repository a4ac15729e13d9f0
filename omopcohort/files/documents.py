"""JSON that a user supplies."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from omopcohort.errors import DataError, UsageError

LARGEST_DOCUMENT_BYTES = 50 * 1024**2


def is_json(source: object) -> bool:
    """Whether it is the path of a .json file, or JSON text."""
    if isinstance(source, str) and source.lstrip().startswith("{") and source.rstrip()[-1] == "}":
        return True
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".json"


def read_json(source: Any, origin: str) -> tuple[str, Any]:
    """A name for messages, and the content of a file, of JSON text, or of parsed JSON."""
    try:
        if isinstance(source, Mapping | list):
            return origin, json.loads(json.dumps(source))
        if isinstance(source, str) and source.rstrip().endswith("}"):
            return origin, json.loads(source, object_pairs_hook=_distinct_keys)
        origin = str(path := Path(source))
        if path.stat().st_size > LARGEST_DOCUMENT_BYTES:
            raise DataError(f"{path} is larger than the limit of 50 MB.")
        return origin, json.loads(path.read_bytes(), object_pairs_hook=_distinct_keys)
    except OSError as error:
        raise UsageError(f"Cannot read {origin}: {error.strerror}.") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise UsageError(f"{origin} is not valid JSON: {error}.") from None


def _distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise ValueError(f"the key '{key}' is given twice")
    return found
