import re

import duckdb
import numpy as np
import pandas as pd
import pytest

import omopcohort as oc
from omopcohort.synthetic import generator

RECORD_DATES = {
    "visit_occurrence": "visit_start_date",
    "condition_occurrence": "condition_start_date",
    "drug_exposure": "drug_exposure_start_date",
    "procedure_occurrence": "procedure_date",
    "measurement": "measurement_date",
}


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    """Queries a CDM that was made in three batches."""
    path = tmp_path_factory.mktemp("valid") / "cdm.duckdb"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(generator, "BATCH_PEOPLE", 700)
        oc.synthesize(path, 2000)
    with duckdb.connect(path, read_only=True) as database:
        yield lambda sql: [row[0] for row in database.sql(sql).fetchall()]


def test_it_meets_the_specification(ask, public_data):
    fields = pd.read_csv(public_data / "spec" / "OMOP_CDMv5.4_Field_Level.csv", encoding="latin1")
    for table, rows in fields.groupby("cdmTableName"):
        assert ask(f"DESCRIBE {table}") == rows["cdmFieldName"].str.strip('"').tolist()
        for field in rows.itertuples() if ask(f"FROM {table} LIMIT 1") else ():
            column, faults = field.cdmFieldName, ["0"]
            if field.isRequired == "Yes":
                faults.append(f"count(*) - count({column})")
            if field.isPrimaryKey == "Yes":
                faults.append(f"count(*) - count(DISTINCT {column})")
            if field.isForeignKey == "Yes":
                known = f"SELECT {field.fkFieldName} FROM {field.fkTableName}"
                faults.append(f"count({column}) FILTER ({column} NOT IN ({known}))")
            if width := re.fullmatch(r"varchar\((\d+)\)", field.cdmDatatype):
                faults.append(f"count(*) FILTER (length({column}) > {width[1]})")
            assert ask(f"SELECT {' + '.join(faults)} FROM {table} LIMIT 1") == [0], column


def test_about_200_records_each_and_all_within_observation(ask):
    total = 0
    for table, date in RECORD_DATES.items():
        inside = f"{date} BETWEEN observation_period_start_date AND observation_period_end_date"
        joined = f"FROM {table} JOIN observation_period USING (person_id)"
        assert ask(f"SELECT bool_and({inside}) {joined}") == [True]
        total += ask(f"SELECT count(*) FROM {table}")[0]
    assert 180 < total / 2000 < 220
    assert ask("SELECT count(DISTINCT condition_concept_id) FROM condition_occurrence")[0] > 2000


def test_source_codes_change_system_in_2015(ask):
    assert ask(
        """SELECT DISTINCT
          concat_ws(' ', condition_start_date >= '2015-10-01', vocabulary_id, concept_code)
        FROM condition_occurrence JOIN concept ON concept_id = condition_source_concept_id
        WHERE concept_name = 'Hypertension' AND concept_code = condition_source_value ORDER BY 1"""
    ) == ["false ICD9CM 401.9", "true ICD10CM I10"]


def test_planted_hazard_ratios_are_recovered(synthetic):
    path, truth = synthetic
    cdm, errors = oc.connect(path), []
    outcomes = [
        (o["concept_id"], o) for o in truth.planted["outcomes"].values() if not o["delay_days"]
    ]
    for outcome, planted in [*outcomes, ("death", truth.planted["death"])]:
        table = oc.extract_survival(cdm, outcome, covariates=truth.planted["traits"])
        fit = oc.fit_cox(table, ["smoking", "obesity", "sex"]).to_frame()
        errors += [*(fit["coef"] - np.log([*planted["hazard_ratios"].values()])) / fit["se"]]
    assert len(truth.planted["null_outcomes"]) >= 5
    assert np.abs(errors).max() < 3.5
    assert 0.7 < np.std(errors) < 1.3


def test_the_code_errs_as_planted_and_the_eligible_can_be_found(synthetic):
    path, truth = synthetic
    cdm, people = oc.connect(path), truth.to_frame()
    code = oc.extract_people(cdm, surrogate=truth.planted["phenotype"]["concept_id"]).to_frame()
    rates = code["surrogate"].groupby(people["phenotype"]).mean()
    assert rates.tolist() == pytest.approx([1 - 0.95, 0.85], abs=0.03)
    eligible = people["person_id"][people["eligible"]]
    top = oc.rank_similar(cdm, eligible[:20]).to_frame()["person_id"][:100]
    assert top.isin(eligible).mean() > 3 * people["eligible"].mean()


def test_dirt_changes_only_the_people_it_is_meant_to(tmp_path):
    def tables(name):
        cdm = oc.connect(tmp_path / name)
        return oc.extract_features(cdm).to_frame(), oc.extract_survival(cdm, 2000000003).to_frame()

    oc.synthesize(tmp_path / "clean", 1500)
    people = oc.synthesize(tmp_path / "dirty", 1500, dirty=True).to_frame()
    spared = people["person_id"][people["loss"].isna()]
    assert people["loss"].nunique() == 6
    attrition = oc.extract_survival(tmp_path / "dirty", 2000000003).attrition.to_frame()
    excluded, lost = attrition.set_index("reason")["excluded"], people["loss"].value_counts()
    assert excluded[["No year of birth", "Never observed"]].tolist() == [
        *lost[["no_birth_year", "no_period"]]
    ]
    assert excluded.sum() + attrition["remaining"].iloc[-1] == 1500
    for clean, dirty in zip(tables("clean"), tables("dirty"), strict=True):
        assert len(clean) != len(dirty)
        clean, dirty = (
            t[t["person_id"].isin(spared)].reset_index(drop=True) for t in (clean, dirty)
        )
        pd.testing.assert_frame_equal(clean, dirty)


@pytest.mark.parametrize("dirty", [False, True])
def test_a_seed_decides_everything_even_for_one_person(tmp_path, dirty):
    def rows(name, seed):
        oc.synthesize(tmp_path / name, 1, seed, dirty=dirty, file_format="csv")
        return (tmp_path / name / "condition_occurrence.csv").read_text()

    assert rows("a", 1) == rows("b", 1) != rows("c", 2)


def test_nothing_is_overwritten(tmp_path, postgres):
    (tmp_path / "real.duckdb").write_text("patients")
    postgres.execute("CREATE SCHEMA real_site; CREATE TABLE real_site.person (person_id int)")
    with pytest.raises(oc.UsageError, match="already exists"):
        oc.synthesize(tmp_path / "real.duckdb", 5)
    with pytest.raises(oc.UsageError, match="already holds"):
        oc.synthesize(postgres.url("owner"), 5, schema="real_site", truth=tmp_path / "truth")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["patients"]
