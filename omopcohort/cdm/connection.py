"""A read-only connection to a CDM."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from omopcohort.cdm import templates
from omopcohort.cdm.catalogue import TABLES
from omopcohort.cdm.engines.base import Engine, Inputs
from omopcohort.cdm.engines.duckdb_engine import FileEngine, FolderEngine
from omopcohort.cdm.ohdsi import Parameter
from omopcohort.errors import DataError, SourceError, UsageError

log = logging.getLogger(__name__)

Columns = Mapping[str, ArrayLike]


class Cdm:
    """Runs the SQL templates on one source. Made by `connect`."""

    is_rehearsal = False

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def query(
        self, template: str, inputs: Mapping[str, Columns] | None = None, **parameters: Parameter
    ) -> pd.DataFrame:
        """A template's rows, in no set order. `inputs` are the integer columns of its `@input`s."""
        sent = {
            name: pa.table({key: np.asarray(values, np.int64) for key, values in columns.items()})
            for name, columns in (inputs or {}).items()
        }
        rows = self._fetch(template, parameters, sent)
        # Nullable types, so that an id beside a null never passes through a float.
        return pd.DataFrame(
            {
                name: column.to_pandas(types_mapper=_nullable if column.null_count else None)
                for name, column in zip(rows.column_names, rows.columns, strict=True)
            },
            copy=False,
        )

    def has_periods(self) -> bool:
        """Whether the observation_period table exists and has a row."""
        return len(self.query("any_period")) > 0

    def missing_tables(self) -> list[str]:
        """The tables that the source lacks, which are read as empty."""
        return [table for table in TABLES if not self._engine.has_table(table)]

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

    def statement(self, template: str, parameters: Mapping[str, Parameter], sent: Inputs) -> str:
        """The SQL that is sent for a template."""
        return templates.fill_in(
            templates.compose(template, parameters, self.dialect),
            self._engine.table_sql,
            lambda name: self._engine.input_sql(name, sent[name]),
        )

    def _fetch(self, template: str, parameters: Mapping[str, Parameter], sent: Inputs) -> pa.Table:
        log.debug("Running %s.sql", template)
        return self._engine.fetch(self.statement(template, parameters, sent), sent)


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
        if not engine.has_table("person"):
            raise DataError(
                f"There is no person table in {engine.description}. "
                "If the CDM is in another schema or folder, name that one."
            )
        engine.table_sql("person")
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
        folder = path / (schema or "")
        return FolderEngine(folder, path / vocabulary_schema if vocabulary_schema else folder)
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


def _nullable(arrow_type: pa.DataType) -> pd.Int64Dtype | None:
    return pd.Int64Dtype() if pa.types.is_integer(arrow_type) else None
