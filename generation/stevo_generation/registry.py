"""Reads models.yaml. Every complaint names the model and the field."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from generation.stevo_generation.models import MODEL_TYPES, LocalModel, Model, PythonModel, complaints_of
from stevo_plugin.errors import SetupError
from stevo_plugin.storage import file_name
from stevo_plugin.user_files import NO_VALUE, read_yaml

SHIPPED_CONFIG = Path(__file__).parents[1] / "configs" / "models.yaml"

_INTERNAL = {"name", "import_paths"}
_FIELDS = {field for kind in MODEL_TYPES.values() for field in kind.model_fields} - _INTERNAL | {"type"}
# Files hold fields of their users' own, such as `steps`, which are no misspelling of these.
_LOOSELY_SPELT = {"step", "checkpoint"} | PythonModel.model_fields.keys() - LocalModel.model_fields.keys()
_ARGUMENTS = ("extra_args", "daemon_args")
_MAPPINGS = ("extra_body", "settings")
_GUESSED = {f"tag:yaml.org,2002:{kind}" for kind in ("bool", "int", "float", "timestamp")}
_JSON_VALUE = re.compile(r"true|false|-?(0|[1-9]\d*)(\.\d+)?(e[+-]\d+)?", re.IGNORECASE)
# Python's floats. YAML reads 1e-4 as text.
_PYTHON_FLOAT = re.compile(r"-?((\d+\.\d*|\.\d+)(e[+-]?\d+)?|\d+e[+-]?\d{1,2})", re.IGNORECASE)


@dataclass(frozen=True)
class Registry:
    path: Path
    models: Mapping[str, Model]
    notices: tuple[str, ...]

    def model(self, name: str) -> Model:
        if name not in self.models:
            raise SetupError(f"{self.path} has no model {name!r}. Choose from: {', '.join(self.models)}.")
        return self.models[name]


def default_config() -> Path:
    """The reference reads this path from the working folder, so a file there comes before ours."""
    own = [Path("generation/configs") / name for name in ("models.yaml", "models.yml")]
    return next((path for path in own if path.exists()), SHIPPED_CONFIG)


def load_registry(path: Path, only: Collection[str] | None = None, changes: Sequence[str] = ()) -> Registry:
    """A mistake in a model that is not among `only` is a notice: the reference reads only those it runs.

    `changes`, each KEY=VALUE, apply to the models in `only`.
    """
    content = read_yaml(path, retag=_keep_as_typed)
    entries = _tidy_keys(content).get("models") if isinstance(content, dict) else None
    if not isinstance(entries, dict) or not entries:
        raise SetupError(
            f"{path} lists no models. Start it with `models:`, and indent each model under that."
        )
    models, problems = {}, []
    notices: list[str] = []
    for name, entry in _tidy_keys(entries).items():
        complaints = []
        try:
            changed = _changed(name, entry, changes) if name in (only or ()) else entry
            models[name] = _with_paths(_model(name, changed, notices), path.parent)
        except ValidationError as error:
            for field, fix in complaints_of(error):
                place = f"model {name!r}, field {field!r}" if field else f"model {name!r}"
                complaints.append(f"{place}: {fix}")
        except ValueError as error:
            complaints = [f"model {name!r}{error}"]
        if only is None or name in only:
            problems += complaints
        else:
            notices += [f"Not used now, but wrong in {path}: {each}" for each in complaints]
    if problems:
        raise SetupError("\n  ".join([f"Correct {path}{' or --set' if changes else ''}:", *problems]))
    return Registry(path, models, tuple(notices))


def _tidy_keys(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key).strip(): value for key, value in mapping.items()}


def _model(name: str, entry: object, notices: list[str]) -> Model:
    if name == "all" or file_name(name) != name:
        raise ValueError(": choose another name, one that can be part of a folder's name and is not `all`")
    if not isinstance(entry, dict):
        raise ValueError(": write its fields under it, as indented `key: value` lines")
    kind = _kind_of(entry)
    fields = _known_fields(name, entry, kind, notices)
    if kind is None:
        raise ValueError(f", field 'type': write one of {', '.join(MODEL_TYPES)}")
    if unused := [field for field in fields if field != "type" and field not in kind.model_fields]:
        notices.append(f"Model {name!r} is of type {fields['type']}, which ignores: {', '.join(unused)}.")
    return kind.model_validate({**fields, "name": name})


def _known_fields(
    name: str, entry: Mapping[Any, Any], kind: type[Model] | None, notices: list[str]
) -> dict[str, Any]:
    spellings = _FIELDS if kind is PythonModel else _FIELDS - _LOOSELY_SPELT
    fields = {}
    for field, value in _tidy_keys(entry).items():
        if field not in _FIELDS:
            # A misspelt field would otherwise buy a whole run at its default.
            if close := get_close_matches(field.lower(), spellings, n=1, cutoff=0.85):
                raise ValueError(f", field {field!r}: there is no such field. Did you mean {close[0]!r}?")
            notices.append(f"Model {name!r} has the field {field!r}, which is unknown and ignored.")
        elif _is_set(field, value):
            fields[field] = value.strip() if isinstance(value, str) else value
    return fields


def _kind_of(entry: Mapping[Any, Any]) -> type[Model] | None:
    return MODEL_TYPES.get(str(_tidy_keys(entry).get("type")).strip().lower())


def _changed(name: str, entry: object, changes: Sequence[str]) -> object:
    """The entry after each --set. `settings.KEY` and `extra_body.KEY` change one member."""
    if not isinstance(entry, dict) or (kind := _kind_of(entry)) is None:
        return entry
    fields = _tidy_keys(entry)
    known = sorted(kind.model_fields.keys() - _INTERNAL)
    for change in changes:
        key, equals, text = change.partition("=")
        field, _, member = key.strip().partition(".")
        field = field.replace("-", "_")
        if not equals:
            raise SetupError("--set takes KEY=VALUE, such as --set checkpoint=ckpt/step500.")
        if field not in known or (member and field not in _MAPPINGS):
            own = " Its own go under `settings`, as in settings.guidance=5." if kind is PythonModel else ""
            raise SetupError(f"--set: model {name!r} has no field {key!r}. It has: {', '.join(known)}.{own}")
        value = _typed_value(field, text.strip() if field in _MAPPINGS else text)
        members = fields[field] if isinstance(fields.get(field), dict) else {}
        fields[field] = {**members, member: value} if member else value
    return fields


def _typed_value(field: str, text: str) -> object:
    """Text stays text, which each field converts. Lists and the members of a mapping are read as YAML."""
    if field not in _MAPPINGS and not (field in _ARGUMENTS and text.startswith("[")):
        return text
    is_yaml = text.startswith(("[", "{", '"', "'")) or text == "null"
    if not (is_yaml or _JSON_VALUE.fullmatch(text) or _python_tag(field, text)):
        return text
    try:
        node = yaml.compose(text, yaml.SafeLoader)
        _keep_as_typed(node, field)
        return yaml.SafeLoader("").construct_document(node)
    except yaml.YAMLError as error:
        raise SetupError(f"--set: the value for {field!r} is not valid YAML. Check its brackets.") from error


def _is_set(field: str, value: object) -> bool:
    blank = isinstance(value, str) and value.strip().lower() in NO_VALUE
    return value not in (None, {}, []) and (field == "prompt_suffix" or not blank)


def _with_paths(model: Model, beside: Path) -> Model:
    if isinstance(model, PythonModel):
        own = [_locate(model.repo_path, beside)] if model.repo_path else [Path.cwd(), beside.absolute()]
        return model.model_copy(update={"import_paths": tuple(dict.fromkeys(own))})
    if not isinstance(model, LocalModel):
        return model
    paths = {"repo_path": _locate(model.repo_path, beside)}
    if model.lingbot_actions_root is not None:
        paths["lingbot_actions_root"] = _locate(model.lingbot_actions_root, beside)
    return model.model_copy(update=paths)


def _locate(path: Path, beside: Path) -> Path:
    """From the working folder, as in the reference, or failing that from the file's own folder."""
    spellings = (path, Path(os.path.expanduser(str(path).replace("\\", "/"))))  # noqa: PTH111 - never raises
    candidates = [base / spelling for base in (Path.cwd(), beside.absolute()) for spelling in spellings]
    existing = [each for each in candidates if os.access(each, os.F_OK)]
    return Path(os.path.normpath(existing[0] if existing else Path.cwd() / spellings[1]))


def _keep_as_typed(node: object, field: str = "") -> None:
    """For what is handed on to a model. YAML would turn `16:9` into 969, and `off` into false."""
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            _keep_as_typed(value, field if field in _MAPPINGS else str(key.value).strip())
    elif isinstance(node, yaml.SequenceNode):
        for member in node.value:
            _keep_as_typed(member, field)
    elif isinstance(node, yaml.ScalarNode) and not node.style and (tag := _python_tag(field, node.value)):
        node.tag = f"tag:yaml.org,2002:{tag}"
    elif isinstance(node, yaml.ScalarNode) and node.tag in _GUESSED and _is_text(field, node.value):
        node.tag = "tag:yaml.org,2002:str"


def _python_tag(field: str, typed: str) -> str | None:
    """A function's settings are written as its author writes them in Python."""
    if field != "settings":
        return None
    if typed == "None":
        return "null"
    return "float" if _PYTHON_FLOAT.fullmatch(typed) else None


def _is_text(field: str, typed: str) -> bool:
    if field in _MAPPINGS:
        return not _JSON_VALUE.fullmatch(typed)
    return field in (*_ARGUMENTS, "checkpoint") or (field == "project" and typed.isdecimal())
