"""What a review has drawn and been told, in entries that are only ever appended.

A review's folder holds `cohort.parquet`, which never changes, and `ledger.jsonl`. Entries refer
to people by their row in that cohort.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from omopcohort.errors import DataError, UsageError
from omopcohort.files.lock import locked
from omopcohort.files.log import Entry, append_to_log, read_log
from omopcohort.files.spreadsheets import write_table

FORMAT = 1
LEDGER_FILE = "ledger.jsonl"
COHORT_FILE = "cohort.parquet"
LOCK_WAIT_SECONDS = 30


@dataclass(frozen=True)
class Wave:
    number: int
    design: str
    draws: NDArray[np.int64]
    """The row of each draw, repeats included."""
    probabilities: NDArray[np.float64]
    """Each draw's probability."""
    listed: NDArray[np.int64]
    """The rows to be read, each once and none from an earlier wave, in the list's order."""


class Ledger:
    """With no folder, it lives in memory only."""

    def __init__(self, folder: Path | None, entries: list[Entry]) -> None:
        self.folder = folder
        self._entries = entries

    @classmethod
    def create(cls, folder: Path | None, cohort: pd.DataFrame, settings: Entry) -> "Ledger":
        ledger = cls(folder, [])
        with ledger.writing():
            if ledger._entries:
                raise UsageError(
                    f"{folder} already holds a review. Continue it with ChartReview.open, "
                    "or start in another folder."
                )
            digest = None
            if folder:
                write_table(cohort, folder / COHORT_FILE)
                digest = _digest(folder / COHORT_FILE)
            ledger.append("start", format=FORMAT, settings=settings, cohort_sha256=digest)
        return ledger

    @classmethod
    def open(cls, folder: Path) -> tuple["Ledger", pd.DataFrame]:
        """The ledger in a folder, and its frozen cohort."""
        entries = read_log(folder / LEDGER_FILE)
        if not entries:
            raise UsageError(f"{folder} holds no review.")
        if entries[0].get("format") != FORMAT:
            raise DataError(f"The review in {folder} needs a newer version of omopcohort.")
        cohort = folder / COHORT_FILE
        if not cohort.exists() or _digest(cohort) != entries[0]["cohort_sha256"]:
            raise DataError(f"{cohort} is missing or has changed. Restore it from a backup.")
        return cls(folder, entries), pd.read_parquet(cohort)

    def refresh(self) -> None:
        """Take in what other processes have appended."""
        if self.folder:
            self._entries = read_log(self.folder / LEDGER_FILE)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the lock, with every entry in view, so that what is appended follows from them."""
        if self.folder is None:
            yield
            return
        with locked(self.folder, LOCK_WAIT_SECONDS):
            self.refresh()
            yield

    def append(self, kind: str, **content: Any) -> None:
        entry = {"kind": kind, "time": datetime.now(UTC).isoformat(timespec="seconds"), **content}
        if self.folder:
            append_to_log(self.folder / LEDGER_FILE, entry)
        self._entries.append(entry)

    @property
    def settings(self) -> Entry:
        return dict(self._entries[0]["settings"])

    @property
    def waves(self) -> list[Wave]:
        return [
            Wave(
                number,
                entry["design"],
                np.array(entry["draws"], np.int64),
                np.array(entry["probabilities"]),
                np.array(entry["listed"], np.int64),
            )
            for number, entry in enumerate(self._of_kind("wave"), 1)
        ]

    @property
    def labels(self) -> dict[int, int]:
        """Each answered row's latest label."""
        return {
            row: label
            for entry in self._of_kind("labels")
            for row, label in zip(entry["rows"], entry["labels"], strict=True)
        }

    @property
    def label_sources(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(entry["source"] for entry in self._of_kind("labels")))

    def _of_kind(self, kind: str) -> list[Entry]:
        return [entry for entry in self._entries if entry["kind"] == kind]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
