"""Phecode maps 1.2 and X, in the layouts that they are published in.

A file's columns say what it is, so its name does not matter.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from omopcohort.errors import DataError, UsageError, suggest
from omopcohort.extract import icd
from omopcohort.files.tables import read_table
from omopcohort.files.user_table import UserTable

_HEADERS = (
    *("phecode", "code", "icd", "icd9", "icd10", "vocabulary_id", "phecode_unrolled", "rollup"),
    *("exclusion_criteria", "male_only", "female_only", "sex", "description", "phenotype"),
)
_ENDINGS = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")

Links = dict[str, set[str]]


@dataclass
class PhecodeMap:
    systems: dict[str, Links] = field(default_factory=dict)
    """For each vocabulary, each ICD code's phecodes."""
    parents: Links = field(default_factory=dict)
    """Each phecode, and those that it rolls up to, itself included."""
    related: Links = field(default_factory=dict)
    """Each phecode's exclusion range."""
    names: dict[str, str] = field(default_factory=dict)
    sexes: dict[str, str] = field(default_factory=dict)
    """The one sex that can have a phecode, if there is only one."""

    def known(self, phecode: object) -> str:
        """A phecode in the map's own spelling."""
        if (spelt := spelling(str(phecode))) not in self.parents:
            raise UsageError(f"The map has no phecode {phecode}. {suggest(spelt, self.parents)}")
        return spelt


def spelling(phecode: str) -> str:
    """Phecodes are text, but 008.5 is often stored as the number 8.5."""
    phecode = phecode.strip().upper()
    if not phecode[:1].isdigit():
        return phecode
    whole, _, decimals = phecode.partition(".")
    return f"{whole.zfill(3)}.{decimals.rstrip('0')}".rstrip(".")


def read_phecode_map(source: "str | os.PathLike[str] | PhecodeMap") -> PhecodeMap:
    """Read a map file, or a folder with a map and its roll-up, exclusion, sex and label files."""
    if isinstance(source, PhecodeMap):
        return source
    path = Path(source)
    files = [path]
    if path.is_dir():
        files = sorted(
            p for p in path.iterdir() if p.suffix.lower() in _ENDINGS and p.name[0] not in ".~"
        )
    tables = [read_table(file, _HEADERS) for file in files if file.stem.lower() != "readme"]
    found = PhecodeMap(_systems(tables))
    phecodes = {p for system in found.systems.values() for each in system.values() for p in each}
    if not phecodes:
        raise DataError(
            f"{path} holds no phecode map. One has the column phecode, and either icd9, icd10, or "
            "code and vocabulary_id."
        )
    if len({phecode[0].isdigit() for phecode in phecodes}) > 1:
        raise DataError(f"{path} mixes phecodes 1.2 and X. Keep each in a folder of its own.")
    ranges, unrolled = {}, set()
    for table in tables:
        for phecode, parent in _pairs(table, "code", "phecode_unrolled"):
            found.parents.setdefault(phecode, {phecode}).add(spelling(parent))
        for phecode, other in _pairs(table, "code", "exclusion_criteria"):
            found.related.setdefault(phecode, set()).add(spelling(other))
        for column in ("phecode_exclude_range", "Excl. Phecodes"):
            ranges.update(_pairs(table, "phecode", column))
        unrolled |= {p for p, flag in _pairs(table, "phecode", "rollup") if flag in ("0", "0.0")}
        found.sexes.update(_sexes(table))
        found.names = dict(_names(table)) | found.names
    phecodes |= {*found.names, *(p for each in found.parents.values() for p in each)}
    has_rollup = bool(found.parents)
    for phecode in phecodes - set(found.parents):
        found.parents[phecode] = {phecode} if has_rollup else _by_digits(phecode, unrolled)
    for parent in {p for each in found.parents.values() for p in each} - set(found.parents):
        found.parents[parent] = _by_digits(parent, unrolled)
    found.related = found.related or _within(ranges, list(found.parents))
    return found


def _pairs(table: UserTable, key: str, value: str) -> Iterator[tuple[str, str]]:
    """A table's phecodes, each with another of its columns. None if it lacks either."""
    if table.has(key) and table.has(value):
        phecodes, values = (table.read(name, "text").to_pylist() for name in (key, value))
        spelt = {phecode: spelling(phecode) for phecode in set(phecodes) if phecode}
        yield from ((spelt[p], v) for p, v in zip(phecodes, values, strict=True) if p and v)


def _systems(tables: list[UserTable]) -> dict[str, Links]:
    named: dict[str, Links] = defaultdict(lambda: defaultdict(set))
    single: dict[str, Links] = defaultdict(lambda: defaultdict(set))
    for table in (table for table in tables if table.has("phecode")):
        column = next(filter(table.has, ("code", "icd")), None)
        if column and table.has("vocabulary_id"):
            columns = (
                table.read(name, "text").to_pylist()
                for name in ("vocabulary_id", column, "phecode")
            )
            for vocabulary, code, phecode in zip(*columns, strict=True):
                if vocabulary and code and phecode:
                    named[vocabulary.upper()][icd.tidy(code)].add(spelling(phecode))
        for column, vocabulary in [("icd9", "ICD9CM"), ("icd10", "ICD10")]:
            for phecode, code in _pairs(table, "phecode", column):
                single[vocabulary][icd.tidy(code)].add(phecode)
    # The PheWAS package keeps an older ICD-9 map beside its current one, which names vocabularies.
    systems = {
        name: dict(links) for name, links in (single | named).items() if icd.revision_of(name)
    }
    if any(re.fullmatch(r"\d\d?(\.\d*)?", code) for code in systems.get("ICD9CM", ())):
        raise DataError("The phecode map's ICD-9 codes have lost their leading zeros, as in Excel.")
    return systems


def _sexes(table: UserTable) -> Iterator[tuple[str, str]]:
    for sex in ("male", "female"):
        for phecode, value in [*_pairs(table, "phecode", f"{sex}_only")]:
            if value.lower() in ("true", "1"):
                yield phecode, sex
        yield from (
            (p, sex) for p, value in _pairs(table, "phecode", "sex") if value.lower() == sex
        )


def _names(table: UserTable) -> Iterator[tuple[str, str]]:
    if not table.has("phecode"):
        return _pairs(table, "phenotype", "description")
    column = next(filter(table.has, ("description", "phenotype", "phecode_string")), "description")
    return _pairs(table, "phecode", column)


def _by_digits(phecode: str, unrolled: set[str]) -> set[str]:
    """250.21 rolls up to 250.2 and 250, unless the map says that one of them does not."""
    if "." not in phecode or phecode in unrolled:
        return {phecode}
    return {phecode} | _by_digits(phecode[:-1].rstrip("."), unrolled)


def _within(ranges: dict[str, str], phecodes: list[str]) -> Links:
    """From ranges such as '249-250.99, 252-252.99'."""
    numbers = {p: float(p) for p in phecodes if re.fullmatch(r"\d+(\.\d+)?", p)}
    members = {
        text: {
            phecode
            for low, high in re.findall(r"(\d+\.?\d*)\s*-\s*(\d+\.?\d*)", text)
            for phecode, number in numbers.items()
            if float(low) <= number <= float(high)
        }
        for text in set(ranges.values())
    }
    return {phecode: members[text] for phecode, text in ranges.items()}
