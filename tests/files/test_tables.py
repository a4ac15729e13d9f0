import openpyxl
import pandas as pd
import pytest

import omopcohort as oc
from omopcohort.files.spreadsheets import write_table
from omopcohort.files.tables import read_table

BIG = 3589912774911670297


def ids(source):
    return read_table(source, ["person_id"]).read("person_id", "id", complete=True).to_pylist()


@pytest.mark.parametrize(
    "text",
    [
        f"person_id\n{BIG}\n-2\n",
        f"{BIG}\n\n-2",
        f'\ufeffSeeds, 2020\r\n\r\nnote; Person ID ;\r\n"a;b";{BIG};\r\n;;\r\n;-2\r\n',
        f"PERSON_ID\tx\n{BIG}\nPERSON_ID\tx\n-2\t1\n",
    ],
)
def test_text_files_as_people_save_them(tmp_path, text):
    (tmp_path / "ids.csv").write_bytes(text.encode())
    assert ids(tmp_path / "ids.csv") == [BIG, -2]


@pytest.mark.parametrize("ending", ["xlsx", "csv", "parquet"])
def test_what_is_written_reads_back(tmp_path, ending):
    path = tmp_path / f"ids.{ending}"
    write_table(pd.DataFrame({"person_id": [BIG, -2]}), path)
    assert ids(path) == [BIG, -2]
    assert path.stat().st_mode & 0o777 == 0o600


def test_text_never_becomes_a_formula(tmp_path):
    frame = pd.DataFrame({"name": ["=1+1", "@x"], "value": [-1, 2]})
    write_table(frame, tmp_path / "t.xlsx")
    write_table(frame, tmp_path / "t.csv")
    cell = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    assert (tmp_path / "t.csv").read_text() == "name,value\n'=1+1,-1\n'@x,2\n"


def test_an_id_that_excel_stored_as_a_number_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in (["person_id"], [12], [BIG]):
        sheet.append(row)
    book.save(tmp_path / "ids.xlsx")
    with pytest.raises(oc.DataError, match=r"row 3: person_id .* rounded"):
        ids(tmp_path / "ids.xlsx")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"mrn\n1\n", "no column 'person_id'"),
        ("a.csv", b"person_id,Person ID,PERSON_ID,person_id\n", "2 columns named"),
        ("a.csv", b"person_id\n1\n2,3\n", "row 3: there are more values"),
        ("a.csv", b'person_id,x\n1,"a\n2,b\n', "unclosed quote"),
        ("a.csv", "person_id\n1".encode("utf-16"), "not UTF-8"),
        ("a.xlsx", b"person_id\n1\n", "damaged or not a .xlsx"),
        ("a.parquet", b"person_id\n1\n", "damaged or not a .parquet"),
    ],
)
def test_unusable_files(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(oc.DataError, match=message):
        ids(tmp_path / name)


def test_variables_are_read_by_what_they_hold(tmp_path):
    (tmp_path / "t.csv").write_text(
        "bmi;cost;space;smokes;dip;sex;stage\n27,5;4.794;4\u00a0794;Y;-;female;1\n"
        "30;12.000;12;no;++;Female.;3a\n22;950;NA;yes;-;male;2\n"
    )
    table = read_table(tmp_path / "t.csv", ["bmi"])
    assert [table.read_variable(name).dropna().tolist() for name in table.names[:-1]] == [
        *([27.5, 30, 22], [4794, 12000, 950], [4794, 12], [1, 0, 1]),
        *(["-", "++", "-"], ["female", "female", "male"]),
    ]
    assert table.read_variable("stage", as_category=True).tolist() == ["1", "3a", "2"]
    with pytest.raises(oc.DataError, match="row 3: stage is not a number"):
        table.read_variable("stage")


def test_a_first_row_that_is_no_header_is_not_quoted(tmp_path):
    (tmp_path / "t.csv").write_text("Smith,1\nJones,0\n")
    with pytest.raises(oc.DataError, match=r"'person_id'\. Check its header row\.$"):
        ids(tmp_path / "t.csv")
