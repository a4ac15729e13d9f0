"""Which phecodes each of a site's ICD codes stands for."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from omopcohort.extract import icd
from omopcohort.extract.phecodes.maps import Links, PhecodeMap
from omopcohort.results import Attrition

Phecodes = frozenset[str]


@dataclass(frozen=True)
class Matches:
    spellings: pd.DataFrame
    """The rows of `read_icd_codes` that have a phecode."""
    phecodes: list[Phecodes]
    """Each one's, rolled up."""
    attrition: Attrition
    """Of records, not people."""


def match(spellings: pd.DataFrame, phecode_map: PhecodeMap) -> Matches:
    dotless = {name: _without_dots(links) for name, links in phecode_map.systems.items()}

    def candidates(vocabulary: str, code: str) -> set[Phecodes]:
        """What each system that holds the code makes of it."""
        systems = phecode_map.systems if "." in code else dotless
        return {
            frozenset().union(*(phecode_map.parents[phecode] for phecode in systems[name][code]))
            for name in systems_for[vocabulary]
            if code in systems[name]
        }

    systems_for = {name: _systems_for(name, phecode_map) for name in set(spellings["vocabulary"])}
    pairs = list(zip(spellings["vocabulary"].tolist(), spellings["code"].tolist(), strict=True))
    meanings = {pair: candidates(*pair) for pair in set(pairs)}
    counts = np.array([len(meanings[pair]) for pair in pairs], np.int64)
    records = spellings["records"].to_numpy(np.int64)
    attrition = (
        Attrition.start("Records with an ICD code", int(records.sum()))
        .drop("Not in the phecode map", int(records[counts == 0].sum()))
        .drop("Ambiguous: no vocabulary, and the systems disagree", int(records[counts > 1].sum()))
    )
    phecodes = [next(iter(meanings[pair])) for pair in pairs if len(meanings[pair]) == 1]
    return Matches(spellings[counts == 1], phecodes, attrition)


def _systems_for(vocabulary: str, phecode_map: PhecodeMap) -> list[str]:
    """A code's own system or, if the map lacks it, another of its revision. With none, them all."""
    if vocabulary in phecode_map.systems:
        return [vocabulary]
    revision = icd.revision_of(vocabulary)
    return [name for name in phecode_map.systems if revision in (None, icd.revision_of(name))]


def _without_dots(links: Links) -> Links:
    return {code.replace(".", ""): phecodes for code, phecodes in links.items()}
