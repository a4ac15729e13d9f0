"""The product and a plain reading of the rules agree on random, dirty, tiny CDMs."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import omopcohort as oc
from omopcohort.extract.windows import label
from tests.support import reference
from tests.support.tiny import FEMALE, MALE, day, write_cdm

IDS = [1, 2, -3, 2**62 + 1]
# Few enough days that records, entries and ends often coincide, and gaps of 30 and 31 days occur.
days = st.sampled_from([-400, -20, 0, 1, 9, 10, 11, 41, 42, 43, 100, 101, 160, 161, 190, 400])
ids = st.sampled_from([*IDS, *IDS, 99])
concepts = st.sampled_from([0, 1, 1, 2, 3])
records = st.lists(st.tuples(ids, concepts, days), max_size=10)
births = st.tuples(
    st.sampled_from([MALE, FEMALE, 0, 8551, None]),
    st.sampled_from([1950, 1950, 1950, 1950, 2009, 2010, 2010, 2011, None]),
    st.sampled_from([None, 1, 2, 13]),
    st.sampled_from([None, 1, 10, 30]),
)
labs = st.tuples(
    *(ids, concepts, days),
    st.sampled_from([None, None, 0, 4172703, 4172704]),
    st.sampled_from([None, 0.0, -1.5, 0.1, 5.2, 7.3]),
    st.sampled_from([None, 0, 8840]),
)
long_periods = st.tuples(ids, st.sampled_from([-400, -20, 0]), st.sampled_from([10, 100, 400]))
cdms = st.fixed_dictionaries(
    {
        "person": st.tuples(*(births.map(lambda row, p=p: (p, *row)) for p in IDS)).map(
            lambda rows: [*rows, rows[0]]
        ),
        "observation_period": st.lists(st.tuples(ids, days, days) | long_periods, min_size=6)
        | st.lists(long_periods, max_size=4),
        "visit_occurrence": st.lists(
            st.tuples(ids, st.just(9), days, st.none() | days), min_size=5
        ),
        "death": st.lists(st.tuples(ids, days), max_size=3),
        "condition_occurrence": st.lists(st.tuples(ids, concepts, days), min_size=4, max_size=14),
        "drug_exposure": records,
        "procedure_occurrence": records,
        "measurement": st.lists(labs, max_size=16),
        "concept": st.just([(1, "One"), (3, "Three")]),
        "concept_ancestor": st.sampled_from([[], [(1, 2)], [(1, 1), (1, 2), (1, 2)]]),
    }
)
cohorts = st.lists(st.tuples(ids, days), min_size=3, max_size=8)
WINDOWS = [(None, -1), (-10, 0), (0, 0), (1, 90), (None, None)]


@pytest.fixture(scope="module", params=["duckdb", "postgresql"])
def connect(request, tmp_path_factory, new_name):
    folder = tmp_path_factory.mktemp("random")

    def load(tables):
        name = new_name()
        if request.param == "duckdb":
            return oc.connect(write_cdm(folder / name, tables))
        write_cdm(server.url("owner"), tables, name)
        server.grant(name)
        return oc.connect(server.url(), name)

    server = request.param == "postgresql" and request.getfixturevalue("postgres")
    return load


def as_cohort(entries):
    return pd.DataFrame([(p, day(d)) for p, d in entries], columns=["person_id", "index_date"])


@settings(max_examples=40)
@given(cdms, cohorts, st.lists(st.sampled_from(WINDOWS), min_size=1, unique=True))
def test_features(connect, tables, entries, windows):
    with connect(tables) as cdm:
        features = oc.extract_features(cdm, as_cohort(entries), windows=windows)
    by_label = {label(window): window for window in windows}
    found = {}
    for row in features.to_frame().itertuples():
        key = row.person_id, reference.number(row.index_date.date()), row.domain
        if row.window in by_label:
            key += row.concept_id, row.unit_concept_id, by_label[row.window]
        found[*key, row.statistic] = row.concept_id if row.statistic == "sex" else row.value
    assert found == pytest.approx(reference.features(tables, entries, windows))
    assert features.attrition.remaining == len(features.rows)


@settings(max_examples=120)
@given(
    cdms,
    st.sampled_from([(1, 1), (1, 2), ("death", 1)]),
    st.none() | cohorts,
    st.sampled_from([0, 10, 20]),
    st.sampled_from([None, None, 90]),
    st.sampled_from([None, None, 160]),
    st.booleans(),
)
def test_survival(connect, tables, outcome, entries, washout, cap, study_end, by_visits):
    outcome, min_dates = outcome
    with connect(tables) as cdm:
        table = oc.extract_survival(
            *(cdm, outcome, entries and as_cohort(entries), min_dates, washout),
            covariates={"three": [3]},
            max_follow_up_days=cap,
            study_end=study_end and day(study_end),
            follow_up="visits" if by_visits else "periods",
        )
    columns = ["person_id", "entry", "exit", "last", "event", "competing_death", "three"]
    found = {row[0]: row[1:] for row in table.to_frame()[columns].itertuples(index=False)}
    assert found == reference.survival(
        tables, outcome, entries, washout, min_dates, cap, study_end, by_visits
    )
    assert table.attrition.remaining == len(table)
