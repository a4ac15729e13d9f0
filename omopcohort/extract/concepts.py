"""Concept sets, and the names of concepts."""

from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field

from omopcohort.cdm.connection import Cdm
from omopcohort.errors import DataError, listing
from omopcohort.settings import OneOrMany, Settings, Whole


def _mapped(concept_id: int) -> int:
    if concept_id == 0:
        raise ValueError("0 means 'no matching concept', and cannot be in a concept set")
    return concept_id


ConceptId = Annotated[Whole, AfterValidator(_mapped)]


class ConceptSetSettings(Settings):
    concept_ids: Annotated[tuple[ConceptId, ...], OneOrMany, Field(min_length=1)]
    descendants: bool = True


class ConceptSet:
    """Standard concepts and, unless `descendants` is false, all those below them."""

    def __init__(self, concept_ids: Any, descendants: bool = True) -> None:
        self.settings = ConceptSetSettings.of(concept_ids=concept_ids, descendants=descendants)

    def __repr__(self) -> str:
        return f"ConceptSet({list(self.settings.concept_ids)}, {self.settings.descendants})"

    def resolve(self, cdm: Cdm) -> NDArray[np.int64]:
        """The set's concept ids at this site, each once."""
        given = np.unique(self.settings.concept_ids)
        sent = {"concepts": {"concept_id": given}}
        known = cdm.query("descendants", sent)["concept_id"].to_numpy(np.int64)
        if not (len(known) or len(cdm.query("any_concept_record", sent)) or cdm.is_rehearsal):
            raise DataError(
                f"Concept {listing(given.tolist())} is in neither the vocabulary nor the records."
                + missing_tables_note(cdm)
            )
        return np.union1d(given, known) if self.settings.descendants else given


def concept_names(cdm: Cdm, concept_ids: Iterable[int]) -> dict[int, str]:
    """The names that the vocabulary has. It may be partial or absent."""
    rows = cdm.query("concept_names", {"concepts": {"concept_id": sorted(set(concept_ids))}})
    return dict(zip(rows["concept_id"].tolist(), rows["concept_name"].tolist(), strict=True))


def missing_tables_note(cdm: Cdm) -> str:
    """For a message about records that were not found."""
    missing = cdm.missing_tables()
    return f" The CDM lacks these tables: {', '.join(missing)}." if missing else ""
