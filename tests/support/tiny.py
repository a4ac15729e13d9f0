"""Tiny CDMs, written as tuples. Days count from 1 January 2010."""

from datetime import date, timedelta

import pyarrow as pa

from omopcohort.cdm.catalogue import SQL_TYPES, TABLES
from omopcohort.cdm.writers import new_cdm
from omopcohort.files.columns import ARROW_TYPES

MALE, FEMALE = 8507, 8532
SCHEMA = {
    table: {name: SQL_TYPES[kind].lower() for name, kind in spec.columns.items()}
    for table, spec in TABLES.items()
}


def day(number):
    return date(2010, 1, 1) + timedelta(number)


def adults(*ids):
    """Women born on 1 January 1970."""
    return [(person, FEMALE, 1970, 1, 1) for person in ids]


def write_cdm(target, tables, schema=None, file_format="parquet"):
    """Each tuple has the catalogue's columns in order, and may stop early."""
    with new_cdm(target, {name: SCHEMA[name] for name in tables}, schema, file_format) as write:
        for table, rows in tables.items():
            kinds = TABLES[table].columns
            columns = {
                name: pa.array([_value(row, place, kind) for row in rows], ARROW_TYPES[kind])
                for place, (name, kind) in enumerate(kinds.items())
            }
            write(table, pa.table(columns))
    return target


def _value(row, place, kind):
    value = row[place] if place < len(row) else None
    return day(value) if kind == "date" and isinstance(value, int) else value
