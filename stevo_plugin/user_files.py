"""Reads users' text, JSON and YAML files, whatever editor saved them, and lists their folders."""

import json
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stevo_plugin.errors import SetupError

if TYPE_CHECKING:  # imported where it is used, since most importers of this module read no YAML
    import yaml

MAX_TEXT_BYTES = 64 * 2**20
MAX_YAML_BYTES = 2**20
MAX_YAML_VALUES = 100_000
MAX_YAML_DEPTH = 64

LFS_SIGNATURE = b"version https://git-lfs"
LFS_EXPLANATION = "is a Git LFS pointer, not the content itself. Run `git lfs pull` in its repository."

NO_VALUE = ("", "null", "none")
"""How people write, in small letters, that a key has no value."""

# One slash is enough, since a Path has lost the second. One letter is a drive.
_URL = re.compile(r"([a-z][a-z0-9+.-]+):/", re.IGNORECASE)
_LITTER = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}


def local_path(given: str | os.PathLike[str], name: str) -> Path:
    """A path that a user gave. `name` is the option's, for the message."""
    text = os.fspath(given)
    if not text.strip():  # most often a CI variable that is not set
        raise SetupError(f"{name} is empty. Give it a value or leave it out.")
    if url := _URL.match(text.strip()):  # it may be signed, so only its scheme is shown
        raise SetupError(
            f"{name} is a URL ({url[1]}://...), and only a local path can be used. "
            "Give a path on this machine or on a mounted disk, and copy the files yourself."
        )
    return Path(os.path.expanduser(text))  # noqa: PTH111 - Path.expanduser raises for an unknown user


def read_text(path: Path, *, limit: int = MAX_TEXT_BYTES) -> str:
    """UTF-8, or UTF-16 with its BOM, as PyYAML reads them. Every line ends in a plain newline."""
    from yaml.reader import Reader, ReaderError

    data = _read_bytes(path, limit)
    try:
        text: str = Reader(data).prefix(len(data))
    except ReaderError as error:
        raise _not_text(path, data, error.position) from error
    return text.strip("\ufeff\0").replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        if len(members) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise repeated_key(path, key)
        return members

    data = _read_bytes(path, MAX_TEXT_BYTES)
    if not data.strip():
        raise SetupError(f"{path} is empty, which is not valid JSON. Write it again.")
    try:
        return json.loads(data, object_pairs_hook=without_repeats)
    except UnicodeDecodeError as error:
        raise _not_text(path, data, error.start) from error
    except json.JSONDecodeError as error:
        fix = "Correct it there: JSON needs double quotes, and allows no comments or trailing commas"
        if "escape" in error.msg:
            fix = "Write each backslash twice, or use forward slashes"
        raise SetupError(
            f"{path} is not valid JSON at line {error.lineno}, column {error.colno} ({error.msg}). {fix}."
        ) from error
    except (RecursionError, ValueError) as error:
        raise SetupError(f"{path} is nested too deeply or holds an overlong number. Simplify it.") from error


def read_yaml(path: Path, retag: Callable[["yaml.Node"], None] = lambda _: None) -> Any:
    """None for a file with no content. `retag` may change the types that YAML has guessed for the nodes."""
    import yaml

    loader_class = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    text = read_text(path, limit=MAX_YAML_BYTES).replace("\u00a0", " ")  # pasted from a web page
    try:
        _audit_yaml(path, yaml.parse(text, loader_class))
        loader = loader_class(text)
        if (root := loader.get_single_node()) is None:
            return None
        retag(root)
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        cause = " ".join(filter(None, (error.context, error.problem)))
        raise SetupError(
            f"{path} is not valid YAML{place} ({cause}). "
            "Indent with spaces, and put quotes around text that holds a colon."
        ) from error
    # PyYAML lets Python's own errors through for a value that does not fit its type, such as 2026-02-30.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        cause = str(error).partition("\n")[0]
        raise SetupError(f"{path} is not valid YAML ({cause}). Correct or quote that value.") from error


