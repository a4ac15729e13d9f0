"""`omopcohort synth`, against DuckDB merely copying the finished rows to the same format."""

import tempfile
from pathlib import Path

from measure import CLI, heading, python, row, run

COPIES = {
    "cdm.duckdb": """
database.execute("ATTACH '{made}' AS made (READ_ONLY); ATTACH '{made}.copy' AS copied")
database.execute("COPY FROM DATABASE made TO copied; DETACH copied")
""",
    "parquet": """
for path in Path("{made}").iterdir():
    database.read_parquet(str(path)).write_parquet(f"{{path}}.copy")
""",
}

heading("People", "Target", "`synth` s", "GB", "Copy s", "`synth` / copy")
for people in (100_000, 1_000_000):
    for name, copy in COPIES.items():
        with tempfile.TemporaryDirectory() as folder:
            made = Path(folder, name)
            ours = run(*CLI, "synth", "--persons", people, "--out", made)
            setup = "import duckdb\nfrom pathlib import Path\ndatabase = duckdb.connect()"
            (peer,) = python(setup, copy.format(made=made), repeats=1).timings
        row(
            f"{people:,}",
            name.removeprefix("cdm."),
            ours.seconds,
            ours.peak_gb,
            peer,
            ours.seconds / peer,
        )
