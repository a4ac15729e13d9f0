import json

import numpy as np
import pandas as pd
import pytest

import omopcohort as oc
from tests.support.tiny import FEMALE, MALE, adults, day


def scores(ranking):
    return ranking.to_frame().set_index("person_id")["score"].to_dict()


def cosine(a, b):
    return np.dot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)


def test_a_case_worked_by_hand(tiny):
    """The columns are age, female, condition 5 (0 to 4 days), lab measured, lab median (10 to 30).
    Condition 6, which only one seed has, is left out."""
    cdm = tiny(
        person=[(1, FEMALE, 1970), (2, FEMALE, 1970), (3, MALE, 1970), (4, FEMALE, 1990)],
        condition_occurrence=[
            *[(1, 5, 0), (1, 5, 1), (2, 5, 0), (1, 6, 0), (3, 6, 0)],
            *[(3, 5, when) for when in range(4)],
        ],
        measurement=[
            (1, 7, 0, None, 20),
            (1, 7, 1, None, 20),
            (2, 7, 0, None, 30),
            (4, 7, 0, None, 10),
        ],
    )
    target = [1, 1, (2 / 4 + 1 / 4) / 2, 1, (1 / 2 + 1) / 2]
    ranking = oc.rank_similar(cdm, [1, 2], method="chakrabarti")
    assert scores(ranking) == pytest.approx(
        {4: cosine([0, 1, 0, 1, 0], target), 3: cosine([1, 0, 1, 0, 0], target)}
    )
    assert ranking.to_frame()[["person_id", "rank"]].to_numpy().tolist() == [[4, 1], [3, 2]]


@pytest.mark.parametrize(("shared", "kept"), [(28, 30), (27, 30)])
def test_rarer_features_are_used_only_if_under_thirty_are_common(tiny, shared, kept):
    records = [(p, concept, 0) for p in range(1, 7) for concept in range(1, shared + 1)]
    cdm = tiny(person=adults(*range(1, 8)), drug_exposure=[*records, (1, 99, 0), (2, 99, 0)])
    profile = oc.rank_similar(cdm, range(1, 7)).profile
    assert (len(profile), 99 in profile["concept_id"].tolist()) == (kept, shared == 27)


@pytest.fixture
def cdm(tiny):
    """Seed 1 had condition 5, enrolled on day 10, and then took the trial's drug, 8."""
    return tiny(
        person=[*adults(1, 2, 3, 4, 5, -6), (7, MALE, None)],
        condition_occurrence=[(1, 5, 9), (3, 5, 50), (4, 5, 50), (-6, 5, 50)],
        drug_exposure=[(1, 8, 10), (2, 8, 50)],
        death=[(4, 70)],
    )


def test_seeds_are_described_before_their_own_index_date(cdm):
    seeds = pd.DataFrame({"person_id": [1, 1], "index_date": [day(30), day(10)]})
    ranking = oc.rank_similar(cdm, seeds)
    assert 8 not in ranking.profile["concept_id"].tolist()
    assert list(scores(ranking)) == [-6, 3, 2, 5]
    assert 8 in oc.rank_similar(cdm, [1]).profile["concept_id"].tolist()


def test_candidates_are_described_before_as_of(cdm):
    assert len(set(scores(oc.rank_similar(cdm, [1], as_of=day(50))).values())) == 1
    recent = oc.rank_similar(cdm, [2], as_of=day(51), look_back_days=40)
    assert scores(recent)[1] == scores(recent)[5]


def test_the_dead_may_be_seeds_but_are_listed_only_on_request(cdm):
    candidates = oc.load_candidates(cdm, day(60))
    assert list(scores(oc.rank_similar(candidates, [4])))[:3] == [-6, 1, 3]
    assert 4 not in scores(oc.rank_similar(candidates, [3]))
    assert 4 in scores(oc.rank_similar(cdm, [3], include_dead=True))


@pytest.mark.parametrize(
    ("seeds", "message"),
    [
        ([1, 987654, 3], "row 2: 1 seed not in the CDM's person table"),
        ([7], "row 1: 1 seed with no usable year of birth"),
        ([1, 5], "row 2: 1 seed with no condition, drug"),
        ([], "lists nobody"),
    ],
)
def test_unusable_seeds_are_named_by_row(cdm, seeds, message):
    with pytest.raises(oc.DataError, match=message) as raised:
        oc.rank_similar(cdm, seeds)
    assert "987654" not in str(raised.value)


def test_eligible_people_rise_to_the_top_on_nhanes(public_data):
    tasks = json.loads((public_data / "recruitment" / "tasks.json").read_text())
    candidates = oc.load_candidates(
        oc.connect(public_data / "recruitment" / "nhanes"), "2020-01-01"
    )
    lifts = []
    for eligible in (task["eligible"] for task in tasks if task["cdm"] == "nhanes"):
        top = oc.rank_similar(candidates, eligible[:10]).to_frame()["person_id"][:100]
        lifts.append(top.isin(eligible).mean() / (len(eligible) / 29_400))
    assert np.mean(lifts) > 10
