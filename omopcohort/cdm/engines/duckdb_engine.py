"""DuckDB, over a database file or a folder of CSV or Parquet files."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa

from omopcohort.cdm.catalogue import SQL_TYPES, TABLES, quote
from omopcohort.cdm.engines.base import Inputs, typed_relation
from omopcohort.cdm.engines.duckdb_parts import Part, file_parts
from omopcohort.cdm.engines.folders import find_table
from omopcohort.cdm.templates import engine_sql
from omopcohort.errors import DataError, SourceError
from omopcohort.files.columns import Kind


class DuckDbEngine:
    """A private in-memory database. On its own it is a CDM whose tables are all absent.

    A table is opened when a query first needs it: in place if its types are right, and otherwise
    parsed, once, into memory.
    """

    dialect = "duckdb"
    description = "an empty CDM"

    def __init__(self) -> None:
        self._spill = tempfile.TemporaryDirectory(prefix="omopcohort-")
        self._database = duckdb.connect(
            config={"temp_directory": self._spill.name, "autoinstall_known_extensions": False}
        )
        self._database.execute(engine_sql("duckdb/session"))
        self._opened: dict[str, str] = {}

    def has_table(self, table: str) -> bool:
        return False

    def table_sql(self, table: str) -> str:
        if table not in self._opened:
            with _reading(f"the {table} table of {self.description}"):
                self._opened[table] = self._open(table)
        return self._opened[table]

    def input_sql(self, name: str, rows: pa.Table) -> str:
        return f"input_{name}"

    def fetch(self, sql: str, inputs: Inputs) -> pa.Table:
        for name, rows in inputs.items():
            self._database.register(self.input_sql(name, rows), rows)
        try:
            with _reading(self.description):
                return self._database.sql(sql).to_arrow_table()
        finally:
            for name, rows in inputs.items():
                self._database.unregister(self.input_sql(name, rows))

    def close(self) -> None:
        self._database.close()
        self._spill.cleanup()

    def _parts(self, table: str) -> list[Part]:
        return []

    def _open(self, table: str) -> str:
        parts = self._parts(table) if self.has_table(table) else []
        if not parts:
            return typed_relation(table, None, lambda _: None)
        if len(parts) == 1 and parts[0].is_typed():
            parts[0].relation.create_view(f"site_{table}")
            kinds = TABLES[table].columns
            casts = {
                name: _typed(quote(stored), kinds[name])
                for name, stored in parts[0].stored_names().items()
            }
            return typed_relation(table, f"site_{table}", casts.get)
        return self._load(table, parts)

    def _load(self, table: str, parts: list[Part]) -> str:
        name = f"parsed_{table}"
        # Reading keeps the main connection busy.
        with self._database.cursor() as writer:
            empty = typed_relation(table, None, lambda _: None)
            writer.execute(engine_sql("duckdb/create_like").format(table=name, like=empty))
            for part in parts:
                with _reading(part.where):
                    for batch in part.parsed_batches():
                        writer.from_arrow(batch).insert_into(name)
        return name


class FolderEngine(DuckDbEngine):
    def __init__(self, folder: Path, vocabulary_folder: Path) -> None:
        super().__init__()
        self.description = str(folder)
        self._folders = {False: folder.absolute(), True: vocabulary_folder.absolute()}

    def has_table(self, table: str) -> bool:
        return bool(self._files(table))

    def _parts(self, table: str) -> list[Part]:
        return file_parts(self._database, table, self._files(table))

    def _files(self, table: str) -> list[Path]:
        with _reading(self.description):
            return find_table(self._folders[TABLES[table].is_vocabulary], table)


class FileEngine(DuckDbEngine):
    def __init__(self, path: Path, schema: str | None, vocabulary_schema: str | None) -> None:
        super().__init__()
        self.description = str(path)
        literal = str(path.absolute()).replace("'", "''")
        try:
            self._database.execute(engine_sql("duckdb/attach").format(path=literal))
        except duckdb.Error as error:
            raise SourceError(f"Cannot open {path}: {_cause(error)}") from None
        self._tables = {
            (schema.lower(), table.lower()): f"omopcohort_source.{quote(schema)}.{quote(table)}"
            for schema, table in self._database.sql(engine_sql("duckdb/tables")).fetchall()
        }
        with_people = [schema for schema, table in self._tables if table == "person"]
        schema = schema or (with_people[0] if len(with_people) == 1 else "main")
        self._schemas = {False: schema.lower(), True: (vocabulary_schema or schema).lower()}
        for name in self._schemas.values():
            if name != "main" and not any(name == known for known, _ in self._tables):
                raise SourceError(f"{path} has no tables in a schema named '{name}'.")

    def has_table(self, table: str) -> bool:
        return self._key(table) in self._tables

    def _parts(self, table: str) -> list[Part]:
        source = self._tables[self._key(table)]
        stored = self._database.sql(engine_sql("duckdb/whole_table").format(source=source))
        return [Part(table, f"Table {table} of {self.description}", stored)]

    def _key(self, table: str) -> tuple[str, str]:
        return self._schemas[TABLES[table].is_vocabulary], table


def _typed(column: str, kind: Kind) -> str:
    if kind == "number":
        return engine_sql("duckdb/finite_number").format(column=column)
    return f"CAST({column} AS {SQL_TYPES[kind]})"


@contextmanager
def _reading(what: str) -> Iterator[None]:
    """Turn a failure to read into a message that quotes none of the data."""
    try:
        yield
    except (duckdb.InvalidInputException, duckdb.ConversionException, OSError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise SourceError(f"Cannot read {what}: {error.strerror}.") from None
        raise DataError(f"Cannot read {what}: {_cause(error)}") from None
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise SourceError(f"Cannot read {what}: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    message = str(error)
    if line := re.search(r"CSV Error on Line: (\d+)", message):
        if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
            more = "more" if int(counts[2]) > int(counts[1]) else "fewer"
            return f"line {line[1]} has {more} values than the header's {counts[1]} columns."
        if "Invalid unicode" in message:
            return f"line {line[1]} is not UTF-8 text. Save the file as UTF-8."
        return f"line {line[1]} is not valid CSV. Look for a stray or unclosed quote."
    if "Conversion Error" in message:
        return "a value does not fit its column's type."
    return message.partition("\n")[0]
