from datetime import date

import pytest

import omopcohort as oc
from omopcohort.cdm.days import date_of
from omopcohort.extract.population import Population
from tests.support.tiny import FEMALE, MALE, adults, day


@pytest.mark.parametrize(
    ("stated", "first_seen", "born"),
    [
        ((2000, 3, 9), date(2005, 1, 1), date(2000, 3, 9)),
        ((2000, None, 9), date(2005, 1, 1), date(2000, 7, 1)),
        ((2000, 3, None), date(2005, 1, 1), date(2000, 3, 15)),
        ((2001, 2, 29), date(2005, 1, 1), date(2001, 2, 15)),
        ((2000, None, None), date(2000, 2, 2), date(2000, 2, 2)),
        ((2000, 3, None), date(2000, 3, 2), date(2000, 3, 2)),
        ((2000, 3, None), date(2000, 2, 2), date(2000, 3, 15)),
        ((2000, 3, 9), date(2000, 3, 2), date(2000, 3, 9)),
    ],
)
def test_birth_date(tiny, stated, first_seen, born):
    cdm = tiny(person=[(1, MALE, *stated)], observation_period=[(1, first_seen, 0)])
    assert date_of(int(Population.read(cdm).people["birth_day"][0])) == born


def test_conflicting_rows_are_an_error_that_names_nobody(tiny):
    cdm = tiny(person=[(123456, MALE, 1970), (123456, FEMALE, 1970)])
    with pytest.raises(oc.DataError, match="disagree for 1 person_id") as raised:
        oc.extract_features(cdm)
    assert "123456" not in str(raised.value)


def test_each_exclusion_is_counted(tiny):
    cdm = tiny(
        person=[*adults(1, 1), (2, MALE, None), (3, MALE, 2011), (4, MALE, 2010, 12, 1)],
        observation_period=[(3, 0, 10)],
    )
    attrition = oc.extract_features(cdm, index_date=day(5)).attrition.to_frame()
    assert attrition.to_numpy().tolist() == [
        ["People in the CDM", 0, 4],
        ["No year of birth", 1, 3],
        ["Born after their last observed day", 1, 2],
        ["Born after the index date", 1, 1],
    ]


@pytest.mark.parametrize(
    ("tables", "index"),
    [
        ({"observation_period": [(1, 0, 50)]}, day(51)),
        ({"visit_occurrence": [(1, 9202, 0, 7)]}, day(8)),
        ({"condition_occurrence": [(1, 5, 3)]}, day(4)),
        ({"observation_period": [(1, date(2150, 1, 1), date(2150, 1, 9))]}, date(2150, 1, 10)),
    ],
)
def test_the_default_index_date_is_the_day_after_the_data(tiny, tables, index):
    rows = oc.extract_features(tiny(person=adults(1), **tables)).rows
    assert rows["index_date"][0].date() == index


def test_an_open_period_ends_with_the_data(tiny):
    cdm = tiny(
        person=adults(1, 2),
        observation_period=[(1, 0, date(2999, 12, 31)), (2, 0, 40)],
        drug_exposure=[(2, 5, 70), (2, 5, date(2900, 1, 1))],
    )
    assert oc.extract_features(cdm).rows["index_date"][0].date() == day(71)
    table = oc.extract_survival(cdm, [5], washout_days=0, time_scale="index")
    assert table.to_frame()["last"].tolist() == [70, 40]
