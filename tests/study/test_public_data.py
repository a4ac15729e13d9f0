"""Whole studies on data that others made."""

import json
import re

import pandas as pd
import pytest

import omopcohort as oc
from omopcohort.study.starters import write_starter

RANKING = 'format = 1\nname = "Trial"\n[rankings.trial]\nseeds = "seeds.csv"\n'


def test_the_starter_study_on_gibleed_with_a_review(public_data, tmp_path):
    source, out = public_data / "cdm" / "gibleed.duckdb", tmp_path / "run"
    study = write_starter(tmp_path)
    uncomment = lambda block: re.sub(r"(?m)^# ", "", block[0])  # noqa: E731
    study.write_text(re.sub(r"(?s)# \[reviews.*?\n\n", uncomment, study.read_text()))
    findings = oc.run_study(study, source, out)

    table = findings.survival["bleeding"]
    assert (len(findings.cohorts["new_users"]), table.events) == (1844 + 850, 479)
    models = findings.associations["celecoxib_and_bleeding"].to_frame().set_index("model")
    assert models["status"].tolist() == ["ok", "not converged", "ok", "ok"]
    counts = pd.crosstab(table.to_frame()["celecoxib"], table.to_frame()["event"]).to_numpy()
    crude_odds_ratio = counts[1, 1] * counts[0, 0] / counts[1, 0] / counts[0, 1]
    assert 2.718 ** models.loc["lrm_u", "coef"] == pytest.approx(crude_odds_ratio, rel=0.02)

    bled = set(table.to_frame().query("event == 1")["person_id"])
    for wave in (1, 2):
        assert f"Wave {wave} is waiting" in findings.reviews["true_bleeding"].headline()
        path = out / "reviews" / "true_bleeding" / f"wave-{wave}.xlsx"
        charts = pd.read_excel(path)
        charts.assign(label=charts["person_id"].isin(bled)).to_excel(path, index=False)
        findings = oc.run_study(study, source, out)
    estimate = findings.reviews["true_bleeding"].estimate.to_frame().set_index("term")
    assert estimate.loc["celecoxib", "lower"] < models.loc["lrm_u", "coef"]
    assert estimate.loc["celecoxib", "upper"] > models.loc["lrm_u", "coef"]


def ranked(source, seeds, folder):
    (folder / "study.toml").write_text(RANKING)
    pd.DataFrame({"person_id": seeds}).to_csv(folder / "seeds.csv", index=False)
    oc.run_study(folder / "study.toml", source, folder / "run")
    listed = pd.read_excel(folder / "run/results/rankings/trial/screening_list.xlsx", dtype=str)
    return [int(person) for person in listed["person_id"]]


def test_a_ranking_on_nhanes(public_data, tmp_path):
    eligible = json.loads((public_data / "recruitment" / "tasks.json").read_text())[0]["eligible"]
    top = ranked(public_data / "recruitment" / "nhanes", eligible[:10], tmp_path)
    assert len(top) == 200
    assert len(set(top) & set(eligible[10:])) > 10 * 200 * len(eligible) / 29_400


def test_a_ranking_on_mimic_keeps_every_digit_of_its_ids(public_data, tmp_path):
    source = public_data / "cdm" / "mimic_demo"
    people, dead = (set(pd.read_csv(source / f"{t}.csv")["person_id"]) for t in ("person", "death"))
    seeds = sorted(people)[:5]
    assert sorted(ranked(source, seeds, tmp_path)) == sorted(people - dead - set(seeds))
