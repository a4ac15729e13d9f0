"""PostgreSQL, through SQLAlchemy and psycopg. It needs no right but SELECT."""

import io
import re
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import sqlalchemy

from omopcohort.cdm.catalogue import SQL_TYPES, TABLES, Place, check_columns, quote
from omopcohort.cdm.engines.base import Inputs, typed_relation, used_columns
from omopcohort.cdm.templates import engine_sql
from omopcohort.errors import DataError, SourceError, UsageError
from omopcohort.files.columns import Kind

CONNECT_TIMEOUT_SECONDS = 10

# Left uncast, such a column keeps its indexes and statistics.
_NATIVE_TYPES: dict[Kind, set[str]] = {
    "id": {"int2", "int4", "int8"},
    "date": {"date"},
    "number": {"float8"},
    "text": {"text", "varchar"},
}
_ARROW_TYPES = {"int2": pa.int64(), "int4": pa.int64(), "int8": pa.int64(), "float8": pa.float64()}


@dataclass(frozen=True)
class _Stored:
    name: str
    columns: dict[str, tuple[str, str]]
    """Each column's quoted name and type, by its name in lower case."""


class PostgresEngine:
    dialect = "postgresql"
    percent_sign = "%%"

    def __init__(self, source: Any, schema: str | None, vocabulary_schema: str | None) -> None:
        self._pool = open_pool(source)
        self._owns_pool = self._pool is not source
        self.description = describe(self._pool)
        clinical = self._schema(schema)
        self._schemas = {False: clinical, True: self._schema(vocabulary_schema or clinical)}
        self.description += f", schema {clinical}"
        self._stored: dict[Place, _Stored | None] = {}

    def stored_columns(self, place: Place) -> list[str] | None:
        return list(stored.columns) if (stored := self._look_up(place)) else None

    def table_sql(self, place: Place, words: Collection[str]) -> str:
        columns = used_columns(place.table, words)
        if not (stored := self._look_up(place)):
            return typed_relation(columns, None, {})
        where = f"Table {place.stored_name} of {self.description}"
        check_columns(place.table, stored.columns, where)
        typed = {n: _typed(*stored.columns[n], columns[n]) for n in columns if n in stored.columns}
        return typed_relation(columns, stored.name, typed).replace("%", self.percent_sign)

    def input_sql(self, name: str, rows: pa.Table) -> str:
        return unnested(name, rows)

    def fetch(self, sql: str, inputs: Inputs, *, is_nested: bool) -> pa.Table:
        """Rows arrive through COPY, several times faster than through a cursor."""
        arrays = {
            f"{name}_{column}": _array(rows[column])
            for name, rows in inputs.items()
            for column in rows.column_names
        }
        received = io.BytesIO()
        with self._cursor() as cursor:
            if is_nested:
                cursor.execute(engine_sql("postgresql/no_nested_loops"))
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

    def _schema(self, wanted: str | None) -> str:
        """A schema's own spelling. With no name, the account's default."""
        with self._cursor() as cursor:
            default, schemas = cursor.execute(engine_sql("postgresql/schemas")).fetchall()[0]
        wanted = wanted or default or "public"
        matches = [name for name in schemas if name.lower() == wanted.lower()]
        if not matches:
            raise SourceError(f"{describe(self._pool)} has no schema '{wanted}'.")
        return str(wanted if wanted in matches else matches[0])

    def _look_up(self, place: Place) -> _Stored | None:
        if place not in self._stored:
            schema = self._schemas[TABLES[place.table].is_vocabulary]
            schema = self._schema(place.schema) if place.schema else schema
            wanted = {"schema": schema, "tables": [place.stored_name.lower()]}
            with self._cursor() as cursor:
                found = cursor.execute(engine_sql("postgresql/columns"), wanted).fetchall()
            self._stored[place] = None
            if found:
                table = found[0][0]
                columns = {c.lower(): (quote(c), kind) for name, c, kind in found if name == table}
                self._stored[place] = _Stored(f"{quote(schema)}.{quote(table)}", columns)
        return self._stored[place]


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
    arrays = ", ".join(
        f"CAST(%({name}_{column.name})s AS {'TEXT' if column.type == pa.string() else 'BIGINT'}[])"
        for column in rows.schema
    )
    columns = ", ".join(rows.column_names)
    return f"({engine_sql('postgresql/sent_rows').format(arrays=arrays, columns=columns)})"


def _typed(column: str, stored_type: str, kind: Kind) -> str:
    if stored_type in _NATIVE_TYPES[kind]:
        return column
    if stored_type.startswith("timestamp" if kind == "date" else "numeric"):
        return f"CAST({column} AS {SQL_TYPES[kind]})"
    return engine_sql(f"postgresql/{kind}_from_text").format(column=column)


def _array(column: pa.ChunkedArray) -> Any:
    """Integers are joined here, many times faster than psycopg would join them."""
    if column.type == pa.string():
        return column.to_pylist()
    text = column.combine_chunks().cast(pa.string())
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(text)], text), ",")
    return f"{{{joined[0].as_py()}}}"
