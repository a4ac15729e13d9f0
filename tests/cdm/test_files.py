"""CDMs in folders and DuckDB files, as sites really export them."""

import gzip
from datetime import datetime
from zoneinfo import ZoneInfo

import duckdb
import pandas as pd
import pytest

import omopcohort as oc

BIG = 3589912774911670297
PERSON = f"person_id,gender_concept_id,year_of_birth\n{BIG},8507,1970\n"
HEADER = "person_id,drug_concept_id,drug_exposure_start_date"


def folder_with(path, files):
    for name, content in {"person.csv": PERSON, **files}.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def drugs_on_25_march(source, **schemas):
    with oc.connect(source, **schemas) as cdm:
        features = oc.extract_features(cdm, None, "2020-03-25", [(0, 0)], domains="drug")
    assert features.rows["person_id"].tolist() == [BIG]
    return features.columns["name"].tolist()


@pytest.mark.parametrize(
    "files",
    [
        {"drug_exposure.csv": f"{HEADER}\n{BIG},5,2020-03-25"},
        {"drug_exposure.csv": f"{HEADER},quantity\n{BIG},5,2020-03-25,never read"},
        {"2b_DRUG_EXPOSURE.CSV": f"\ufeff{HEADER.upper()}\r\n{BIG},5,2020-3-25\r\n\r\n"},
        {"drug_exposure.tsv": f"{HEADER}\n{BIG},5,20200325\n".replace(",", "\t")},
        {
            "drug_exposure.txt": f"Export of drugs\n\n{HEADER}\n{BIG},5.0,25.03.2020\n,,\n".replace(
                ",", ";"
            )
        },
        {
            "drug_exposure.csv.gz": gzip.compress(
                f"{HEADER}\n{BIG},5,2020-03-25 23:00:00 UTC\n".encode()
            )
        },
        {
            "drug_exposure.csv": f'"",{HEADER},sig\n"1", {BIG} ,5e+00,25-MAR-2020,"a,""b""\nc"\n'
            "2,NA,NA,NA,\n"
        },
        {
            "drug_exposure/a.csv": f"{HEADER}\n",
            "drug_exposure/b.csv": f"{HEADER}\n{BIG},5,3/25/2020\n",
        },
        {
            "drug_exposure_000.csv": f"{HEADER}\n",
            "drug_exposure_001.csv": f"{HEADER}\n{BIG},5,2020/03/25\n",
        },
        {"drug_exposure.csv": f"{HEADER}\n{BIG},5,2020-03-25T23:00:00-08:00\n", "death.csv": ""},
    ],
)
def test_spellings_of_one_table(tmp_path, files):
    assert drugs_on_25_march(folder_with(tmp_path / "it's [a] *cdm*", files)) == ["Concept 5"]


def test_athenas_vocabulary_in_a_folder_of_its_own(tmp_path):
    files = {
        "drug_exposure.csv": f"{HEADER}\n{BIG},5,2020-03-25\n",
        "athena/CONCEPT.csv": 'concept_id\tconcept_name\n4\t"Open quote\n5\t3" patch\n',
    }
    assert drugs_on_25_march(folder_with(tmp_path, files), vocabulary_schema="athena") == [
        '3" patch'
    ]


def test_parquet_with_loose_types(tmp_path):
    evening = datetime(2020, 3, 25, 23, tzinfo=ZoneInfo("America/Los_Angeles"))
    rows = pd.DataFrame([(str(BIG), 5.0, evening)], columns=HEADER.split(","))
    rows.to_parquet(tmp_path / "drug_exposure.parquet")
    assert drugs_on_25_march(folder_with(tmp_path, {})) == ["Concept 5"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("3.58991E+18,5,2020-03-25", "csv, row 3: person_id may have been rounded"),
        ("0x1F,5,2020-03-25", "row 3: person_id is not a whole number"),
        (f"{BIG},5,16-01-02", "row 3: drug_exposure_start_date is not a date"),
        (f"{BIG},5,03/04/2020", "row 3: drug_exposure_start_date could have its day and month"),
        (f"{BIG},5,2020-02-30", "row 3: drug_exposure_start_date is not a day"),
        (f"{BIG},5", "line 3 has fewer values"),
        (f"{BIG},5,2020-03-25,x", "line 3 has more values"),
        (f'{BIG},5,"2020-03-25\n{BIG},6,2020-03-25', "line 3 is not valid CSV"),
    ],
)
def test_a_bad_row_is_named_and_not_quoted(tmp_path, row, message):
    files = {"drug_exposure.csv": f"{HEADER}\n{BIG},5,2020-03-25\n{row}\n"}
    with pytest.raises(oc.DataError, match=message) as raised:
        drugs_on_25_march(folder_with(tmp_path, files))
    assert str(BIG) not in str(raised.value)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"drug_exposure.csv": "person_id,x\n"},
            "column drug_concept_id, drug_exposure_start_date",
        ),
        ({"person.csv": PERSON.replace("birth", "birth,death_datetime")}, r"CDM 6\.0"),
        ({"person.parquet": ""}, "more than once"),
        ({"person_2020.csv": PERSON}, "more than once"),
        ({"drug_exposure.csv.xz": "x"}, "looks like the drug_exposure table"),
        ({"drug_exposure (1).csv": "x"}, "looks like the drug_exposure table"),
        ({"drug_exposure/0001": "x"}, "looks like the drug_exposure table"),
        ({"drug_exposure.csv": HEADER.encode("utf-16")}, "not UTF-8"),
        ({"drug_exposure.parquet": "not parquet"}, "drug_exposure"),
        ({"drug_exposure.csv.gz": b"not gzip"}, "drug_exposure"),
    ],
)
def test_unusable_tables(tmp_path, files, message):
    with pytest.raises(oc.DataError, match=message):
        drugs_on_25_march(folder_with(tmp_path, files))


def test_a_duckdb_file_with_its_cdm_in_a_schema(tmp_path):
    path = tmp_path / "it's.duckdb"
    with duckdb.connect(path) as database:
        database.execute(
            f"""CREATE SCHEMA "Site";
            CREATE TABLE "Site".PERSON AS SELECT {BIG} AS PERSON_ID,
              8507 AS GENDER_CONCEPT_ID, 1970 AS YEAR_OF_BIRTH;
            CREATE VIEW "Site".drug_exposure AS SELECT person_id, '5' AS drug_concept_id,
              TIMESTAMP '2020-03-25 23:00' AS drug_exposure_start_date FROM "Site".person"""
        )
    assert drugs_on_25_march(path) == drugs_on_25_march(path, schema="site") == ["Concept 5"]
    with pytest.raises(oc.SourceError, match="schema named 'other'"):
        oc.connect(path, "other")


def test_sources_that_are_not_cdms(tmp_path):
    (tmp_path / "notes.duckdb").write_text("notes")
    for source, error, message in [
        (tmp_path / "absent.duckdb", oc.SourceError, "no file or folder"),
        (tmp_path / "notes.duckdb", oc.SourceError, "not a valid DuckDB"),
        (tmp_path, oc.DataError, "no person table"),
    ]:
        with pytest.raises(error, match=message):
            oc.connect(source)
    assert not (tmp_path / "absent.duckdb").exists()


def test_one_public_cdm_in_two_formats(public_data):
    csv, parquet = (
        oc.extract_features(oc.connect(public_data / "cdm" / name)).to_frame()
        for name in ("synthea27_csv", "synthea27_parquet")
    )
    assert csv["person_id"].nunique() == 28
    pd.testing.assert_frame_equal(csv, parquet, atol=1e-3)
