"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]

PATH = click.Path(path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


def source_options(*, required: bool = True) -> Callable[[Command], Command]:
    """Adds the arguments of `connect`: source, schema and vocabulary_schema."""

    def decorate(command: Command) -> Command:
        for option in (
            click.option("--vocabulary-schema", help="The vocabulary's schema or folder."),
            click.option("--schema", help="The schema of the clinical tables."),
            click.option(
                "--cdm",
                "source",
                envvar="OMOPCOHORT_CDM",
                show_envvar=True,
                required=required,
                metavar="SOURCE",
                help="A DuckDB file, a folder of CSV or Parquet, or a PostgreSQL URL.",
            ),
        ):
            command = option(command)
        return command

    return decorate
