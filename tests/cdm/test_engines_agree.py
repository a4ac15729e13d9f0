"""One dirty CDM gives the same tables from every kind of source."""

import pandas as pd
import psycopg
import pytest
import sqlalchemy

import omopcohort as oc

SMOKING, INFARCTION, METFORMIN = 2000000038, 2000000003, 2000000102
SIZE = {"persons": 600, "seed": 3, "dirty": True}


def tables(cdm):
    cohort = oc.build_cohort(cdm, oc.ConceptSet(METFORMIN))
    everyone = oc.extract_features(cdm)
    results = [
        cohort,
        everyone,
        oc.extract_features(cdm, cohort, windows=[(-365, -1), (0, None)]),
        oc.extract_survival(cdm, INFARCTION, min_dates=2, covariates={"smoking": SMOKING}),
        oc.extract_survival(cdm, "death", cohort, washout_days=0, follow_up="visits"),
        oc.rank_similar(cdm, cohort.to_frame()["person_id"][:5]),
    ]
    assert all(len(result.to_frame()) > 20 for result in results)
    return [everyone.columns, *(part.to_frame() for r in results for part in (r, r.attrition))]


@pytest.fixture(scope="module")
def from_duckdb(tmp_path_factory):
    path = tmp_path_factory.mktemp("agree") / "cdm.duckdb"
    oc.synthesize(path, **SIZE)
    before = path.read_bytes()
    with oc.connect(path) as cdm:
        found = tables(cdm)
    assert path.read_bytes() == before
    return found


def assert_identical(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


@pytest.mark.parametrize("file_format", ["csv", "parquet"])
def test_folders(from_duckdb, tmp_path, file_format):
    oc.synthesize(tmp_path / "cdm", file_format=file_format, **SIZE)
    assert_identical(tables(oc.connect(tmp_path / "cdm")), from_duckdb)


def test_postgresql_with_no_right_but_select(from_duckdb, postgres, tmp_path):
    oc.synthesize(postgres.url("owner"), schema="agree", truth=tmp_path / "truth", **SIZE)
    postgres.grant("agree")
    with psycopg.connect(postgres.url()) as reader, pytest.raises(psycopg.Error, match="denied"):
        reader.execute("CREATE TEMP TABLE t (x int)")
    with oc.connect(postgres.url(), "agree") as cdm:
        assert_identical(tables(cdm), from_duckdb)
    engine = sqlalchemy.create_engine(postgres.url().replace("://", "+psycopg://"))
    assert_identical(tables(oc.connect(engine, "AGREE")), from_duckdb)
    engine.dispose()
