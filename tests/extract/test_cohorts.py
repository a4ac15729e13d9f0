import pandas as pd
import pytest

import omopcohort as oc
from tests.support.tiny import adults, day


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
