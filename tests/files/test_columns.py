from datetime import date

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from omopcohort.files.columns import ColumnReader, UnreadableError


def read(kind, *texts):
    return ColumnReader(kind).read(pa.array(texts)).to_pylist()


@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1))
def test_every_id_is_read_exactly(ids):
    assert read("id", *map(str, ids)) == read("id", *(f" {i:,} " for i in ids)) == ids


@given(
    st.dates(date(1900, 1, 1), date(2200, 1, 1)),
    st.sampled_from(
        [
            "%Y-%m-%d",
            "%Y%m%d",
            "%Y/%m/%d 23:59",
            "%d%b%Y",
            "%B %d, %Y",
            "%d.%m.%Y",
            "%m/%d/%Y 1:05 PM",
        ]
    ),
)
def test_dates_in_a_column_that_shows_its_order(when, spelling):
    dates = [when, date(2020, 3, 25)]
    assert read("date", *(each.strftime(spelling) for each in dates)) == dates


@pytest.mark.parametrize(
    ("kind", "texts", "values"),
    [
        ("id", ["1e+05", "7.0", "NA", ""], [100_000, 7, None, None]),
        ("number", ["1,5", "1.234,5", "2.000"], [1.5, 1234.5, 2000]),
        ("number", ["1,234", "1,234.5", "\N{MINUS SIGN}2"], [1234, 1234.5, -2]),
        ("flag", ["Yes", " n", "TRUE", "0.0", ""], [1, 0, 1, 0, None]),
        ("text", ["0389", "NA"], ["0389", "NA"]),
    ],
)
def test_usual_spellings(kind, texts, values):
    assert read(kind, *texts) == values


@pytest.mark.parametrize(
    ("kind", "texts", "reason"),
    [
        ("id", ["1", "3.58991E+18"], "rounded"),
        ("id", ["1", "3.5899127749116703e+18"], "rounded"),
        ("id", ["1", str(2**63)], "too large"),
        ("id", ["1", "1.5"], "not a whole number"),
        ("number", ["1", "1,234"], "decimals or thousands"),
        ("number", ["1,5", "1.5"], "but other numbers"),
        ("date", ["25/03/2020", "03/25/2020"], "but other dates"),
        ("date", ["2020-01-01", "43915"], "not a date"),
        ("flag", ["1", "2"], "not yes or no"),
    ],
)
def test_nothing_is_guessed(kind, texts, reason):
    with pytest.raises(UnreadableError, match=reason) as raised:
        read(kind, *texts)
    assert raised.value.position == 1


def test_a_columns_order_is_remembered_between_batches():
    reader = ColumnReader("date")
    reader.read(pa.array(["25/03/2020"]))
    assert reader.read(pa.array(["01/04/2020"])).to_pylist() == [date(2020, 4, 1)]
