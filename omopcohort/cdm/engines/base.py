"""What an engine must do."""

from collections.abc import Callable, Mapping
from typing import Protocol

import pyarrow as pa

from omopcohort.cdm.catalogue import SQL_TYPES, TABLES
from omopcohort.cdm.templates import engine_sql

Inputs = Mapping[str, pa.Table]


class Engine(Protocol):
    dialect: str
    description: str
    """Names the source in messages. It holds no password."""

    def has_table(self, table: str) -> bool: ...

    def table_sql(self, table: str) -> str:
        """A relation with the catalogue's columns and types, empty if the site lacks the table."""

    def input_sql(self, name: str, rows: pa.Table) -> str:
        """A relation that holds the integer columns sent with a query."""

    def fetch(self, sql: str, inputs: Inputs) -> pa.Table: ...

    def close(self) -> None: ...


def typed_relation(table: str, source: str | None, read: Callable[[str], str | None]) -> str:
    """The catalogue's columns of `source`. `read` gives each one's SQL, or None if it is absent."""
    columns = ", ".join(
        f"{(source and read(name)) or f'CAST(NULL AS {SQL_TYPES[kind]})'} AS {name}"
        for name, kind in TABLES[table].columns.items()
    )
    template = engine_sql("common/typed_table" if source else "common/empty_table")
    return f"({template.format(columns=columns, source=source)})"
