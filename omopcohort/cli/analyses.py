"""Commands for one analysis, without a study file."""

from pathlib import Path
from typing import Any

import click

import omopcohort as oc
from omopcohort.cli.options import PATH, source_options


@click.command()
@source_options()
@click.option("--seeds", type=PATH, required=True, help="A table of person_id and index_date.")
@click.option("--out", type=PATH, required=True, help="A .xlsx, .csv or .parquet file.")
@click.option("--method", default="chakrabarti", show_default=True)
@click.option("--as-of", help="Use records before this date.  [default: all]")
@click.option("--top", type=click.IntRange(1), default=200, show_default=True, help="List size.")
def rank(seeds: Path, out: Path, method: str, as_of: str | None, top: int, **source: Any) -> None:
    """List the patients most like a few known ones."""
    from omopcohort.files.spreadsheets import check_writable, write_table

    check_writable(out, inputs=[seeds])
    with oc.connect(**source) as cdm:
        ranking = oc.rank_similar(cdm, seeds, method, as_of=as_of)
    write_table(ranking.to_frame()[:top], out)
    click.echo(f"{ranking.headline()}. The first {min(top, len(ranking)):,} are in {out}.")


@click.command()
@click.argument("table", type=PATH)
@click.option("--covariates", required=True, help="Column names, separated by commas.")
@click.option(
    "--categories", default="", help="Those of them to read as categories, like 1, 2, 3a."
)
@click.option(
    "--model",
    type=click.Choice(["cox", "logistic", "compare"]),
    default="cox",
    show_default=True,
    help="compare fits all four models, with the first covariate as the exposure.",
)
@click.option("--entry", default="entry", show_default=True, help="'' for no delayed entry.")
@click.option("--exit", default="exit", show_default=True)
@click.option("--event", default="event", show_default=True)
@click.option("--last", default="last", show_default=True, help="The record's end, for compare.")
@click.option("--ties", type=click.Choice(["efron", "breslow"]), default="efron", show_default=True)
@click.option("--out", type=PATH, help="Also write the coefficients to .csv, .xlsx or .parquet.")
def fit(
    table: Path,
    covariates: str,
    categories: str,
    model: str,
    ties: str,
    out: Path | None,
    **roles: str,
) -> None:
    """Fit a model to a table in CSV, Excel or Parquet."""
    from omopcohort.association.table_fit import fit_file
    from omopcohort.files.spreadsheets import check_writable, write_table

    if out:
        check_writable(out, inputs=[table])
    names, coded = ([name.strip() for name in text.split(",")] for text in (covariates, categories))
    result = fit_file(table, names, model, ties, coded, **roles)
    if out:
        write_table(result.to_frame(), out)
    click.echo(result.summary())


COMMANDS = (rank, fit)
