"""The pool of people to rank, extracted once for any number of trials."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from omopcohort.cdm.connection import Cdm
from omopcohort.cdm.days import UNBOUNDED, date_of
from omopcohort.extract.cohorts import entries_of
from omopcohort.extract.features import Features, FeatureSettings, features_of
from omopcohort.extract.population import Population
from omopcohort.files.dates import Date
from omopcohort.results import Attrition, Result
from omopcohort.settings import Days, Settings

DOMAINS = ("demographics", "condition", "drug", "procedure", "measurement")


class CandidateSettings(Settings):
    as_of: Date | None = None
    look_back_days: Days | None = None
    include_dead: bool = False

    def features(self) -> FeatureSettings:
        """Seeds and candidates are described alike, by what came before their own date."""
        first = None if self.look_back_days is None else -max(self.look_back_days, 1)
        return FeatureSettings.of(windows=[(first, -1)], domains=DOMAINS)


@dataclass(frozen=True, repr=False, eq=False)
class Candidates(Result):
    features: Features
    """Everyone's, since a seed need not be someone who could be listed."""
    may_be_listed: NDArray[np.bool_]
    as_of: date
    attrition: Attrition
    population: Population
    settings: CandidateSettings

    def to_frame(self) -> pd.DataFrame:
        return self.features.rows[self.may_be_listed].reset_index(drop=True)

    def headline(self) -> str:
        return f"{self.attrition.remaining:,} candidates, as of {self.as_of}"

    def _preview(self) -> pd.DataFrame:
        return self.attrition.to_frame()


def load_candidates(cdm: Cdm, as_of: Any = None, **settings: Any) -> Candidates:
    """Describe everyone by their records before `as_of`, by default the day after the data ends.

    Args:
        cdm: From `connect`. Keep it open if seeds will have dates of their own.
        as_of: A date.
        **settings: `look_back_days` (no limit) and `include_dead` (false).
    """
    chosen = CandidateSettings.of(as_of=as_of, **settings)
    population = Population.read(cdm)
    day = date_of(population.index_day(chosen.as_of))
    people = entries_of(population, None, day)
    # Even a death after as_of counts: the list is for contacting people now.
    dead = (people["death_day"] != UNBOUNDED) & (not chosen.include_dead)
    features = features_of(population, people, chosen.features())
    return Candidates(features, ~dead, day, people.attrition.drop("Dead", dead), population, chosen)
