import pytest

import omopcohort as oc
from omopcohort.files.lock import locked
from omopcohort.files.whole import whole_file, whole_folder, write_text


def test_a_failed_write_leaves_nothing(tmp_path):
    with pytest.raises(ZeroDivisionError), whole_file(tmp_path / "new" / "deep" / "file") as staged:
        staged.write_text(str(1 / 0))
    assert list(tmp_path.iterdir()) == []


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path):
    target = tmp_path / "results"
    write_text(target / "old", "1")
    with pytest.raises(ZeroDivisionError), whole_folder(target) as staged:
        (staged / "new").write_text(str(1 / 0))
    assert [path.name for path in tmp_path.rglob("*")] == ["results", "old"]
    with whole_folder(target) as staged:
        (staged / "new").write_text("2")
    assert [path.name for path in tmp_path.rglob("*")] == ["results", "new"]


def test_one_writer_at_a_time(tmp_path):
    with locked(tmp_path / "out"), pytest.raises(oc.LockedError), locked(tmp_path / "out"):
        pass
    assert list(tmp_path.iterdir()) == []
