import numpy as np
import pandas as pd
import pytest

import omopcohort as oc
from tests.support.tiny import adults, write_cdm

HOSTILE = r"<script>alert(1)</script> $\oops$"
IDS = [7_654_321 + number for number in range(3)]


def test_text_stays_text_and_no_patient_is_named(tmp_path):
    tables = {
        "person": adults(*IDS),
        "drug_exposure": [(person, 5, 0) for person in IDS[:2]],
        "concept": [(5, HOSTILE)],
    }
    (tmp_path / "seeds.csv").write_text(f"{IDS[0]}")
    (tmp_path / "study.toml").write_text(
        f"format = 1\nname = '{HOSTILE}'\n[rankings.trial]\nseeds = 'seeds.csv'"
    )
    findings = oc.run_study(tmp_path, write_cdm(tmp_path / "cdm", tables), tmp_path / "out")
    page, ranking = (tmp_path / "out" / "report.html").read_text(), findings.rankings["trial"]
    assert "<script" not in page
    assert page.count("&lt;script&gt;") == 3
    assert "read as empty: observation_period" in page
    for shown in (page, repr(findings), repr(ranking), ranking._repr_html_()):
        assert "765432" not in shown


def test_a_forest_plot_shows_the_odds_ratio():
    rows = pd.DataFrame({"x": [0] * 5 + [1] * 4, "event": [1, 0, 0, 0, 0, 1, 1, 1, 0]})
    axes = oc.plot(oc.fit_logistic(rows, ["x"])).axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["x"]
    assert np.array(axes.lines[-1].get_xdata()) == pytest.approx([(3 / 1) / (1 / 4)])
