"""A column of any type, read as the kind of value that it should hold."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from omopcohort.files.dates import TIME_OF_DAY, order_shown_by, read_date
from omopcohort.files.numbers import mark_shown_by, read_flag, read_id, read_number

Kind = Literal["id", "date", "number", "flag", "text"]

ARROW_TYPES: dict[Kind, pa.DataType] = {
    "id": pa.int64(),
    "date": pa.date32(),
    "number": pa.float64(),
    "flag": pa.int8(),
    "text": pa.string(),
}
NULLS = {
    spelling
    for word in ["", ".", "NA", "N/A", "#N/A", "NaN", "NaT", "NULL", "\\N", "<NA>"]
    for spelling in (word, word.lower(), word.upper())
}


class UnreadableError(ValueError):
    """A value is not of its column's kind. The message does not repeat the value."""

    def __init__(self, position: int, reason: str) -> None:
        super().__init__(reason)
        self.position = position


class ColumnReader:
    """Reads one column, a batch at a time, remembering how it spells dates or decimals."""

    def __init__(self, kind: Kind, convention: Any = None) -> None:
        self.kind = kind
        self._convention = convention

    def read(self, column: pa.Array) -> pa.Array:
        target = ARROW_TYPES[self.kind]
        if column.type == target and self.kind != "flag":
            return column
        if pa.types.is_timestamp(column.type) and self.kind == "date":
            return pc.local_timestamp(column).cast(target)
        text = column.cast(pa.string())
        if self.kind == "text":
            return text
        if (plain := self._read_plain(text)) is not None:
            return plain
        text = self._tidy(text)
        plain = self._read_plain(text)
        return self._read_spellings(text) if plain is None else plain

    def _tidy(self, text: pa.Array) -> pa.Array:
        text = without_nulls(text)
        if self.kind == "date":
            return pc.replace_substring_regex(text, TIME_OF_DAY, "")
        if self.kind == "id":
            return pc.replace_substring_regex(text, r"^(-?\d{1,15})\.0$", r"\1")
        return text

    def _read_plain(self, text: pa.Array) -> pa.Array | None:
        """The whole column at once, if every value has the one plain spelling."""
        if self.kind == "flag" or (self.kind == "number" and self._convention == "decimal comma"):
            return None
        # Arrow would read 0x1F as 31.
        if self.kind == "id" and pc.any(pc.starts_with(pc.ascii_lower(text), "0x")).as_py():
            return None
        with suppress(pa.ArrowInvalid):
            return text.cast(ARROW_TYPES[self.kind])
        return None

    def _read_spellings(self, text: pa.Array) -> pa.Array:
        """Each distinct spelling in turn."""
        coded = text.dictionary_encode()
        spellings = coded.dictionary.to_pylist()
        read = self._reader(spellings)
        values = []
        for spelling in spellings:
            try:
                values.append(read(spelling))
            except ValueError as error:
                raise UnreadableError(text.index(spelling).as_py(), str(error)) from None
        return pa.array(values, ARROW_TYPES[self.kind]).take(coded.indices)

    def _reader(self, spellings: list[str]) -> Callable[[str], object]:
        if self.kind in ("id", "flag"):
            return read_id if self.kind == "id" else read_flag
        shown_by = order_shown_by if self.kind == "date" else mark_shown_by
        self._convention = self._convention or next(filter(None, map(shown_by, spellings)), None)
        read = read_date if self.kind == "date" else read_number
        return lambda spelling: read(spelling, self._convention)


def without_nulls(text: pa.Array, *, dashes: bool = True) -> pa.Array:
    """Trimmed text, null wherever it spells 'no value'. In a category, a dash is a value."""
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.is_in(text, pa.array([*NULLS, *["-"] * dashes])), None, text)
