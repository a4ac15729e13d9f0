"""Phecode maps 1.2 and X, in the layouts that they are published in.

A file's columns say what it is, so its name does not matter.
"""

import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from omopcohort.errors import DataError, UsageError, suggest
from omopcohort.extract import icd
from omopcohort.files.tables import read_table
from omopcohort.files.user_table import UserTable

_HEADERS = (
    *("phecode", "code", "icd", "icd9", "icd10", "vocabulary_id", "phecode_unrolled", "rollup"),
    *("exclusion_criteria", "male_only", "female_only", "sex", "description", "phenotype"),
)
_ENDINGS = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")

_LINK = pa.schema([(name, pa.string()) for name in ("vocabulary", "code", "phecode")])

Links = dict[str, set[str]]


@dataclass
class PhecodeMap:
    links: pa.Table = None
    """vocabulary, code, phecode."""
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
    found = PhecodeMap(_links(tables))
    phecodes = set(found.links["phecode"].unique().to_pylist())
    if not phecodes:
        raise DataError(
            f"{path} holds no phecode map. One has the column phecode, and either icd9, icd10, or "
            "code and vocabulary_id."
        )
    if len({phecode[0].isdigit() for phecode in phecodes}) > 1:
        raise DataError(f"{path} mixes phecodes 1.2 and X. Keep each in a folder of its own.")
    ranges, unrolled = dict[str, str](), set[str]()
    for table in tables:
        found.parents |= {
            p: {p, *up} for p, up in _grouped(table, "code", "phecode_unrolled").items()
        }
        found.related |= _grouped(table, "code", "exclusion_criteria")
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


def _phecodes(table: UserTable, name: str) -> pa.Array:
    coded = table.read(name, "text").dictionary_encode()
    spelt = pa.array(map(spelling, coded.dictionary.to_pylist()), pa.string())
    is_odd = pc.invert(pc.match_substring_regex(spelt, r"^[A-Z_]*\d+(\.\d+)?$"))
    _refuse(
        table, is_odd.take(coded.indices), f"{name} is not a phecode, such as 250.2 or EM_202.2"
    )
    return spelt.take(coded.indices)


def _refuse(table: UserTable, is_bad: pa.Array, fault: str) -> None:
    if rows := pc.indices_nonzero(is_bad).to_pylist():
        raise DataError(f"{table.locate(rows)}: {fault}.")


def _pairs(table: UserTable, key: str, value: str) -> Iterator[tuple[str, str]]:
    """A table's phecodes, each with another of its columns. None if it lacks either."""
    if table.has(key) and table.has(value):
        pairs = pa.table([_phecodes(table, key), table.read(value, "text")], ["key", "value"])
        distinct = pairs.drop_null().group_by(["key", "value"], use_threads=False).aggregate([])
        yield from zip(distinct["key"].to_pylist(), distinct["value"].to_pylist(), strict=True)


def _grouped(table: UserTable, key: str, value: str) -> Links:
    """Each phecode of one column, with all those beside it in another."""
    if not (table.has(key) and table.has(value)):
        return {}
    pairs = pa.table({name: _phecodes(table, name) for name in (key, value)}).drop_null()
    groups = pairs.group_by(key).aggregate([(value, "list")]).to_pydict()
    return dict(zip(groups[key], map(set, groups[f"{value}_list"]), strict=True))


def _links(tables: list[UserTable]) -> pa.Table:
    def read(table: UserTable, column: str, vocabulary: pa.Array) -> pa.Table:
        code = pc.utf8_rtrim(pc.ascii_upper(table.read(column, "text")), ".")
        _refuse(table, pc.match_substring(code, ","), f"{column} has a comma in place of its dot")
        return pa.table(
            [pc.ascii_upper(vocabulary), code, _phecodes(table, "phecode")], schema=_LINK
        )

    tables = [table for table in tables if table.has("phecode")]
    parts = [
        read(table, column, table.read("vocabulary_id", "text"))
        for table in tables
        for column in ("code", "icd")
        if table.has(column) and table.has("vocabulary_id")
    ]
    # The PheWAS package keeps an older ICD-9 map beside its current one, which names vocabularies.
    named = {name for part in parts for name in part["vocabulary"].unique().to_pylist()}
    parts += [
        read(table, column, pa.repeat(vocabulary, len(table)))
        for table in tables
        for column, vocabulary in [("icd9", "ICD9CM"), ("icd10", "ICD10")]
        if table.has(column) and vocabulary not in named
    ]
    links = pa.concat_tables([_LINK.empty_table(), *parts]).drop_null()
    systems = [name for name in links["vocabulary"].unique().to_pylist() if icd.revision_of(name)]
    icd9 = links["code"].filter(pc.equal(links["vocabulary"], "ICD9CM"))
    has_short = pc.any(pc.match_substring_regex(icd9, r"^[1-9]\d?(\.\d*)?$")).as_py()
    if has_short and not pc.any(pc.starts_with(icd9, "0")).as_py():
        raise DataError("The phecode map's ICD-9 codes have lost their leading zeros, as in Excel.")
    return links.filter(pc.is_in(links["vocabulary"], pa.array(systems, pa.string())))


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
    ordered = sorted((p for p in phecodes if re.fullmatch(r"\d+(\.\d+)?", p)), key=float)

    def members(text: str) -> Iterator[str]:
        for low, high in re.findall(r"(\d+\.?\d*)\s*-\s*(\d+\.?\d*)", text):
            start = bisect_left(ordered, float(low), key=float)
            yield from ordered[start : bisect_right(ordered, float(high), key=float)]

    return {phecode: set(members(text)) for phecode, text in ranges.items()}
