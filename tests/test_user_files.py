import pytest

from stevo_plugin.errors import SetupError
from stevo_plugin.user_files import MAX_YAML_BYTES, read_json, read_yaml

ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("read", "encoding"),
    [
        *((read_json, encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32")),
        *((read_yaml, encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16")),
    ],
)
def test_any_unicode_encoding_and_line_ending_reads_the_same(tmp_path, encoding, read):
    (tmp_path / "file").write_bytes('{\r\n  "café": "氷"\r\n}\r\n'.encode(encoding))
    assert read(tmp_path / "file") == {"café": "氷"}


def test_a_no_break_space_in_yaml_is_a_space(tmp_path):
    (tmp_path / "file").write_text("a:\u00a0b\u00a0c", encoding="utf-8")
    assert read_yaml(tmp_path / "file") == {"a": "b c"}


def test_a_yaml_merge_may_override_a_key(tmp_path):
    (tmp_path / "file").write_text("base: &base {a: 1, b: b}\nother: {<<: *base, a: 2}\n")
    assert read_yaml(tmp_path / "file")["other"] == {"a": 2, "b": "b"}


@pytest.mark.parametrize(
    ("read", "content", "cause"),
    [
        (read_json, '{"a": 1,\n "b"}', "line 2"),
        (read_json, '{"a": 1, "a": 2}', "'a' more than once"),
        (read_json, r'{"a": "clips\x.mp4"}', "backslash twice"),
        (read_json, " ", "is empty"),
        (read_json, "[" * 100_000, "nested too deeply"),
        (read_json, '{"café": 1}', "Save it as UTF-8"),
        (read_yaml, "a: 1\nb: c: d", "line 2"),
        (read_yaml, "a:\n  b: 1\n  b: 2", "line 3, has the key 'b' more than once"),
        (read_yaml, "a: 2026-02-30", "not valid YAML"),
        (read_yaml, "a: \x00\x01", "Save it as UTF-8"),
        (read_yaml, "a: 1\nb: café", "line 2, is not plain UTF-8"),
        (read_yaml, "a: !!python/name:os.getcwd", "not valid YAML"),
        (read_yaml, "version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (read_yaml, ALIAS_BOMB, "aliases expanded"),
        (read_yaml, "&a [*a]", "aliases expanded"),
        (read_yaml, "[" * 100 + "]" * 100, "levels of nesting"),
        (read_yaml, "#" * (MAX_YAML_BYTES + 1), "limit of 1 MiB"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else None,
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, read, content, cause):
    (tmp_path / "file").write_bytes(content.encode("latin-1"))
    with pytest.raises(SetupError, match=cause) as caught:
        read(tmp_path / "file")
    assert str(tmp_path / "file") in str(caught.value)


def test_an_absent_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(SetupError, match="does not exist"):
        read_yaml(tmp_path / "absent")
    with pytest.raises(SetupError, match="not a file"):
        read_json(tmp_path)
