"""The feature table: one row per cohort entry, one sparse column per feature."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field
from scipy import sparse

from omopcohort.cdm.connection import Cdm, Columns
from omopcohort.cdm.days import UNBOUNDED, to_dates
from omopcohort.extract import windows as windowing
from omopcohort.extract.cohorts import entries_of
from omopcohort.extract.concepts import concept_names
from omopcohort.extract.definitions import read_definition
from omopcohort.extract.population import SEXES, Anchors, Population
from omopcohort.files.dates import Date
from omopcohort.results import Attrition, Result
from omopcohort.settings import OneOrMany, Settings

Domain = Literal[
    "demographics",
    "observation_period",
    "condition",
    "drug",
    "procedure",
    "measurement",
    "visit",
    "observation",
    "device",
]
KEY = ["domain", "concept_id", "unit_concept_id", "window", "statistic"]
AT_INDEX = "index"
AGE_CONCEPT = 4265453
PERIOD_CONCEPT = 44814724
OWN_NAMES = {AGE_CONCEPT: "Age", PERIOD_CONCEPT: "Time observed"} | {
    concept: sex.capitalize() for concept, sex in SEXES.items()
}
# Engines interpolate a median differently, in its last bit or two of 53.
MEDIAN_DIGITS = 12


class FeatureSettings(Settings):
    index_date: Date | None = None
    windows: windowing.Windows = ((None, -1),)
    domains: Annotated[tuple[Domain, ...], OneOrMany, Field(min_length=1)] = (
        *("demographics", "observation_period"),
        *("condition", "drug", "procedure", "measurement"),
    )


@dataclass(frozen=True, repr=False, eq=False)
class Features(Result):
    """A stored zero in the matrix is a value, such as a median of 0. An absent one is not."""

    matrix: sparse.csr_matrix
    rows: pd.DataFrame
    """person_id, index_date."""
    columns: pd.DataFrame
    """domain, concept_id, unit_concept_id, window, statistic, name."""
    attrition: Attrition

    def to_frame(self) -> pd.DataFrame:
        """The long form: one row per value. Its text columns are categories."""
        row = np.repeat(np.arange(len(self.rows)), np.diff(self.matrix.indptr))
        keys = self.columns[KEY].astype(
            dict.fromkeys(["domain", "window", "statistic"], "category")
        )
        return pd.DataFrame(
            {name: column.array.take(row) for name, column in self.rows.items()}
            | {name: column.array.take(self.matrix.indices) for name, column in keys.items()}
            | {"value": self.matrix.data.copy()},
            copy=False,
        )

    def headline(self) -> str:
        rows, columns = self.matrix.shape
        return f"{rows:,} rows by {columns:,} features, with {self.matrix.nnz:,} values"

    def _preview(self) -> pd.DataFrame:
        return self.columns.groupby("domain", sort=False).size().reset_index(name="features")


def extract_features(
    cdm: Cdm,
    cohort: Any = None,
    index_date: Any = None,
    windows: Sequence[tuple[int | None, int | None]] = ((None, -1),),
    **settings: Any,
) -> Features:
    """Build a feature table.

    Args:
        cdm: From `connect`.
        cohort: A cohort, or anything that `build_cohort` takes. By default, everyone.
        index_date: For people with no date of their own. By default, the day after the data ends.
        windows: Inclusive ranges of days from the index date, with None for unbounded.
        **settings: `domains`, to choose which are read.
    """
    chosen = FeatureSettings.of(index_date=index_date, windows=windows, **settings)
    population = Population.read(cdm)
    anchors = entries_of(population, read_definition(cohort), chosen.index_date)
    return features_of(population, anchors, chosen)


def features_of(population: Population, anchors: Anchors, settings: FeatureSettings) -> Features:
    blocks = [
        block
        for domain in dict.fromkeys(settings.domains)
        for block in _blocks(domain, population, anchors, settings)
    ]
    columns = pd.concat([block.columns for block in blocks], ignore_index=True)[KEY]
    matrix = sparse.hstack([block.matrix for block in blocks], format="csr")
    matrix.sort_indices()
    for array in (matrix.data, matrix.indices, matrix.indptr):
        array.flags.writeable = False
    rows = {"person_id": anchors["person_id"], "index_date": to_dates(anchors["index_day"])}
    named = columns.assign(name=_names(population.cdm, columns))
    return Features(matrix, pd.DataFrame(rows), named, anchors.attrition)


@dataclass(frozen=True)
class _Block:
    """The columns of one domain and statistic."""

    matrix: sparse.csr_matrix
    columns: pd.DataFrame


def _blocks(
    domain: Domain, population: Population, anchors: Anchors, settings: FeatureSettings
) -> Iterator[_Block]:
    if domain == "demographics":
        yield _at_index(anchors, domain, "age", AGE_CONCEPT, anchors.age())
        sex = anchors["gender_concept_id"]
        yield _at_index(anchors, domain, "sex", np.where(np.isin(sex, list(SEXES)), sex, 0), 1)
        yield _at_index(anchors, domain, "race", anchors["race_concept_id"], 1)
        yield _at_index(anchors, domain, "ethnicity", anchors["ethnicity_concept_id"], 1)
    elif domain == "observation_period":
        start, end = population.latest_period(anchors["person_id"], anchors["index_day"])
        days = np.where(end == -UNBOUNDED, 0, np.minimum(anchors["index_day"], end + 1) - start)
        yield _at_index(anchors, domain, "days_before", PERIOD_CONCEPT, days)
    else:
        yield from _record_blocks(domain, population.cdm, anchors, settings)


def _at_index(anchors: Anchors, domain: str, statistic: str, concept: Any, value: Any) -> _Block:
    values = pd.DataFrame({"row_id": np.arange(len(anchors))}).assign(
        window_id=0, concept_id=concept, value=value
    )
    values = values[values["concept_id"] != 0]
    return _block(values, values["value"], len(anchors), [AT_INDEX], domain, statistic)


def _record_blocks(
    domain: Domain, cdm: Cdm, anchors: Anchors, settings: FeatureSettings
) -> Iterator[_Block]:
    first, last = zip(*map(windowing.limits, settings.windows), strict=True)
    windows: Columns = {"window_id": np.arange(len(first)), "first_day": first, "last_day": last}
    labels = [windowing.label(window) for window in settings.windows]
    values = cdm.query(
        "measurement_features" if domain == "measurement" else "record_features",
        {"anchors": anchors.sent(), "windows": windows},
        records=f"{domain}s",
    )
    yield _block(values, values["day_count"], len(anchors), labels, domain, "days")
    if domain == "measurement":
        values = values[values["median_value"].notna()]
        medians = _significant(values["median_value"].to_numpy(np.float64))
        yield _block(values, medians, len(anchors), labels, domain, "median")


def _block(
    keys: pd.DataFrame, values: Any, height: int, labels: list[str], domain: str, statistic: str
) -> _Block:
    """Spread values over one column for each concept, unit and window, in that order."""
    concept, concepts = pd.factorize(keys["concept_id"].to_numpy(np.int64), sort=True)
    unit, units = np.int64(0), np.zeros(1, np.int64)
    if "unit_concept_id" in keys:
        unit, units = pd.factorize(keys["unit_concept_id"].to_numpy(np.int64), sort=True)
    combined = (concept * len(units) + unit) * len(labels) + keys["window_id"].to_numpy(np.int64)
    column, used = pd.factorize(combined, sort=True)
    pair, window = np.divmod(used, len(labels))
    columns = pd.DataFrame(
        {
            "domain": domain,
            "concept_id": concepts[pair // max(len(units), 1)],
            "unit_concept_id": units[pair % max(len(units), 1)],
            "window": np.array(labels)[window],
            "statistic": statistic,
        }
    )
    cells = (np.asarray(values, np.float64), (keys["row_id"].to_numpy(np.int64), column))
    return _Block(sparse.csr_matrix(cells, shape=(height, len(used))), columns)


def _significant(values: NDArray[np.float64]) -> NDArray[np.float64]:
    magnitude = np.ceil(np.log10(np.abs(values), out=np.zeros_like(values), where=values != 0))
    scale = 10.0 ** np.clip(MEDIAN_DIGITS - magnitude, 0, 22)
    return np.asarray(np.round(values * scale) / scale)


def _names(cdm: Cdm, columns: pd.DataFrame) -> list[str]:
    concepts, units = columns["concept_id"].tolist(), columns["unit_concept_id"].tolist()
    names = concept_names(cdm, [*concepts, *units]) | OWN_NAMES
    return [
        names.get(concept, f"Concept {concept}")
        + (f" ({names.get(unit, f'unit {unit}')})" if unit else "")
        for concept, unit in zip(concepts, units, strict=True)
    ]
