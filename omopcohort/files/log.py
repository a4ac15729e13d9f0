"""An append-only log of JSON entries, one on each line."""

import json
from pathlib import Path
from typing import Any

from omopcohort.errors import DataError
from omopcohort.files.whole import write_text

Entry = dict[str, Any]


def read_log(path: Path) -> list[Entry]:
    try:
        return [json.loads(line) for line in _text(path).splitlines()]
    except ValueError:
        raise DataError(f"{path} is damaged. Restore it from a backup.") from None


def append_to_log(path: Path, entry: Entry) -> None:
    """The caller holds the folder's lock. The file is replaced whole, so no line is ever torn."""
    write_text(path, f"{_text(path)}{json.dumps(entry)}\n")


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8") if path.exists() else ""
