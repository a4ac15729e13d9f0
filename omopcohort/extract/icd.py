"""The ICD diagnosis codes in a CDM's records, however the site has spelt them."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from omopcohort.cdm.connection import Cdm, Columns

SHAPE = r"(\d{3}|E\d{3}|[A-Z]\d[0-9A-Z])(\.?[0-9A-Z]{1,4})?"
# Outside the condition table, these shapes are as likely to be CPT, HCPCS or DRG codes.
_OTHER_SYSTEMS = r"\d+|[A-CEGHJ-MP-V]\d{4}"
_ICD9 = re.compile(r"\d{3}(\.?\d{1,2})?|V\d\d(\.?\d{1,2})?|E(0[0-3]|[89]\d)\d(\.?\d)?")
_ICD10 = re.compile(r"[A-Z]\d[0-9A-Z](\.?[0-9A-Z]{1,4})?")


def revision_of(vocabulary: str) -> int | None:
    """9 or 10 for a vocabulary of ICD diagnoses, such as ICD10CM. None for any other."""
    match = re.fullmatch(r"ICD(9|10)(CM|GM|CN)?", vocabulary.upper())
    return int(match[1]) if match else None


def possible_revisions(code: str) -> set[int]:
    """Those in which a code with no vocabulary could be, by its shape alone."""
    return {number for number, shape in [(9, _ICD9), (10, _ICD10)] if shape.fullmatch(code)}


def tidy(code: str) -> str:
    return code.strip().upper().rstrip(".")


def read_icd_codes(cdm: Cdm) -> pd.DataFrame:
    """One row per spelling, in a set order, with its `code`, `vocabulary` and count of `records`.

    Both come from the source concept. Failing that, the code is the source value and the
    vocabulary is empty.
    """
    rows = cdm.query("source_codes", by_source=False)
    rows = rows.fillna({"source_value": "", "vocabulary_id": "", "concept_code": ""})
    vocabulary = rows["vocabulary_id"].astype(str).str.upper()
    is_known = vocabulary != ""
    code = rows["concept_code"].where(is_known, rows["source_value"]).astype(str)
    code = code.str.strip().str.upper().str.rstrip(".")
    is_unclear = (rows["is_condition"] == 0) & code.str.fullmatch(_OTHER_SYSTEMS)
    is_icd = vocabulary.isin([name for name in vocabulary.unique() if revision_of(name)])
    is_icd |= ~is_known & code.str.fullmatch(SHAPE) & ~is_unclear
    found = rows.assign(code=code, vocabulary=vocabulary)[is_icd]
    return found.sort_values(
        ["is_condition", "source_concept_id", "source_value"], ignore_index=True
    )


def sent_codes(spellings: pd.DataFrame, code_ids: Sequence[int] | Any) -> Columns:
    """The `@input.codes` of the templates."""
    return {
        "is_condition": spellings["is_condition"],
        "source_concept_id": spellings["source_concept_id"],
        "source_value": pa.array(spellings["source_value"].tolist(), pa.string()),
        "code_id": code_ids,
    }
