"""The product and a plain reading of the rules agree on random, dirty, tiny CDMs."""

from random import Random

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import omopcohort as oc
from omopcohort.extract.windows import label
from tests.support import reference
from tests.support.tiny import FEMALE, MALE, day, write_cdm

IDS = [*range(1, 39), -3, 2**62 + 1]
UNKNOWN = 99
# Few enough days that records, entries and ends often coincide, and gaps of 30 and 31 days occur.
DAYS = [-400, -20, 0, 1, 9, 10, 11, 41, 42, 43, 100, 101, 160, 161, 190, 400]
CONCEPTS = [0, 1, 1, 2, 3]


def rows(random, most, *columns):
    """Up to `most` rows for each person, with a random choice from each column."""
    people = [p for p in (*IDS, UNKNOWN) for _ in range(random.randint(0, most))]
    return [(person, *map(random.choice, columns)) for person in people]


def random_cdm(random):
    sexes, years = [MALE, FEMALE, 0, 8551, None], [*[1950] * 8, 2009, 2010, 2010, 2011, None]
    births = sexes, years, [None, 1, 2, 13], [None, 1, 10, 30]
    people = [(person, *map(random.choice, births)) for person in IDS]
    periods = rows(random, 3, DAYS, DAYS) + rows(random, 1, [-400, -20, 0], [10, 100, 400])
    labs = [None, None, 0, 4172703, 4172704], [None, 0.0, -1.5, 0.1, 5.2, 7.3], [None, 0, 8840]
    return {
        "person": [*people, people[0]],
        "observation_period": periods if random.random() < 0.9 else [],
        "visit_occurrence": rows(random, 4, [9], DAYS, [None, *DAYS]),
        "death": rows(random, 2, [-30_000, *DAYS, *DAYS[-6:] * 3])[::2],
        "condition_occurrence": rows(random, 4, CONCEPTS, DAYS),
        "drug_exposure": rows(random, 1, CONCEPTS, DAYS),
        "procedure_occurrence": rows(random, 1, CONCEPTS, DAYS),
        "measurement": rows(random, 5, [0, 2, 3, 3, 3], DAYS, *labs),
        "concept": [(1, "One"), (3, "Three")],
        "concept_ancestor": random.choice([[], [(1, 2)], [(1, 1), (1, 2), (1, 2)]]),
    }


randoms = st.integers(0, 2**32).map(Random)
cdms = randoms.map(random_cdm)
cohorts = randoms.map(lambda random: rows(random, 3, DAYS))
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


@settings(max_examples=20)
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


@settings(max_examples=70)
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
