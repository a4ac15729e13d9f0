import duckdb
import pandas as pd
import pytest

import omopcohort as oc
from tests.support.tiny import FEMALE, MALE, adults, day, write_cdm


@pytest.fixture
def cdm(tiny):
    return tiny(
        person=adults(1, 2, 3),
        observation_period=[(1, 0, 100), (1, 101, 200), (2, 5, 50)],
        drug_exposure=[(1, 11, 30), (1, 10, 40), (1, 10, -20_000), (2, 10, 60), (9, 10, 1)],
        concept_ancestor=[(10, 11)],
    )


def entries(cohort):
    return [(p, start.date(), end.date()) for p, start, end in cohort.to_frame().to_numpy()]


def test_first_occurrence_lasts_until_observation_ends(cdm):
    cohort = oc.build_cohort(cdm, oc.ConceptSet([10]))
    assert entries(cohort) == [(1, day(30), day(200)), (2, day(60), day(60))]
    assert cohort.attrition.losses() == "people in the CDM: 3; no record of it: 1"


def test_descendants_can_be_left_out(cdm):
    assert entries(oc.build_cohort(cdm, oc.ConceptSet(10, descendants=False)))[0][1] == day(40)


def test_bare_ids(cdm):
    cohort = oc.build_cohort(cdm, [2, 2, 3, 9])
    assert entries(cohort) == [(2, day(5), day(50))]
    assert cohort.attrition.losses() == (
        "rows listed: 4; repeated: 1; not in the person table: 1; never observed: 1"
    )
    table = oc.extract_survival(cdm, "death", cohort, washout_days=10)
    assert table.to_frame()["entry_date"].dt.date.tolist() == [day(15)]


def test_a_standard_cohort_table_in_a_file(cdm, tmp_path):
    path = tmp_path / "cohort.csv"
    path.write_text(
        "cohort_definition_id,subject_id,cohort_start_date,cohort_end_date\n"
        "7,1,2010-01-03,2010-01-05\n7,1,2010-01-02,\n"
    )
    assert entries(oc.build_cohort(cdm, path)) == [(1, day(1), day(200)), (1, day(2), day(4))]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"enrolled": ["25.3.2010"] * 2}, "Name it index_date"),
        ({"index_date": [day(1)] * 2, "end": [day(2)] * 2}, "Name it cohort_end_date"),
        ({"index_date": [day(1), None]}, "row 2: index_date is empty"),
        ({"index_date": [day(1)] * 2, "cohort_end_date": [day(1), day(0)]}, "row 2: .* before"),
        ({"cohort_definition_id": [1, 2]}, "several cohorts"),
    ],
)
def test_unclear_lists_are_refused(cdm, columns, message):
    with pytest.raises(oc.DataError, match=message):
        oc.build_cohort(cdm, pd.DataFrame({"person_id": [1, 2], **columns}))


def test_covariates_stop_at_the_index_date_but_a_surrogate_does_not(cdm):
    users = oc.build_cohort(cdm, oc.ConceptSet(10))
    people = oc.extract_people(cdm, {"user": users}, surrogate=10, min_dates=2, index_date=day(30))
    assert people.to_frame()[["user", "surrogate"]].to_numpy().tolist() == [[1, 1], [0, 0], [0, 0]]


def test_limits_and_filters_each_have_a_line_of_attrition(tiny):
    """Everyone enters on 11 April 2010."""
    births = {1: (1992, 4, 12), 2: (1992, 4, 11), 3: (1944, 4, 12), 4: (1944, 4, 11)}
    cdm = tiny(
        person=[
            *((p, FEMALE, *born) for p, born in births.items()),
            (5, MALE, 1970),
            *adults(6, 7, 8),
        ],
        observation_period=[(p, 71 if p == 6 else 70, 200) for p in range(1, 9)],
        drug_exposure=[(p, 10, 100) for p in range(1, 9)],
        condition_occurrence=[
            *((p, 20, 100 + (p == 7)) for p in range(1, 9)),
            (8, 30, 0),
            (2, 30, 101),
        ],
    )
    cohort = oc.build_cohort(
        *(cdm, oc.ConceptSet(10)),
        prior_observation_days=30,
        min_age=18,
        max_age=65,
        sex="female",
        having={"gout": 20},
        lacking={"asthma": 30},
    )
    assert cohort.to_frame()["person_id"].tolist() == [2, 3]
    assert [step.excluded for step in cohort.attrition.steps[-6:]] == [1] * 6


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_a_saved_cohort_reads_back(cdm, tmp_path, ending):
    cohort, path = oc.build_cohort(cdm, oc.ConceptSet(10)), tmp_path / f"saved.{ending}"
    cohort.save(path, cohort_id=7)
    assert entries(oc.build_cohort(cdm, path, cohort_id=7)) == entries(cohort)
    with pytest.raises(oc.DataError, match="no rows with cohort_definition_id 8"):
        oc.build_cohort(cdm, path, cohort_id=8)


@pytest.mark.parametrize("engine", ["folder", "duckdb", "postgresql"])
def test_a_cohort_table_in_another_schema(engine, request, tmp_path):
    odd = """r"s'; @cdm #t {x} 5%"""
    quoted = '"' + odd.replace('"', '""') + '"'
    rows = (
        "SELECT 7 AS cohort_definition_id, 1 AS subject_id, DATE '2010-01-03' AS cohort_start_date"
    )
    create = f"CREATE SCHEMA {quoted}; CREATE TABLE {quoted}.{quoted} AS {rows}"
    tables = {"person": adults(1), "observation_period": [(1, 0, 9)]}
    if engine == "postgresql":
        server = request.getfixturevalue("postgres")
        cdm = oc.connect(write_cdm(server.url("owner"), tables, "stored"), "stored")
        server.execute(create)
    elif engine == "duckdb":
        with duckdb.connect(write_cdm(tmp_path / "cdm.duckdb", tables)) as database:
            database.execute(create)
        cdm = oc.connect(tmp_path / "cdm.duckdb")
    else:
        cdm = oc.connect(write_cdm(tmp_path / "cdm", tables))
        (tmp_path / "cdm" / odd).mkdir()
        duckdb.sql(rows).df().to_csv(tmp_path / "cdm" / odd / f"{odd}.csv", index=False)
    assert entries(oc.build_cohort(cdm, oc.CohortTable(7, odd, odd))) == [(1, day(2), day(9))]
    for stored, message in [
        (oc.CohortTable(8, odd, odd), "no rows"),
        (oc.CohortTable(7), "no table"),
    ]:
        with pytest.raises(oc.DataError, match=message):
            oc.build_cohort(cdm, stored)


def test_bare_ids_cannot_be_filtered_by_their_future(cdm):
    with pytest.raises(oc.UsageError, match="Give them an index_date"):
        oc.build_cohort(cdm, [1, 2], lacking={"drug": 10})
    cohort = oc.build_cohort(cdm, [1, 2], lacking={"drug": 10}, index_date=day(30))
    assert entries(cohort) == [(2, day(30), day(50))]
