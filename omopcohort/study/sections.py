"""The sections of a study file. Each adds names of other sections to a package's own settings."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from omopcohort.association.comparison import ComparisonSettings
from omopcohort.extract.concepts import ConceptSetSettings
from omopcohort.extract.covariates import PeopleSettings
from omopcohort.extract.features import FeatureSettings
from omopcohort.extract.survival import SurvivalSettings
from omopcohort.review.chart_review import CaseShare, Method, WaveSize
from omopcohort.settings import Names, Seed, Settings, Whole
from omopcohort.similarity.candidates import CandidateSettings
from omopcohort.similarity.ranking import RankingSettings


class Heading(Settings):
    format: Literal[1]
    name: Annotated[str, Field(min_length=1)]
    description: str = ""
    seed: Seed = 1


class CohortSection(Settings):
    first_occurrence: str | None = None
    file: str | None = None

    @model_validator(mode="after")
    def _one_definition(self) -> Self:
        if (self.first_occurrence is None) == (self.file is None):
            raise ValueError("needs either first_occurrence or file")
        return self


class FeatureSection(FeatureSettings):
    cohort: str | None = None


class SurvivalSection(SurvivalSettings):
    outcome: str
    cohort: str | None = None


class AssociationSection(ComparisonSettings):
    survival: str


class RankingSection(RankingSettings, CandidateSettings):
    seeds: str
    list_size: Annotated[Whole, Field(ge=1, le=100_000)] = 200


class ReviewSection(PeopleSettings):
    surrogate: str
    covariates: Names = ()
    cohort: str | None = None
    method: Method = "sat-cy"
    case_share: CaseShare = 0.5
    waves: Annotated[tuple[WaveSize, ...], Field(min_length=1)] = (300, 800)


SECTIONS: dict[str, type[Settings]] = {
    "concept_sets": ConceptSetSettings,
    "cohorts": CohortSection,
    "features": FeatureSection,
    "survival": SurvivalSection,
    "associations": AssociationSection,
    "rankings": RankingSection,
    "reviews": ReviewSection,
}
