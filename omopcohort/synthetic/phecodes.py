"""A small phecode map for the synthetic CDM, in the catalogue layout of phecodes 1.2.

Its phecodes are made up: they number the synthetic vocabulary's own hierarchy.
"""

from pathlib import Path

import pandas as pd

from omopcohort.synthetic.vocabulary import SOURCE_VOCABULARIES, Vocabulary, tail_root

FOLDER = "phecodes"


def write_phecode_map(folder: Path, vocabulary: Vocabulary) -> None:
    """A disease is 101, 102, ..., and its kinds 102.1, 102.2. Each group of the tail is one."""
    conditions = vocabulary.concepts[vocabulary.concepts["domain"] == "Condition"]
    chapters = set(conditions["name"][conditions["parent"].isna()])
    phecodes: dict[str, str] = {}
    definitions, diseases = [], 0
    for name, parent, icd9 in conditions[["name", "parent", "icd9"]].itertuples(index=False):
        if parent in chapters:
            diseases += 1
            phecodes[name], kinds = str(100 + diseases), 0
        elif name.startswith(tail_root("Condition")) and pd.notna(icd9):
            phecodes[name] = phecodes[parent]
            continue
        elif name not in chapters:
            kinds += 1
            phecodes[name] = f"{phecodes[parent]}.{kinds}"
        else:
            continue
        disease = phecodes[name].partition(".")[0]
        definitions.append((phecodes[name], name, f"{disease}-{disease}.99"))
    links = [
        (system, code, phecodes[name])
        for column, system in SOURCE_VOCABULARIES.items()
        for name, code in conditions[["name", column]].dropna().itertuples(index=False)
    ]
    (folder / FOLDER).mkdir()
    for name, rows, columns in [
        ("map", links, ["vocabulary_id", "code", "phecode"]),
        ("definitions", definitions, ["phecode", "phenotype", "phecode_exclude_range"]),
    ]:
        pd.DataFrame(rows, columns=columns).to_csv(folder / FOLDER / f"{name}.csv", index=False)
