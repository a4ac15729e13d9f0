"""PostgreSQL, through SQLAlchemy and psycopg. It needs no right but SELECT."""

import io
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import sqlalchemy

from omopcohort.cdm.catalogue import SQL_TYPES, TABLES, check_columns, quote
from omopcohort.cdm.engines.base import Inputs, typed_relation
from omopcohort.cdm.templates import engine_sql
from omopcohort.errors import DataError, SourceError, UsageError
from omopcohort.files.columns import Kind

CONNECT_TIMEOUT_SECONDS = 10

# Left uncast, such a column keeps its indexes and statistics.
_NATIVE_TYPES: dict[Kind, set[str]] = {
    "id": {"int2", "int4", "int8"},
    "date": {"date", "timestamp", "timestamptz"},
    "number": {"float8"},
    "text": {"text", "varchar"},
}
_ARROW_TYPES = {"int2": pa.int64(), "int4": pa.int64(), "int8": pa.int64(), "float8": pa.float64()}


class PostgresEngine:
    dialect = "postgresql"

    def __init__(self, source: Any, schema: str | None, vocabulary_schema: str | None) -> None:
        self._pool = open_pool(source)
        self._owns_pool = self._pool is not source
        self.description = describe(self._pool)
        with self._cursor() as cursor:
            default, schemas = cursor.execute(engine_sql("postgresql/schemas")).fetchall()[0]
            clinical = self._schema(schema or default or "public", schemas)
            vocabulary = self._schema(vocabulary_schema or clinical, schemas)
            wanted = {"schemas": [clinical, vocabulary], "tables": list(TABLES)}
            found = cursor.execute(engine_sql("postgresql/columns"), wanted).fetchall()
        self.description += f", schema {clinical}"
        self._names: dict[str, str] = {}
        self._columns: dict[str, dict[str, tuple[str, str]]] = {}
        for home, stored, column, type_name in found:
            table, name = stored.lower(), f"{quote(home)}.{quote(stored)}"
            belongs = home == (vocabulary if TABLES[table].is_vocabulary else clinical)
            if belongs and self._names.setdefault(table, name) == name:
                self._columns.setdefault(table, {})[column.lower()] = (quote(column), type_name)

    def has_table(self, table: str) -> bool:
        return table in self._names

    def table_sql(self, table: str) -> str:
        columns = self._columns.get(table, {})
        if self.has_table(table):
            check_columns(table, columns, f"Table {table} of {self.description}")
        kinds = TABLES[table].columns
        typed = {name: _typed(*columns[name], kinds[name]) for name in kinds if name in columns}
        return typed_relation(table, self._names.get(table), typed.get).replace("%", "%%")

    def input_sql(self, name: str, rows: pa.Table) -> str:
        return unnested(name, rows)

    def fetch(self, sql: str, inputs: Inputs) -> pa.Table:
        """Rows arrive through COPY, several times faster than through a cursor."""
        arrays = {
            f"{name}_{column}": _array_literal(rows[column])
            for name, rows in inputs.items()
            for column in rows.column_names
        }
        received = io.BytesIO()
        with self._cursor() as cursor:
            no_rows = engine_sql("postgresql/no_rows").format(query=sql)
            types = {
                column.name: _ARROW_TYPES.get(psycopg.postgres.types[column.type_code].name)
                or pa.string()
                for column in cursor.execute(no_rows, dict.fromkeys(arrays, "{}")).description
            }
            # COPY takes no parameters, so psycopg binds them on this side.
            bound = psycopg.ClientCursor(cursor.connection).mogrify(sql, arrays)
            with cursor.copy(engine_sql("postgresql/copy_out").format(query=bound)) as copy:
                received.writelines(copy)
        return pyarrow.csv.read_csv(
            pa.py_buffer(received.getbuffer()),
            parse_options=pyarrow.csv.ParseOptions(
                newlines_in_values=pa.string() in types.values(), ignore_empty_lines=False
            ),
            convert_options=pyarrow.csv.ConvertOptions(
                column_types=types, null_values=[""], strings_can_be_null=True
            ),
        )

    def close(self) -> None:
        if self._owns_pool:
            self._pool.dispose()

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        with transaction(self._pool, keep=False) as cursor:
            cursor.execute(engine_sql("postgresql/session"))
            yield cursor

    def _schema(self, wanted: str, schemas: list[str]) -> str:
        matches = [name for name in schemas if name.lower() == wanted.lower()]
        if not matches:
            raise SourceError(f"{self.description} has no schema '{wanted}'.")
        return wanted if wanted in matches else matches[0]


def open_pool(source: Any) -> sqlalchemy.Engine:
    """A SQLAlchemy engine on psycopg, from a URL or from an engine of the user's."""
    if isinstance(source, sqlalchemy.Engine) and source.driver == "psycopg":
        return source
    try:
        url = sqlalchemy.make_url(getattr(source, "url", source))
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise UsageError(
            "The source is not a path, or a URL such as postgresql://user@host:5432/database."
        ) from None
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise UsageError(
            f"'{url.get_backend_name()}' URLs are not read. "
            "Give a PostgreSQL URL, or the path of a DuckDB file or a folder."
        )
    if "@" in f"{url.host}{url.database}":
        # The rest of the password would be taken for the host, and shown in errors.
        raise UsageError("In a URL, write an '@' in the password as %40.")
    query = {"connect_timeout": str(CONNECT_TIMEOUT_SECONDS), **url.query}
    return sqlalchemy.create_engine(
        url.set(drivername="postgresql+psycopg", query=query), pool_pre_ping=True
    )


def describe(pool: sqlalchemy.Engine) -> str:
    place = pool.url.host or "this machine"
    port = f":{pool.url.port}" if pool.url.port else ""
    return f"PostgreSQL database {pool.url.database or '(default)'} on {place}{port}"


@contextmanager
def transaction(pool: sqlalchemy.Engine, *, keep: bool) -> Iterator[Any]:
    """A psycopg cursor in one transaction. Errors name their cause and quote no data."""
    try:
        with closing(pool.raw_connection()) as pooled:
            connection: Any = pooled.driver_connection
            with connection.transaction(force_rollback=not keep), connection.cursor() as cursor:
                yield cursor
    except psycopg.DataError as error:
        cause = re.sub(r': ".*', "", error.diag.message_primary or "", flags=re.DOTALL)
        raise DataError(f"{describe(pool)} holds a value of the wrong type: {cause}.") from None
    except (
        psycopg.OperationalError,
        psycopg.InternalError,
        psycopg.errors.InsufficientPrivilege,
        psycopg.errors.UndefinedTable,
        sqlalchemy.exc.DBAPIError,
    ) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise SourceError(f"Cannot use {describe(pool)}: {cause}") from None


def unnested(name: str, rows: pa.Table) -> str:
    """Sent rows, as bound arrays."""
    arrays = ", ".join(f"CAST(%({name}_{column})s AS BIGINT[])" for column in rows.column_names)
    columns = ", ".join(rows.column_names)
    return f"({engine_sql('postgresql/sent_rows').format(arrays=arrays, columns=columns)})"


def _typed(column: str, stored_type: str, kind: Kind) -> str:
    if stored_type in _NATIVE_TYPES[kind]:
        return column
    if stored_type == "numeric" and kind != "date":
        return f"CAST({column} AS {SQL_TYPES[kind]})"
    return engine_sql(f"postgresql/{kind}_from_text").format(column=column)


def _array_literal(column: pa.ChunkedArray) -> str:
    text = column.combine_chunks().cast(pa.string())
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(text)], text), ",")
    return f"{{{joined[0].as_py()}}}"
