"""A ranked screening list."""

from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

import numpy as np
import pandas as pd

from omopcohort.cdm.connection import Cdm
from omopcohort.errors import DataError, UsageError
from omopcohort.extract.listed import ListedPeople, read_people
from omopcohort.results import PatientTable
from omopcohort.settings import Settings
from omopcohort.similarity import target_patient
from omopcohort.similarity.candidates import Candidates, load_candidates
from omopcohort.similarity.seeds import Seeds, check_seeds, describe_seeds

# Scores that differ only by rounding are a tie, which the ids break.
SCORE_DECIMALS = 12


class RankingSettings(Settings):
    method: Literal["chakrabarti"] = "chakrabarti"


@dataclass(frozen=True, repr=False, eq=False)
class Ranking(PatientTable):
    """Best first, without the seeds: person_id, rank, score."""

    _profile: pd.DataFrame
    method: str
    seed_count: int
    as_of: date

    @property
    def profile(self) -> pd.DataFrame:
        """The features that were ranked by, those that most set the seeds apart first."""
        return self._profile.copy()

    def headline(self) -> str:
        return (
            f"{len(self):,} candidates ranked by {len(self._profile):,} features of "
            f"{self.seed_count:,} seeds ({self.method}, as of {self.as_of})"
        )


def rank_similar(
    candidates: Candidates | Cdm, seeds: Any, method: str = "chakrabarti", **loading: Any
) -> Ranking:
    """Rank everyone else by their likeness to a few known patients.

    Args:
        candidates: From `load_candidates`, or a CDM to load them from.
        seeds: Ids, described as of the candidates' date; or a frame or file of `person_id` and
            `index_date`, each described by the records before their own date.
        method: "chakrabarti".
        **loading: With a CDM, the arguments of `load_candidates`.
    """
    settings = RankingSettings.of(method=method)
    listed = read_people(seeds, "The list of seeds")
    if not isinstance(candidates, Candidates):
        candidates = load_candidates(candidates, **loading)
    elif loading:
        raise UsageError(f"Give {', '.join(loading)} to load_candidates.")
    return ranking_of(candidates, listed, describe_seeds(candidates, listed), settings)


def ranking_of(
    candidates: Candidates, listed: ListedPeople, seeds: Seeds, settings: RankingSettings
) -> Ranking:
    check_seeds(candidates, listed, seeds)
    ids = candidates.features.rows["person_id"].to_numpy()
    is_seed = np.isin(ids, seeds.person_ids) & candidates.may_be_listed
    attrition = candidates.attrition.drop("Seeds", is_seed)
    if not attrition.remaining:
        raise DataError(f"There is nobody left to rank ({attrition.losses()}).")
    scores, profile = target_patient.score(candidates.features, seeds.matrix)
    ranked = candidates.may_be_listed & ~is_seed
    ids, scores = ids[ranked], scores[ranked].round(SCORE_DECIMALS)
    order = np.argsort(-scores, kind="stable")
    frame = {"person_id": ids[order], "rank": np.arange(1, len(ids) + 1), "score": scores[order]}
    contrast = np.argsort(profile["pool_share"] - profile["seed_share"], kind="stable")
    return Ranking(
        pd.DataFrame(frame),
        attrition,
        profile.iloc[contrast].reset_index(drop=True),
        settings.method,
        len(seeds.person_ids),
        candidates.as_of,
    )
