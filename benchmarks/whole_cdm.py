"""`synth` and `check`, which touch every row.

`synth` is set against DuckDB copying the finished rows to the same format, and `check` against
DuckDB counting each table's rows by concept, with their first and last dates.
"""

import tempfile
from pathlib import Path

from measure import CLI, heading, python, row, run

COPIES = {
    "cdm.duckdb": """
database.execute("ATTACH '{made}.copy' AS copied")
database.execute("COPY FROM DATABASE made TO copied; DETACH copied")
""",
    "parquet": """
for path in Path("{made}").iterdir():
    database.read_parquet(str(path)).write_parquet(f"{{path}}.copy")
""",
}

SCAN = """
for table, date in dict(
    visit_occurrence="visit_start_date", condition_occurrence="condition_start_date",
    drug_exposure="drug_exposure_start_date", procedure_occurrence="procedure_date",
    measurement="measurement_date",
).items():
    rows = database.table("made." + table) if "{made}".endswith("db") else database.read_parquet(
        "{made}/" + table + ".parquet"
    )
    concept = table.partition("_")[0] + "_concept_id"
    rows.aggregate(f"{{concept}}, count(person_id), min({{date}}), max({{date}})").fetchall()
"""
SETUP = "import duckdb\nfrom pathlib import Path\ndatabase = duckdb.connect()\n"
ATTACH = "database.execute(\"ATTACH '{made}' AS made (READ_ONLY)\")"

heading("Command", "People", "Format", "Seconds", "GB", "Peer s", "Ours / peer")
for people in (100_000, 1_000_000):
    for name, copy in COPIES.items():
        with tempfile.TemporaryDirectory() as folder:
            made = Path(folder, name)
            setup = (SETUP + ATTACH * bool(made.suffix)).format(made=made)
            synth = run(*CLI, "synth", "--persons", people, "--out", made)
            check = run(*CLI, "check", "--cdm", made)
            for command, ours, work in [("check", check, SCAN), ("synth", synth, copy)]:
                (peer,) = python(setup, work.format(made=made), repeats=1).timings
                facts = f"`{command}`", f"{people:,}", name.removeprefix("cdm.")
                row(*facts, ours.seconds, ours.peak_gb, peer, ours.seconds / peer)
