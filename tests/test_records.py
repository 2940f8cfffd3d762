import pytest

from stevo_plugin.errors import SetupError
from stevo_plugin.records import DamagedRecord, NewerRecord, read_record


def test_a_record_is_read_and_an_absent_one_is_none(tmp_path):
    assert read_record(tmp_path / "record", 1) is None
    (tmp_path / "record").write_text('{"version": 1, "votes": 3}')
    assert read_record(tmp_path / "record", 1, key="version") == {"version": 1, "votes": 3}


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", DamagedRecord),
        ("[1]", DamagedRecord),
        ("{}", DamagedRecord),
        ('{"schema_version": 2}', NewerRecord),
    ],
)
def test_a_damaged_record_is_told_from_a_newer_one(tmp_path, text, error):
    (tmp_path / "record").write_text(text)
    with pytest.raises(error):
        read_record(tmp_path / "record", 1)


def test_a_huge_record_is_refused_unread(tmp_path):
    with (tmp_path / "record").open("wb") as file:
        file.truncate(4 * 2**30)
    with pytest.raises(SetupError, match="limit of 256 MiB"):
        read_record(tmp_path / "record", 1)
