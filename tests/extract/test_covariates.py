import numpy as np
import pandas as pd
import pytest

import omopcohort as oc
from tests.support.tiny import adults, day

OUTCOME, DRUG, LAB = 5, 8, 7


@pytest.fixture
def cdm(tiny):
    return tiny(
        person=adults(1, 2, 3),
        observation_period=[(p, 0, 100) for p in (1, 2, 3)],
        condition_occurrence=[(2, OUTCOME, 60), (3, OUTCOME, 40)],
        drug_exposure=[(1, DRUG, 2), (1, DRUG, 10), (1, DRUG, 10), (2, DRUG, 30), (3, DRUG, 40)],
        measurement=[
            *[(1, LAB, 1, None, 9, 1), (1, LAB, 9, None, 4, 1), (1, LAB, 9, None, 6, 1)],
            *[(1, LAB, 10, 4172704, 50, 1), (1, LAB, 11, None, 70, 1), (2, LAB, 1, None, 80, 2)],
        ],
    )


def table(cdm, covariate):
    settings = {"washout_days": 10, "time_scale": "index"}
    return oc.extract_survival(cdm, OUTCOME, covariates={"x": covariate}, **settings)


def cohort(*entries):
    rows = [(person, day(start), day(end)) for person, start, end in entries]
    return pd.DataFrame(rows, columns=["person_id", "cohort_start_date", "cohort_end_date"])


@pytest.mark.parametrize(
    ("covariate", "expected"),
    [
        (DRUG, [1, 0, 0]),
        (oc.Covariate(DRUG, "count"), [2, 0, 0]),
        (oc.Covariate(DRUG, "count", look_back_days=7), [1, 0, 0]),
        (oc.Covariate(LAB, "last_value", unit_concept_id=1), [5, np.nan, np.nan]),
        (oc.Covariate(LAB, "last_value", look_back_days=5), [5, np.nan, np.nan]),
        (cohort((1, 0, 9), (2, 0, 10), (3, 11, 20)), [1, 1, 0]),
        (oc.Covariate(cohort((1, 0, 9), (2, 0, 10), (3, 11, 20)), "member"), [0, 1, 0]),
    ],
)
def test_each_kind_is_measured_up_to_entry(cdm, covariate, expected):
    assert table(cdm, covariate).to_frame()["x"].tolist() == pytest.approx(expected, nan_ok=True)


def test_units_are_never_pooled(cdm):
    with pytest.raises(oc.DataError, match=r"never pooled: 1 .*, 2 .*unit_concept_id"):
        table(cdm, oc.Covariate(LAB, "last_value"))


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        (DRUG, [[1, 0, 90, 0, 1], [2, 0, 20, 0, 0], [2, 20, 50, 1, 1], [3, 0, 30, 1, 0]]),
        (
            cohort((2, 0, 15), (2, 40, 99), (1, 0, 10)),
            [
                [1, 0, 90, 0, 0],
                [2, 0, 5, 0, 1],
                [2, 5, 30, 0, 0],
                [2, 30, 50, 1, 1],
                [3, 0, 30, 1, 0],
            ],
        ),
    ],
)
def test_time_varying_rows(cdm, records, expected):
    split = table(cdm, oc.Covariate(records, "time_varying"))
    assert (
        split.to_frame()[["person_id", "entry", "exit", "event", "x"]].to_numpy().tolist()
        == expected
    )
    assert split.headline().startswith("3 people, 2 events")
    statuses = oc.compare_models(split, "x").to_frame()["status"].tolist()
    assert statuses[1:] == ["needs one row per person"] * 3
    with pytest.raises(oc.UsageError, match="only a Cox model"):
        oc.fit_logistic(split, ["x"])


def test_a_drug_begun_during_follow_up_makes_no_immortal_time(tiny):
    """It does nothing, but only those who live long enough are ever given it."""
    deaths, starts = (1 + np.random.default_rng(1).exponential(300, (2, 6000))).astype(int).tolist()
    cdm = tiny(
        person=adults(*range(6000)),
        observation_period=[(p, 0, 900) for p in range(6000)],
        death=[*enumerate(deaths)],
        drug_exposure=[(p, DRUG, start) for p, start in enumerate(starts) if start < deaths[p]],
    )
    drug = {"x": oc.Covariate(DRUG, "time_varying")}
    fit = oc.fit_cox(oc.extract_survival(cdm, "death", washout_days=0, covariates=drug), ["x"])
    assert abs(fit.to_frame()["coef"][0]) < 3 * fit.to_frame()["se"][0] < 0.1


def test_a_users_own_column_is_joined_by_id_and_its_gaps_are_counted(cdm, tmp_path):
    (tmp_path / "own.csv").write_text("Biobank\n\nPerson ID;BMI\n3;22,5\n9;30\n1;NA\n3;22,5\n")
    joined = table(cdm, oc.Column(tmp_path / "own.csv", "bmi"))
    assert joined.to_frame()["x"].tolist() == pytest.approx([np.nan, np.nan, 22.5], nan_ok=True)
    assert [vars(gap) for gap in joined.coverage] == [
        {"covariate": "x", "missing": 2, "unmatched": 1}
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,a\n2,b\n1,c\n", "rows 2, 4: one person has different values"),
        ("3.58991E+18,a\n", "row 2: person_id may have been rounded"),
        ("8,a\n9,b\n", "none of its 2 ids"),
    ],
)
def test_a_users_table_that_cannot_be_joined(cdm, tmp_path, rows, message):
    (tmp_path / "own.csv").write_text(f"person_id,x\n{rows}")
    with pytest.raises(oc.DataError, match=message):
        table(cdm, oc.Column(tmp_path / "own.csv"))


def test_a_last_value_of_a_lab_known_only_by_its_source_concept(tiny):
    lab = (1, 0, 1, None, 7.5, 1, None, None, None, 900)
    cdm = tiny(person=adults(1), measurement=[lab], concept=[(900, "A1c", "Local", "A1C")])
    a1c = oc.Covariate(oc.ConceptSet(codes={"Local": "A1C"}), "last_value")
    assert oc.extract_people(cdm, {"a1c": a1c}).to_frame()["a1c"].tolist() == [7.5]
