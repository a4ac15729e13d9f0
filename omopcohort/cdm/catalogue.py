"""The tables and columns that are read. CDM 5.0 to 5.5 agree on all of them."""

from collections.abc import Collection
from dataclasses import dataclass, field

from omopcohort.errors import DataError
from omopcohort.files.columns import Kind


@dataclass(frozen=True)
class TableSpec:
    required: dict[str, Kind]
    optional: dict[str, Kind] = field(default_factory=dict)
    is_vocabulary: bool = False

    @property
    def columns(self) -> dict[str, Kind]:
        return self.required | self.optional


def _records(concept: str, date: str, **optional: Kind) -> TableSpec:
    return TableSpec({"person_id": "id", concept: "id", date: "date"}, optional)


TABLES = {
    "person": TableSpec(
        {"person_id": "id", "gender_concept_id": "id", "year_of_birth": "id"},
        {
            "month_of_birth": "id",
            "day_of_birth": "id",
            "race_concept_id": "id",
            "ethnicity_concept_id": "id",
        },
    ),
    "observation_period": TableSpec(
        {
            "person_id": "id",
            "observation_period_start_date": "date",
            "observation_period_end_date": "date",
        }
    ),
    "death": TableSpec({"person_id": "id", "death_date": "date"}),
    "visit_occurrence": _records("visit_concept_id", "visit_start_date", visit_end_date="date"),
    "condition_occurrence": _records("condition_concept_id", "condition_start_date"),
    "drug_exposure": _records("drug_concept_id", "drug_exposure_start_date"),
    "procedure_occurrence": _records("procedure_concept_id", "procedure_date"),
    "measurement": _records(
        "measurement_concept_id",
        "measurement_date",
        operator_concept_id="id",
        value_as_number="number",
        unit_concept_id="id",
    ),
    "observation": _records("observation_concept_id", "observation_date"),
    "device_exposure": _records("device_concept_id", "device_exposure_start_date"),
    "concept": TableSpec({"concept_id": "id", "concept_name": "text"}, is_vocabulary=True),
    "concept_ancestor": TableSpec(
        {"ancestor_concept_id": "id", "descendant_concept_id": "id"}, is_vocabulary=True
    ),
}

SQL_TYPES: dict[Kind, str] = {
    "id": "BIGINT",
    "date": "DATE",
    "number": "DOUBLE PRECISION",
    "text": "VARCHAR",
}


def check_columns(table: str, found: Collection[str], where: str) -> None:
    """Refuse a table that lacks a required column. `found` is in lower case."""
    if missing := [name for name in TABLES[table].required if name not in found]:
        raise DataError(f"{where} lacks the required column {', '.join(missing)}.")
    if table == "person" and "death_datetime" in found:
        raise DataError(
            f"{where} has a death_datetime column, so this is CDM 6.0. Only 5.0 to 5.5 are read."
        )


def quote(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'
