"""Turns the templates in `sql/` into one statement for one dialect.

A template is a single SELECT, with or without a WITH clause, whose main SELECT starts its line.
It may read three kinds of relation:

- another template, by its file's name, which becomes a CTE;
- `@cdm.table`, a table of the site's;
- `@input.name`, rows that Python sends with the query, so no temporary table is needed.
"""

import re
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from textwrap import indent

from omopcohort.cdm import ohdsi
from omopcohort.cdm.ohdsi import Parameter
from omopcohort.resources import SQL

# Templates count days from here, because date arithmetic differs between engines.
EPOCH = "CAST('19700101' AS DATE)"
NATIVE_MEDIAN = {"duckdb", "postgresql", "snowflake", "spark", "oracle"}

_READS = re.compile(r"\b(?:FROM|JOIN) (\w+)\b(?!\.)")
_OUTSIDE_RELATION = re.compile(r"\b(cdm|input)\.(\w+)")


def compose(name: str, parameters: Mapping[str, Parameter], dialect: str) -> str:
    """A template, with all that it reads, in `dialect`. Outside relations keep their markers."""
    values = {
        "cdm": "cdm",
        "input": "input",
        "epoch": EPOCH,
        "native_median": dialect in NATIVE_MEDIAN,
        **parameters,
    }
    ctes: dict[str, str] = {}
    select = _unfold(name, values, ctes)
    sql = "WITH " + ",\n".join(ctes.values()) + f"\n{select}" if ctes else select
    return ohdsi.translate(f"{sql};", dialect).rstrip("; \n")


def fill_in(sql: str, table: Callable[[str], str], sent: Callable[[str], str]) -> str:
    """Replace the markers, after translation, so that a site's names are never re-read."""
    return _OUTSIDE_RELATION.sub(lambda m: (table if m[1] == "cdm" else sent)(m[2]), sql)


def purpose(name: str) -> str:
    """A template's opening comment."""
    return _paths()[name].read_text(encoding="utf-8").partition("\n")[0]


@cache
def engine_sql(name: str) -> str:
    """One of an engine's own statements, which are not translated."""
    return _without_comments(SQL / "engines" / f"{name}.sql")


def _unfold(name: str, values: Mapping[str, Parameter], ctes: dict[str, str]) -> str:
    """Add the CTEs that a template needs to `ctes`, in order, and return its main SELECT."""
    sql = re.sub(r"\s*\n", "\n", ohdsi.render(_without_comments(_paths()[name]), values)).strip()
    for read in _READS.findall(sql):
        if read in _paths() and read not in ctes:
            select = _unfold(read, values, ctes)
            ctes[read] = f"{read} AS (\n{indent(select, '  ')}\n)"
    if not sql.startswith("WITH "):
        return sql
    own, _, select = sql.removeprefix("WITH ").partition("\nSELECT")
    ctes[f"within {name}"] = own
    return f"SELECT{select}"


@cache
def _paths() -> dict[str, Path]:
    return {path.stem: path for path in SQL.glob("*/*.sql")}


@cache
def _without_comments(path: Path) -> str:
    return re.sub(r"(?m)^ *--.*\n", "", path.read_text(encoding="utf-8")).strip()
