"""A read-only connection to a CDM."""

import logging
import os
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from omopcohort.cdm import templates
from omopcohort.cdm.catalogue import CORE_TABLES, Place
from omopcohort.cdm.engines.base import Engine, Inputs
from omopcohort.cdm.engines.duckdb_engine import FileEngine, FolderEngine
from omopcohort.cdm.ohdsi import Parameter
from omopcohort.cdm.templates import Query
from omopcohort.errors import DataError, SourceError, UsageError

log = logging.getLogger(__name__)

Columns = Mapping[str, Any]
"""Each is integers, or an Arrow array of text."""

MISSED_WHEN_ABSENT = {
    *("observation_period", "death", "condition_occurrence", "drug_exposure"),
    *("procedure_occurrence", "measurement"),
}


class Cdm:
    """Runs the SQL templates on one source. Made by `connect`."""

    is_rehearsal = False

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._sought: set[str] = set()

    def query(
        self,
        template: str | Query,
        inputs: Mapping[str, Columns] | None = None,
        places: Mapping[str, Place] | None = None,
        **parameters: Parameter,
    ) -> pd.DataFrame:
        """A template's rows, in no set order. `inputs` are the columns of its `@input`s."""
        sent = {
            name: pa.table({key: _sendable(values) for key, values in columns.items()})
            for name, columns in (inputs or {}).items()
        }
        query = self._compose(template, parameters) if isinstance(template, str) else template
        rows = self._fetch(replace(query, places=places or {}), sent)
        # Nullable types, so that an id beside a null never passes through a float.
        return pd.DataFrame(
            {
                name: column.to_pandas(types_mapper=_nullable if column.null_count else None)
                for name, column in zip(rows.column_names, rows.columns, strict=True)
            },
            copy=False,
        )

    def without_warnings(self) -> "Cdm":
        """The same connection, for a caller that reports missing tables itself."""
        quiet = copy(self)
        quiet._sought = set(MISSED_WHEN_ABSENT)
        return quiet

    def has_rows(self, table: str) -> bool:
        """Whether a table exists and is not empty."""
        return len(self.query("any_row", table=table)) > 0

    def stored_columns(self, table: str | Place) -> list[str] | None:
        """A table's column names in lower case, or None if the source lacks it."""
        return self._engine.stored_columns(Place(table) if isinstance(table, str) else table)

    def missing_tables(self) -> list[str]:
        """The main tables that the source lacks, which are read as empty."""
        return [table for table in CORE_TABLES if self.stored_columns(table) is None]

    @property
    def dialect(self) -> str:
        return self._engine.dialect

    def close(self) -> None:
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"CDM in {self._engine.description}"

    def statement(self, query: Query, sent: Inputs) -> str:
        """The SQL that is sent for a query."""
        engine = self._engine
        return query.statement(
            self.dialect,
            engine.table_sql,
            lambda name: engine.input_sql(name, sent[name]),
            engine.percent_sign,
        )

    def _compose(self, template: str, parameters: Mapping[str, Parameter]) -> Query:
        return templates.compose(template, parameters, self.dialect)

    def _fetch(self, query: Query, sent: Inputs) -> pa.Table:
        for table in query.tables() & MISSED_WHEN_ABSENT - self._sought:
            self._sought.add(table)
            if not self.is_rehearsal and self.stored_columns(table) is None:
                log.warning("The CDM has no %s table, so it is read as empty.", table)
        return self._engine.fetch(self.statement(query, sent), sent, is_nested=query.is_nested)


def connect(source: Any, schema: str | None = None, vocabulary_schema: str | None = None) -> Cdm:
    """Open a CDM for reading.

    Args:
        source: A DuckDB file, a folder of CSV or Parquet files, or a PostgreSQL URL or
            SQLAlchemy engine.
        schema: The schema of the clinical tables. For a folder, a subfolder.
        vocabulary_schema: The schema, or folder, of the vocabulary, if it is kept apart.
    """
    if isinstance(source, Cdm):
        return source
    engine = _engine_for(source, schema, vocabulary_schema)
    try:
        if engine.stored_columns(Place("person")) is None:
            raise DataError(
                f"There is no person table in {engine.description}. "
                "If the CDM is in another schema or folder, name that one."
            )
        engine.table_sql(Place("person"), ())
    except BaseException:
        engine.close()
        raise
    return Cdm(engine)


def is_path(source: object) -> bool:
    return isinstance(source, os.PathLike) or (isinstance(source, str) and "://" not in source)


def _engine_for(source: Any, schema: str | None, vocabulary_schema: str | None) -> Engine:
    if not is_path(source):
        from omopcohort.cdm.engines.postgresql import PostgresEngine

        return PostgresEngine(source, schema, vocabulary_schema)
    path = Path(source).expanduser()
    if os.path.isdir(path):  # noqa: PTH112 (unlike Path.is_dir, it never raises)
        return FolderEngine(path, schema, vocabulary_schema)
    if os.path.lexists(path):
        if path.suffix.lower() in (".csv", ".parquet", ".zip"):
            raise UsageError(f"{path} is one file. Name the folder that holds the CDM's tables.")
        return FileEngine(path, schema, vocabulary_schema)
    if any(mark in str(source) for mark in "@="):
        # It may be a mistyped connection string, password and all.
        raise SourceError(
            "The source is not an existing path, or a URL such as postgresql://user@host/database."
        )
    raise SourceError(f"There is no file or folder at {path}.")


def _sendable(values: Any) -> Any:
    return values if isinstance(values, pa.StringArray) else np.asarray(values, np.int64)


def _nullable(arrow_type: pa.DataType) -> pd.Int64Dtype | None:
    return pd.Int64Dtype() if pa.types.is_integer(arrow_type) else None
