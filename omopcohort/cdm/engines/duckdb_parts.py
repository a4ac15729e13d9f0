"""A stored table, or one shard of it, as DuckDB reads it."""

import glob
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet

from omopcohort.cdm.catalogue import TABLES, check_columns, quote
from omopcohort.cdm.engines.folders import is_parquet, read_header
from omopcohort.errors import DataError
from omopcohort.files.columns import ARROW_TYPES, ColumnReader, Kind, UnreadableError
from omopcohort.files.headers import name_key

BATCH_ROWS = 1_000_000

_NEEDS_NO_PARSING: dict[Kind, str] = {
    "id": r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|DECIMAL\(\d+,0\)",
    "date": r"DATE|TIMESTAMP(_\w+)?",
    "number": r"DOUBLE|DECIMAL.*|U?(TINYINT|SMALLINT|INTEGER|BIGINT)",
    "text": r".*",
}


@dataclass(frozen=True)
class Part:
    table: str
    where: str
    relation: duckdb.DuckDBPyRelation
    first_row: int = 1
    """The number by which its owner knows the first row of data."""
    zones: Mapping[str, str] = field(default_factory=dict)
    """The time zone in which a column was written, which DuckDB does not keep."""

    def stored_names(self) -> dict[str, str]:
        """The part's spelling of each catalogue column that it has."""
        stored = {name_key(name): name for name in self.relation.columns}
        known = [*TABLES[self.table].columns, "death_datetime"]
        found = {name: stored[name_key(name)] for name in known if name_key(name) in stored}
        check_columns(self.table, found, self.where)
        return {name: found[name] for name in TABLES[self.table].columns if name in found}

    def is_typed(self, columns: Collection[str]) -> bool:
        """Whether these columns can be queried where they lie, with no parsing."""
        types = dict(zip(self.relation.columns, map(str, self.relation.types), strict=True))
        kinds = TABLES[self.table].columns
        return all(
            re.fullmatch(_NEEDS_NO_PARSING[kinds[name]], types[stored])
            for name, stored in self.stored_names().items()
            if name in columns
        )

    def parsed_batches(self, faults: dict[str, str]) -> Iterator[pa.Table]:
        """The catalogue's columns with their right types. Each one's fault goes in `faults`."""
        kinds, names = TABLES[self.table].columns, self.stored_names()
        readers = {name: ColumnReader(kinds[name]) for name in names}
        selected = self.relation.project(", ".join(map(quote, names.values())))
        row = self.first_row
        for batch in selected.to_arrow_reader(BATCH_ROWS):
            columns = {name: pa.nulls(len(batch), ARROW_TYPES[kinds[name]]) for name in kinds}
            for name, stored in zip(names, batch.columns, strict=True):
                if zone := self.zones.get(names[name]):
                    stored = stored.cast(pa.timestamp("us", zone))
                try:
                    columns[name] = columns[name] if name in faults else readers[name].read(stored)
                except UnreadableError as error:
                    faults[name] = f"{self.where}, row {row + error.position}: {name} {error}."
            row += len(batch)
            yield pa.table(columns)


def file_parts(database: duckdb.DuckDBPyConnection, table: str, files: list[Path]) -> list[Part]:
    """Parquet shards are read together. Each text file is read by its own header."""
    parts = []
    if parquet := [path for path in files if is_parquet(path)]:
        relation = database.read_parquet([glob.escape(str(p)) for p in parquet], union_by_name=True)
        where = parquet[0] if len(parquet) == 1 else parquet[0].parent
        schema = pyarrow.parquet.read_schema(parquet[0])
        zones = {column.name: column.type.tz for column in schema if hasattr(column.type, "tz")}
        parts.append(Part(table, str(where), relation, zones=zones))
    for path in files:
        if not is_parquet(path) and (header := read_header(path, table)).names:
            # Athena's vocabulary files are tab-separated, and their quotes are part of the text.
            unquoted = header.separator == "\t" and TABLES[table].is_vocabulary
            relation = database.read_csv(
                glob.escape(str(path)),
                auto_detect=False,
                header=False,
                skiprows=header.lines_above + 1,
                sep=header.separator,
                quotechar="" if unquoted else '"',
                escapechar="" if unquoted else '"',
                columns=dict.fromkeys(_distinct(header.names, table, path), "VARCHAR"),
            )
            parts.append(Part(table, str(path), relation, header.lines_above + 2))
    return parts


def _distinct(names: tuple[str, ...], table: str, path: Path) -> list[str]:
    keys = [name_key(name) for name in names]
    for column in TABLES[table].columns:
        if keys.count(name_key(column)) > 1:
            raise DataError(f"{path} has more than one column named {column}.")
    return [
        name.strip() if key and keys.count(key) == 1 else f"unread{place}"
        for place, (name, key) in enumerate(zip(names, keys, strict=True))
    ]
