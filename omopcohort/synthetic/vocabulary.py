"""The synthetic vocabulary: named concepts, a long tail, and ICD source codes.

Clinical concepts have ids above two billion, which OMOP leaves to each site.
"""

from collections.abc import Iterator
from datetime import date
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from omopcohort.resources import SYNTHETIC_CDM
from omopcohort.synthetic.model import load_model

NAME = "Synthetic"
VERSION = "Synthetic 1"
FIRST_TAIL_ID = 2_000_010_000
GROUP_SIZE = 25
# A source concept's id is its standard concept's plus this.
SOURCE_OFFSETS = {"icd9": 1_000_000, "icd10": 2_000_000}
SOURCE_VOCABULARIES = {"icd9": "ICD9CM", "icd10": "ICD10CM"}
VALID = {"valid_start_date": date(1970, 1, 1), "valid_end_date": date(2099, 12, 31)}

Positions = NDArray[np.int64]


class Vocabulary:
    """Records refer to clinical concepts by their position in `concepts`."""

    def __init__(self) -> None:
        named = pd.read_csv(SYNTHETIC_CDM / "vocabulary.csv", dtype={"icd9": str})
        tail = pd.DataFrame(_tail(), columns=named.columns[1:])
        tail.insert(0, "concept_id", FIRST_TAIL_ID + np.arange(len(tail)))
        self.concepts = pd.concat([named, tail], ignore_index=True)
        self.standard = pd.read_csv(SYNTHETIC_CDM / "standard_concepts.csv", keep_default_na=False)
        self.ids = self.concepts["concept_id"].to_numpy(np.int32)
        self._position = {name: place for place, name in enumerate(self.concepts["name"])}
        self._ancestry = pd.DataFrame(self._lineage(), columns=["ancestor", "descendant", "levels"])
        is_leaf = ~self.concepts["name"].isin(self.concepts["parent"]).to_numpy()
        leaves = self._ancestry[is_leaf[self._ancestry["descendant"]]]
        self._leaves = leaves.groupby("ancestor").indices, leaves["descendant"].to_numpy()

    def position(self, name: str) -> int:
        return self._position[name]

    def concept_id(self, name: str) -> int:
        return int(self.ids[self.position(name)])

    def unit_id(self, code: str) -> int:
        return int(self.standard.set_index("concept_code").at[code, "concept_id"])

    def leaves(self, name: str) -> Positions:
        """The most specific concepts at or below one, which are the ones that get recorded."""
        places, descendants = self._leaves
        return np.asarray(descendants[places[self.position(name)]])

    def tables(self) -> dict[str, pa.Table]:
        concepts = pd.concat([self.standard.assign(standard_concept="S"), *self._local_concepts()])
        concepts.loc[concepts["concept_id"] == 0, "standard_concept"] = None
        ancestor, descendant, levels = self._ancestry.to_numpy().T
        frames = {
            "concept": concepts.assign(**VALID),
            "concept_ancestor": pd.DataFrame(
                {
                    "ancestor_concept_id": self.ids[ancestor],
                    "descendant_concept_id": self.ids[descendant],
                    "min_levels_of_separation": levels,
                    "max_levels_of_separation": levels,
                }
            ),
            "concept_relationship": self._relationships().assign(**VALID),
            "relationship": _RELATIONSHIPS,
        }
        for kind in ("vocabulary", "domain", "concept_class"):
            used = sorted(set(concepts[f"{kind}_id"]))
            frames[kind] = pd.DataFrame(
                {f"{kind}_id": used, f"{kind}_name": used, f"{kind}_concept_id": 0}
            )
        return {name: pa.table(frame.reset_index(drop=True)) for name, frame in frames.items()}

    def _lineage(self) -> Iterator[tuple[int, int, int]]:
        parents = [self._position.get(name) for name in self.concepts["parent"]]
        for descendant in range(len(parents)):
            ancestor: int | None = descendant
            levels = 0
            while ancestor is not None:
                yield ancestor, descendant, levels
                ancestor, levels = parents[ancestor], levels + 1

    def _local_concepts(self) -> Iterator[pd.DataFrame]:
        concepts = pd.DataFrame(
            {
                "concept_id": self.ids,
                "concept_name": self.concepts["name"],
                "domain_id": self.concepts["domain"],
                "vocabulary_id": NAME,
                "concept_class_id": self.concepts["domain"],
                "concept_code": self.ids.astype(str),
                "standard_concept": "S",
            }
        )
        yield concepts
        for system, vocabulary in SOURCE_VOCABULARIES.items():
            yield concepts.assign(
                concept_id=self.ids + SOURCE_OFFSETS[system],
                vocabulary_id=vocabulary,
                concept_class_id="Billing code",
                concept_code=self.concepts[system],
                standard_concept=None,
            ).dropna(subset="concept_code")

    def _relationships(self) -> pd.DataFrame:
        parent, child, _ = self._ancestry[self._ancestry["levels"] == 1].to_numpy().T
        links = [(self.ids[child], self.ids[parent], "Is a"), (self.ids, self.ids, "Maps to")]
        for system, offset in SOURCE_OFFSETS.items():
            coded = self.ids[self.concepts[system].notna()]
            links.append((coded + offset, coded, "Maps to"))
        links += [(second, first, _REVERSES[kind]) for first, second, kind in links]
        return pd.concat(
            pd.DataFrame({"concept_id_1": first, "concept_id_2": second, "relationship_id": kind})
            for first, second, kind in links
        )


_REVERSES = {
    "Is a": "Subsumes",
    "Subsumes": "Is a",
    "Maps to": "Mapped from",
    "Mapped from": "Maps to",
}
_RELATIONSHIPS = pd.DataFrame(
    {
        "relationship_id": list(_REVERSES),
        "relationship_name": list(_REVERSES),
        "is_hierarchical": ["1", "1", "0", "0"],
        "defines_ancestry": ["0", "1", "0", "0"],
        "reverse_relationship_id": list(_REVERSES.values()),
        "relationship_concept_id": 0,
    }
)


def tail_root(domain: str) -> str:
    return f"Uncommon {domain.lower()}"


def _tail() -> Iterator[tuple[str | None, ...]]:
    """Made-up concepts. Their ICD codes lie in ranges that neither system has assigned."""
    for domain, background in load_model().background.items():
        root = tail_root(domain)
        yield root, domain, None, None, None
        for number in range(background.tail):
            group = f"{root}, group {number // GROUP_SIZE + 1}"
            if number % GROUP_SIZE == 0:
                yield group, domain, root, None, None
            codes = (
                f"E{100 + number // 10}.{number % 10}",
                f"U{40 + number // 100}.{number % 100:02}",
            )
            yield (
                f"{root} {number + 1}",
                domain,
                group,
                *(codes if domain == "Condition" else (None, None)),
            )


@cache
def load_vocabulary() -> Vocabulary:
    return Vocabulary()