def too_large(path: Path, limit: int) -> SetupError:
    return SetupError(f"{path} is over the limit of {limit // 2**20} MiB. Check that it is the right file.")


def repeated_key(place: Path | str, key: str) -> SetupError:
    return SetupError(f"{place} has the key {key!r} more than once, which is ambiguous. Keep one of them.")


def _not_text(path: Path, data: bytes, position: int) -> SetupError:
    line = data.count(b"\n", 0, position) + 1
    return SetupError(f"{path}, line {line}, is not plain UTF-8 or UTF-16 text. Save it as UTF-8.")


def _read_bytes(path: Path, limit: int) -> bytes:
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise SetupError(f"{path} is not a file. Give the path of a file.")
        if size > limit:
            raise too_large(path, limit)
        data = path.read_bytes()
    except FileNotFoundError as error:
        fault = "is a link to a file that does not exist" if path.is_symlink() else "does not exist"
        raise SetupError(f"{path} {fault}. Check the path.") from error
    except OSError as error:
        raise SetupError(f"Cannot read {path} ({error.strerror}). Check its path and permissions.") from error
    if data.startswith(LFS_SIGNATURE):
        raise SetupError(f"{path} {LFS_EXPLANATION}")
    return data


@dataclass(slots=True)
class _Collection:
    """A list or mapping that the parser is inside."""

    anchor: str | None
    is_mapping: bool
    values_before: int
    children: int = 0
    keys: set[str] = field(default_factory=set)


def _audit_yaml(path: Path, events: Iterable["yaml.Event"]) -> None:
    """Refuse repeated keys, which PyYAML drops silently, and what would exhaust its stack or our memory."""
    import yaml

    inside = [_Collection(None, False, 0)]
    anchored: dict[str | None, int] = {}
    values = 0
    for event in events:
        if isinstance(event, yaml.CollectionEndEvent):
            closed = inside.pop()
            anchored[closed.anchor] = values - closed.values_before
        if not isinstance(event, yaml.NodeEvent):
            continue
        _add_child(path, inside[-1], event if isinstance(event, yaml.ScalarEvent) else None)
        if isinstance(event, yaml.CollectionStartEvent):
            inside.append(_Collection(event.anchor, isinstance(event, yaml.MappingStartEvent), values))
            anchored[event.anchor] = MAX_YAML_VALUES  # an alias of a collection inside itself never ends
        if isinstance(event, yaml.AliasEvent):
            values += anchored.get(event.anchor, 1)
        else:
            values += 1
        if values > MAX_YAML_VALUES or len(inside) > MAX_YAML_DEPTH + 1:
            raise SetupError(
                f"{path} is over the limit of {MAX_YAML_VALUES:,} values, with its aliases expanded, "
                f"or of {MAX_YAML_DEPTH} levels of nesting. Simplify it."
            )


def _add_child(path: Path, parent: _Collection, scalar: "yaml.ScalarEvent | None") -> None:
    is_key = parent.is_mapping and parent.children % 2 == 0
    parent.children += 1
    if is_key and scalar:
        key = scalar.value.strip()
        if key in parent.keys and key != "<<":
            line = f", line {scalar.start_mark.line + 1}," if scalar.start_mark else ""
            raise repeated_key(f"{path}{line}", key)
        parent.keys.add(key)


def is_litter(name: str) -> bool:
    return name.startswith(".") or name in _LITTER


def entries_of(folder: Path) -> list[os.DirEntry[str]]:
    """Sorted by name."""
    try:
        with os.scandir(folder) as entries:
            return sorted((entry for entry in entries if not is_litter(entry.name)), key=lambda e: e.name)
    except OSError as error:
        raise SetupError(
            f"Cannot list the folder {folder} ({error.strerror}). Check its path and permissions."
        ) from error


def is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that leads back to itself
        return False


def tidy(name: str) -> str:
    """Without stray spaces, and with one spelling of accents: macOS stores them apart from their letters."""
    return unicodedata.normalize("NFC", name.strip())
