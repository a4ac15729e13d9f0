import json

import duckdb
import pandas as pd
import pytest

import omopcohort as oc
from omopcohort.cdm.writers import new_cdm
from tests.support.postgres import PASSWORD
from tests.support.tiny import adults, day, write_cdm

SHARDS = 4


@pytest.fixture(scope="module")
def in_postgresql(public_data, postgres):
    tables = {
        p.stem: duckdb.read_parquet(str(p))
        for p in (public_data / "atlas" / "cdm").glob("*.parquet")
    }
    types = {
        name: {
            c: str(t).replace("DOUBLE", "FLOAT")
            for c, t in zip(rows.columns, rows.types, strict=True)
        }
        for name, rows in tables.items()
    }
    with new_cdm(postgres.url("owner"), types, "atlas", "") as write:
        for name, rows in tables.items():
            write(name, rows.to_arrow_table())
    postgres.grant("atlas")
    postgres.execute(
        f"CREATE ROLE scribbler LOGIN PASSWORD '{PASSWORD}' IN ROLE reader;"
        "GRANT TEMP ON DATABASE postgres TO scribbler"
    )
    return postgres


@pytest.mark.parametrize("shard", range(SHARDS))
def test_library_definitions_give_the_reference_rows(public_data, in_postgresql, shard):
    """On DuckDB, and on PostgreSQL without and with the right to make temporary tables."""
    folder = public_data / "atlas"
    sources = [oc.connect(folder / "cdm")]
    sources += [oc.connect(in_postgresql.url(role), "atlas") for role in ("reader", "scribbler")]
    expected = pd.read_csv(folder / "expected_cohorts.csv", dtype=str)
    paths = sorted((folder / "cohorts").glob("*.json"))
    assert len(paths) == 99
    for path in paths[shard::SHARDS]:
        rows = expected[expected["cohort_definition_id"] == path.stem].to_numpy().tolist()
        for cdm in sources:
            found = oc.build_cohort(cdm, path).to_cohort_table(int(path.stem)).astype(str)
            assert sorted(found.to_numpy().tolist()) == sorted(rows), (path.name, cdm)
    for cdm in sources:
        cdm.close()


def definition(domain="DrugExposure", **criterion):
    item = {"concept": {"CONCEPT_ID": 10}, "includeDescendants": True}
    return {
        "ConceptSets": [{"id": 3, "name": "Drug", "expression": {"items": [item]}}],
        "PrimaryCriteria": {
            "CriteriaList": [{domain: {"CodesetId": 3, **criterion}}],
            "ObservationWindow": {"PriorDays": 0, "PostDays": 0},
            "PrimaryCriteriaLimit": {"Type": "First"},
        },
    }


TABLES = {
    "person": adults(1, 2, 3),
    "observation_period": [(p, 0, 100) for p in (1, 2, 3)],
    "drug_exposure": [(1, 11, 5), (2, 10, 7), (3, 12, 9)],
    "concept_ancestor": [(10, 11)],
}


def test_an_export_in_any_wrapping_serves_in_any_role(tiny, tmp_path):
    cdm, path = tiny(**TABLES), tmp_path / "cohort.json"
    path.write_text(json.dumps({"name": "x", "expression": json.dumps(definition())}), "utf-8-sig")
    for source in (definition(), json.dumps(definition()), {"expression": definition()}, path):
        starts = oc.build_cohort(cdm, source).to_frame()["cohort_start_date"]
        assert starts.dt.date.tolist() == [day(5), day(7)]
    events = oc.extract_survival(cdm, str(path), washout_days=6, time_scale="index")
    assert (events.prevalent, events.to_frame()["exit"].tolist()) == ((1,), [1, 94])
    people = oc.extract_people(cdm, {"user": path}, surrogate=path, index_date=day(6)).to_frame()
    assert people[["user", "surrogate"]].to_numpy().tolist() == [[1, 1], [0, 1], [0, 0]]


def test_a_censor_window_trims_entries(tiny):
    window = {"CensorWindow": {"StartDate": str(day(6)), "EndDate": str(day(50))}}
    frame = oc.build_cohort(tiny(**TABLES), definition() | window).to_cohort_table()
    assert frame.to_numpy().tolist() == [[1, 1, day(6), day(50)], [1, 2, day(7), day(50)]]


def test_abnormal_measurements(tiny):
    labs = [(p, 10, 5, None, value, 0, None, 4, 6) for p, value in [(1, 5), (2, 7)]]
    cohort = oc.build_cohort(
        tiny(**TABLES, measurement=labs), definition("Measurement", Abnormal=True)
    )
    assert cohort.to_frame()["person_id"].tolist() == [2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "CodesetId",
            "CodesetID",
            r"DrugExposure\.CodesetID: unknown key\. Did you mean 'CodesetId'",
        ),
        ('"CodesetId": 3', '"CodesetId": 4', "no concept set with id 4"),
        ("includeDescendants", "includeDescendents", "Did you mean 'includeDescendants'"),
        ("CONCEPT_ID", "concept_id", "has no CONCEPT_ID"),
        ('"First"', '"Frist"', "Did you mean 'first'"),
        ("DrugExposure", "DrugExposur", "DrugExposur"),
        ("PrimaryCriteria", "Primary", "not an ATLAS cohort or concept set"),
        ('"PriorDays": 0', '"PriorDays": 0, "PriorDays": 9', "'PriorDays' is given twice"),
        ('"ObservationWindow": {"PriorDays": 0, "PostDays": 0},', "", "needs ObservationWindow"),
        ('"CodesetId": 3', '"Age": {"Op": "bt", "Value": 3}', r"Age: needs Extent"),
        ('"CodesetId": 3', '"EffectiveDrugDose": {"Op": "gt", "Value": 3}', "ignores this"),
        (
            '"CodesetId": 3',
            '"OccurrenceStartDate": {"Op": "gt", "Value": "2015-31-01"}',
            "not a date",
        ),
    ],
)
def test_mistakes_are_refused_by_name(tiny, old, new, message):
    with pytest.raises(oc.UsageError, match=message):
        oc.build_cohort(tiny(**TABLES), json.dumps(definition()).replace(old, new))


@pytest.mark.parametrize(
    ("domain", "lacking"),
    [
        ("DrugEra", "drug_era"),
        ("DrugExposure", "concept_ancestor"),
        ("Death", "observation_period"),
    ],
)
def test_an_empty_table_that_is_needed_is_an_error(tiny, domain, lacking):
    with pytest.raises(oc.DataError, match=f"needs {lacking}"):
        oc.build_cohort(tiny(**TABLES | {lacking: []}), definition(domain))


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"])
def test_text_in_a_definition_stays_text(engine, request, tmp_path):
    text = """it's; -- "@cdm #t {a}?{b} cdm.person literal.t0 DATEADD(day,1,x) 5%"""
    tables = TABLES | {"observation": [(1, 10, 5, None, f"<{text}>"), (2, 10, 5, None, "it's")]}
    if engine == "duckdb":
        cdm = oc.connect(write_cdm(tmp_path / "cdm", tables))
    else:
        server = request.getfixturevalue("postgres")
        cdm = oc.connect(write_cdm(server.url("owner"), tables, "texts"), "texts")
    cohort = definition("Observation", ValueAsString={"Text": text, "Op": "contains"})
    cohort["Title"] = cohort["ConceptSets"][0]["name"] = text
    cohort["InclusionRules"] = [{"name": text, "expression": {"Type": "ALL"}}]
    assert oc.build_cohort(cdm, cohort).to_frame()["person_id"].tolist() == [1]
