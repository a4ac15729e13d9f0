"""What an engine must do."""

from collections.abc import Collection, Mapping
from typing import Protocol

import pyarrow as pa

from omopcohort.cdm.catalogue import SQL_TYPES, TABLES, Place
from omopcohort.cdm.templates import engine_sql
from omopcohort.files.columns import Kind

Inputs = Mapping[str, pa.Table]


class Engine(Protocol):
    dialect: str
    description: str
    """Names the source in messages. It holds no password."""

    percent_sign: str
    """How a literal % is written in a statement."""

    def stored_columns(self, place: Place) -> list[str] | None:
        """A table's column names in lower case, or None if the site lacks the table."""

    def table_sql(self, place: Place, words: Collection[str]) -> str:
        """A relation with those of the catalogue's columns that are among a query's `words`.

        It has the catalogue's types, and is empty if the site lacks the table.
        """

    def input_sql(self, name: str, rows: pa.Table) -> str:
        """A relation that holds the integer and text columns sent with a query."""

    def fetch(self, sql: str, inputs: Inputs, *, is_nested: bool) -> pa.Table: ...

    def close(self) -> None: ...


def used_columns(table: str, words: Collection[str]) -> dict[str, Kind]:
    """A fault in a column that no query reads should stop nothing."""
    columns = TABLES[table].columns
    first = next(iter(columns))
    return {name: kind for name, kind in columns.items() if name in words or name == first}


def typed_relation(columns: Mapping[str, Kind], source: str | None, sql: Mapping[str, str]) -> str:
    """`sql` reads each column that `source` has. The others are null."""
    listed = ", ".join(
        f"{sql.get(name, f'CAST(NULL AS {SQL_TYPES[kind]})')} AS {name}"
        for name, kind in columns.items()
    )
    template = engine_sql("common/typed_table" if source else "common/empty_table")
    return f"({template.format(columns=listed, source=source)})"
