"""The one reader for tables that users supply: CSV, TSV, Excel, Parquet or a data frame."""

import csv
import io
import os
import zipfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from omopcohort.errors import DataError, UsageError, listing, suggest
from omopcohort.files.columns import ColumnReader, Kind, UnreadableError, without_nulls
from omopcohort.files.headers import HEADER_SEARCH_LINES, find_header, header_score, name_key
from omopcohort.files.numbers import EXACT_DIGITS
from omopcohort.results import Result, as_frame

LARGEST_FILE_BYTES = 2 * 1024**3

Rows = list[Sequence[str]]


@dataclass(frozen=True)
class UserTable:
    """Columns as they were stored, and the row numbers by which their owner knows them."""

    origin: str
    names: tuple[str, ...]
    cells: tuple[Any, ...]
    row_numbers: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.row_numbers)

    def has(self, name: str) -> bool:
        return header_score(self.names, [name]) > 0

    def read(self, name: str, kind: Kind, *, complete: bool = False) -> pa.Array:
        """One column as `kind`. With `complete`, an empty cell is an error."""
        try:
            values = ColumnReader(kind).read(self._stored(name))
        except UnreadableError as error:
            raise DataError(f"{self.locate([error.position])}: {name} {error}.") from None
        if kind == "text":
            values = without_nulls(values)
        if complete and values.null_count:
            raise DataError(f"{self.locate(np.flatnonzero(values.is_null()))}: {name} is empty.")
        return values

    def read_variable(self, name: str) -> pd.Series:
        """One column as numbers if most of its values look like numbers, else as categories."""
        stored = self._stored(name)
        if pa.types.is_integer(stored.type) or pa.types.is_floating(stored.type):
            return stored.to_pandas()
        text = self.read(name, "text")
        numeric = pc.match_substring_regex(text, r"^[-+\x{2212}]?[\d., ]*\d[.,]?([eE][-+]?\d+)?$")
        if (pc.mean(numeric).as_py() or 0) > 0.5:
            return self.read(name, "number").to_pandas()
        levels = text.to_pandas()
        return levels.groupby(levels.str.casefold()).transform("first")

    def locate(self, positions: Iterable[int]) -> str:
        """Where rows are, for a message."""
        numbers = self.row_numbers[list(positions)].tolist()
        return f"{self.origin}, row{'s' * (len(numbers) > 1)} {listing(numbers)}"

    def _stored(self, name: str) -> pa.Array:
        found = [i for i, stored in enumerate(self.names) if stored == name] or [
            i for i, stored in enumerate(self.names) if name_key(stored) == name_key(name)
        ]
        if len(found) > 1:
            raise DataError(f"{self.origin} has {len(found)} columns named '{name}'.")
        if not found:
            # Where the header is missing, the "names" are some patient's values.
            named = [stored for stored in self.names if stored[:1].isalpha()]
            advice = suggest(name, named) if named else "It needs a header row."
            raise DataError(f"{self.origin} has no column '{name}'. {advice}")
        return _to_arrow(self.cells[found[0]])


def read_table(source: Any, wanted: Sequence[str], origin: str = "The table") -> UserTable:
    """Read a file, a data frame or a result. The `wanted` names tell its header from a title.

    A bare list of values, in memory or in a file, is taken as the first wanted column.
    """
    if isinstance(source, str | os.PathLike):
        return _read_file(Path(source), wanted)
    if isinstance(source, pd.DataFrame | Result | Mapping | pa.Table):
        frame = source.to_pandas() if isinstance(source, pa.Table) else as_frame(source)
        names, cells = tuple(map(str, frame)), tuple(column for _, column in frame.items())
    else:
        values = source if isinstance(source, Iterable) else [source]
        names, cells = (wanted[0],), (values if hasattr(values, "dtype") else list(values),)
    return UserTable(origin, names, cells, np.arange(1, 1 + len(cells[0] if cells else ())))


def _read_file(path: Path, wanted: Sequence[str]) -> UserTable:
    try:
        if path.stat().st_size > LARGEST_FILE_BYTES:
            raise DataError(f"{path} is larger than the limit of 2 GB.")
        match path.suffix.lower():
            case ".parquet":
                return read_table(pd.read_parquet(path, dtype_backend="pyarrow"), wanted, str(path))
            case ".xlsx" | ".xlsm":
                return _from_rows(str(path), _excel_rows(path, wanted), wanted)
            case ".xls" | ".ods" | ".numbers":
                raise DataError(f"Cannot read {path}. Save it as .xlsx or .csv.")
        return _from_rows(str(path), _text_rows(path, wanted), wanted)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}.") from None
    except UnicodeDecodeError:
        raise DataError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or .xlsx.") from None
    except (pa.ArrowInvalid, zipfile.BadZipFile, csv.Error) as error:
        raise DataError(f"{path} is damaged or not a {path.suffix} file: {error}.") from None


def _text_rows(path: Path, wanted: Collection[str]) -> Rows:
    lines = list(io.StringIO(path.read_text(encoding="utf-8-sig")))
    header = find_header(lines, wanted)
    reader = csv.reader(
        lines[header.lines_above :], delimiter=header.separator, skipinitialspace=True, strict=True
    )
    return [*[()] * header.lines_above, *reader]


def _excel_rows(path: Path, wanted: Collection[str]) -> Rows:
    """The rows of the one sheet that best shows the wanted names."""
    from openpyxl import load_workbook

    try:
        book = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (KeyError, SyntaxError):
        raise zipfile.BadZipFile("it holds no readable workbook") from None
    sheets: list[Rows] = []
    for sheet in book.worksheets:
        sheet.reset_dimensions()
        sheets.append([list(map(_cell_text, row)) for row in sheet.iter_rows(values_only=True)])
    scores = [_best_header(rows, wanted)[1] for rows in sheets]
    if max(scores) and scores.count(max(scores)) > 1:
        raise DataError(f"{path} has several sheets with the same columns. Keep one.")
    return sheets[scores.index(max(scores))]


def _cell_text(value: object) -> str:
    if isinstance(value, int | float) and abs(value) >= 10**EXACT_DIGITS:
        return f"{value:.{EXACT_DIGITS}E}"
    return "" if value is None else str(value)


def _best_header(rows: Rows, wanted: Collection[str]) -> tuple[int, int]:
    """The position of the likeliest header, and how many wanted names it shows."""
    scores = [header_score(row, wanted) for row in rows[:HEADER_SEARCH_LINES]] or [0]
    return scores.index(max(scores)), max(scores)


def _from_rows(origin: str, rows: Rows, wanted: Sequence[str]) -> UserTable:
    position, score = _best_header(rows, wanted)
    filled = [n for n in range(position, len(rows)) if "".join(rows[n]).strip()]
    if not filled:
        raise DataError(f"{origin} is empty.")
    names = tuple(name.strip() for name in rows[filled[0]])
    if not score and not any(names[1:]) and names[0].lstrip("-")[:1].isdigit():
        names = (wanted[0],)
    else:
        filled = [n for n in filled if rows[n] != rows[filled[0]]]
    for n in filled:
        if "".join(rows[n][len(names) :]).strip():
            raise DataError(f"{origin}, row {n + 1}: there are more values than column names.")
    columns = list(zip_longest(names, *(rows[n] for n in filled), fillvalue=""))[: len(names)]
    cells = tuple(column[1:] for column in columns)
    return UserTable(origin, names, cells, np.array(filled, dtype=np.int64) + 1)


def _to_arrow(cells: Any) -> pa.Array:
    try:
        array = pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        array = pa.array([None if pd.isna(cell) else str(cell) for cell in cells], pa.string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
