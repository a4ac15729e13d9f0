"""Each public CDM, and what is peculiar to it. pandas reads the expected values."""

import duckdb
import pandas as pd
import pytest

import omopcohort as oc

CDMS = {
    "gibleed.duckdb": (2694, "5.3"),
    "mimic_demo": (100, "5.3"),
    "synpuf50": (50, "5.2"),
    "synpuf10": (10, "5.0"),
    "synthea27_csv": (28, "5.4"),
    "synthea27_parquet": (28, "5.4"),
    "allofus_nyc": (5, "5.3"),
    "ehrdata_toy/vanilla": (4, "5.3"),
    "ehrdata_toy/capital_letters": (1, "5.3"),
    "ehrdata_toy/empty_observation": (1, "5"),
    "ehrdata_toy/multiple_units": (1, "5"),
    "ehrdata_toy/multiple_visit_occurrences": (4, "5.3"),
}


@pytest.fixture
def folder(public_data):
    return public_data / "cdm"


def faults(source):
    return {(found.table, found.fault): found.count for found in oc.check(source).findings}


def days(source, domain):
    frame = oc.extract_features(source, index_date="2300-01-01", domains=domain).to_frame()
    frame = frame[frame["statistic"] == "days"]
    return frame.groupby(["person_id", "concept_id"])["value"].sum().to_dict()


def expected_days(rows, concept, date):
    rows = rows.rename(columns=str.lower)
    return rows[rows[concept] != 0].groupby(["person_id", concept])[date].nunique().to_dict()


@pytest.mark.parametrize("name", CDMS)
def test_it_passes_through_check_features_and_survival(folder, name):
    people, version = CDMS[name]
    with oc.connect(folder / name) as cdm:
        health, features = oc.check(cdm), oc.extract_features(cdm)
        survival = oc.extract_survival(cdm, "death", washout_days=0)
    assert (health.people, health.errors, len(features.rows)) == (people, (), people)
    assert health.cdm_version.startswith(version)
    assert (survival.attrition.steps[0].remaining, survival.attrition.remaining) == (
        people,
        len(survival),
    )


def test_gibleed(folder):
    """Upper case, periods of unknown people, repeated drug ids, numbers as text, no death table."""
    source = folder / "gibleed.duckdb"
    found = faults(source)
    assert (found["observation_period", "unknown_person"], found["death", "missing_table"]) == (
        2649,
        1,
    )
    users = [len(oc.build_cohort(source, oc.ConceptSet(c))) for c in (1118084, 1124300, 192671)]
    assert users == [1844, 850, 479]
    with duckdb.connect(source, read_only=True) as database:
        drugs = database.sql(
            "FROM drug_exposure JOIN person USING (person_id) "
            "WHERE drug_exposure_start_date >= birth_datetime"
        ).df()
        labs = database.sql("FROM measurement").df()
        own_rows = database.sql(
            "FROM concept_ancestor WHERE ancestor_concept_id = 1118088"
        ).fetchall()
    assert drugs["DRUG_EXPOSURE_ID"].duplicated().any()
    assert days(source, "drug") == expected_days(
        drugs, "drug_concept_id", "drug_exposure_start_date"
    )
    assert days(source, "measurement") == expected_days(
        labs, "measurement_concept_id", "measurement_date"
    )
    resolved = oc.ConceptSet(1118088).resolve(oc.connect(source)).inputs["concepts"]["concept_id"]
    assert (1118088 in [row[1] for row in own_rows], 1118088 in resolved) == (False, True)


def test_mimic(folder):
    """Ids beyond 2^53, half negative; no birth month; prefixed vocabulary; no measurements."""
    source = folder / "mimic_demo"
    people = pd.read_csv(source / "person.csv").sort_values("person_id")
    table = oc.extract_people(source, index_date="2030-07-01").to_frame()
    assert table["person_id"].tolist() == people["person_id"].tolist()
    assert table["age"].tolist() == pytest.approx(
        (2030 - people["year_of_birth"]).tolist(), abs=0.01
    )
    assert (
        2000011360 in oc.find_concepts(source, "caffeine citrate").to_frame()["concept_id"].tolist()
    )
    assert days(source, "measurement") == {}


@pytest.mark.parametrize("name", ["synpuf50", "synpuf10", "synthea27_csv", "allofus_nyc"])
def test_conditions_in_each_version(folder, name):
    (path,) = (p for p in (folder / name).iterdir() if p.name.lower() == "condition_occurrence.csv")
    expected = expected_days(pd.read_csv(path), "condition_concept_id", "condition_start_date")
    assert days(folder / name, "condition") == expected


def test_synpuf50_has_seven_people_with_no_period(folder):
    assert faults(folder / "synpuf50")["observation_period", "never_observed"] == 7
    assert (
        "never observed: 7" in oc.extract_survival(folder / "synpuf50", "death").attrition.losses()
    )


def test_synthea_has_no_hierarchy_but_its_concepts_still_match(folder):
    source = folder / "synthea27_parquet"
    rows = pd.read_parquet(source / "condition_occurrence.parquet")
    people = rows.groupby("condition_concept_id")["person_id"].nunique()
    assert ("concept_ancestor", "no_hierarchy") in faults(source)
    assert len(oc.build_cohort(source, oc.ConceptSet(people.idxmax()))) == people.max()


def test_all_of_us_is_followed_by_its_visits(folder):
    source = folder / "allofus_nyc"
    assert {("observation_period", "no_periods"), ("concept", "no_vocabulary")} <= set(
        faults(source)
    )
    visits = pd.read_csv(source / "visit_occurrence.csv").groupby("person_id")
    table = oc.extract_survival(source, "death", washout_days=0).to_frame()
    assert table["entry_date"].astype(str).tolist() == visits["visit_start_date"].min().tolist()
    with pytest.raises(oc.DataError, match="no concept table"):
        oc.find_concepts(source, "diabetes")


def test_toys_with_marks_capitals_empty_tables_and_mixed_units(folder):
    toys = folder / "ehrdata_toy"
    labs = pd.read_csv(toys / "capital_letters" / "MEASUREMENT.csv")
    expected = expected_days(labs, "measurement_concept_id", "measurement_date")
    assert days(toys / "capital_letters", "measurement") == expected
    assert days(toys / "empty_observation", "observation") == {}
    rows = pd.read_csv(toys / "multiple_units" / "observation.csv")
    assert rows["unit_concept_id"].nunique() > 1
    expected = expected_days(rows, "observation_concept_id", "observation_date")
    assert days(toys / "multiple_units", "observation") == expected
