"""`count_phecodes` against PheTK's `count_phecode`: from a file of ICD rows to a file of counts.

Usage: phecodes.py PYTHON_WITH_PHETK. The maps come from OMOPCOHORT_TEST_DATA. Both tools read the
same rows as CSV, which is all that PheTK reads; ours is also timed from Parquet.
"""

import os
import sys
import tempfile
from pathlib import Path
from statistics import median

from measure import heading, python, row

MAPS = Path(os.environ["OMOPCOHORT_TEST_DATA"], "phecodes")
VERSIONS = {"1.2": ("phewas_r_1.2", "phecode_map.csv"), "X": ("phecodeX_R", "phecodeX_R_map.csv")}
# Each person has 25 codes of their own, which fall off as 1 / rank, and repeats them.
MAKE = """
import numpy as np, pandas as pd, pathlib, pyarrow as pa, pyarrow.csv, pyarrow.parquet
random, people = np.random.default_rng(1), {rows} // 100
codes = pd.read_csv("{map}", dtype=str).drop_duplicates(["vocabulary_id", "code"])
codes = codes.sample(20_000, random_state=1, ignore_index=True)
own = (len(codes) ** random.random((people, 25))).astype(int) - 1
person = random.integers(0, people, {rows})
code = own[person, random.integers(0, 25, {rows})]
day = pa.array(random.integers(12_000, 19_000, {rows}, np.int32), pa.date32())
spelt, system = (pa.array(codes[name].tolist()).take(code) for name in ("code", "vocabulary_id"))
pyarrow.csv.write_csv(
    pa.table(dict(person_id=person, date=day, ICD=spelt, vocabulary_id=system)), "{folder}/icd.csv"
)
tables = dict(
    person=pd.DataFrame(dict(person_id=range(people), gender_concept_id=8532, year_of_birth=1950)),
    concept=pd.DataFrame(dict(
        concept_id=codes.index + 1, concept_name="", vocabulary_id=codes["vocabulary_id"],
        concept_code=codes["code"],
    )),
    condition_occurrence=dict(
        person_id=person, condition_concept_id=0 * code, condition_start_date=day,
        condition_source_value=spelt, condition_source_concept_id=code + 1,
    ),
)
for ending, write in dict(csv=pyarrow.csv.write_csv, parquet=pyarrow.parquet.write_table).items():
    pathlib.Path("{folder}", ending).mkdir()
    for name, table in tables.items():
        write(pa.table(table), f"{folder}/{{ending}}/{{name}}.{{ending}}")
"""
PHETK = """
Phecode(platform="custom", icd_file_path="{folder}/icd.csv").count_phecode(
    phecode_version="{version}", output_file_path="{folder}/theirs.tsv"
)
"""
OURS = """
with oc.connect("{folder}/{ending}") as cdm:
    oc.count_phecodes(cdm, "{maps}").to_frame().to_parquet("{folder}/ours.parquet")
"""
QUIET = "import logging, omopcohort as oc\nlogging.disable()\noc.count_phecodes"

heading("Rows", "Phecodes", "Ours reads", "PheTK s", "Our s", "Times as fast", "PheTK GB", "Our GB")
for rows in (500_000, 5_000_000):
    for version, (maps, map_file) in VERSIONS.items():
        with tempfile.TemporaryDirectory() as folder:
            python(MAKE.format(rows=rows, map=MAPS / maps / map_file, folder=folder))
            work = PHETK.format(folder=folder, version=version)
            peer = python("from phetk.phecode import Phecode", work, interpreter=sys.argv[1])
            for ending in ("csv", "parquet"):
                ours = python(QUIET, OURS.format(folder=folder, ending=ending, maps=MAPS / maps))
                seconds = median(peer.timings), median(ours.timings)
                row(
                    f"{rows:,}",
                    version,
                    ending,
                    *seconds,
                    seconds[0] / seconds[1],
                    peer.peak_gb,
                    ours.peak_gb,
                )
