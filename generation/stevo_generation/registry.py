"""Reads models.yaml. Every complaint names the model and the field."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from generation.stevo_generation.models import MODEL_TYPES, LocalModel, Model
from stevo_plugin.documents import read_yaml
from stevo_plugin.errors import SetupError
from stevo_plugin.names import file_name

SHIPPED_CONFIG = Path(__file__).parents[1] / "configs" / "models.yaml"

_FIELDS = {field for kind in MODEL_TYPES.values() for field in kind.model_fields} - {"name"} | {"type"}
_NO_VALUE = ("", "null", "none")
_ARGUMENTS = ("extra_args", "daemon_args")
_GUESSED = {f"tag:yaml.org,2002:{kind}" for kind in ("bool", "int", "float", "timestamp")}
_JSON_VALUE = re.compile(r"true|false|-?(0|[1-9]\d*)(\.\d+)?(e[+-]\d+)?", re.IGNORECASE)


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


def load_registry(path: Path, only: Collection[str] | None = None) -> Registry:
    """A mistake in a model that is not among `only` is a notice: the reference reads only those it runs."""
    content = read_registry_file(path)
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
            models[name] = _with_paths(_model(name, entry, notices), path.parent)
        except ValidationError as error:
            complaints = [f"model {name!r}{_complaint(each)}" for each in error.errors()]
        except ValueError as error:
            complaints = [f"model {name!r}{error}"]
        if only is None or name in only:
            problems += complaints
        else:
            notices += [f"Not used now, but wrong in {path}: {each}" for each in complaints]
    if problems:
        raise SetupError("\n  ".join([f"Correct {path}:", *problems]))
    return Registry(path, models, tuple(notices))


def _tidy_keys(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key).strip(): value for key, value in mapping.items()}


def _model(name: str, entry: object, notices: list[str]) -> Model:
    if name == "all" or file_name(name) != name:
        raise ValueError(": choose another name, one that can be part of a folder's name and is not `all`")
    if not isinstance(entry, dict):
        raise ValueError(": write its fields under it, as indented `key: value` lines")
    fields = {}
    for field, value in _tidy_keys(entry).items():
        if field not in _FIELDS:
            # A misspelt field would otherwise buy a whole run at its default.
            if close := get_close_matches(field.lower(), _FIELDS, n=1, cutoff=0.85):
                raise ValueError(f", field {field!r}: there is no such field. Did you mean {close[0]!r}?")
            notices.append(f"Model {name!r} has the field {field!r}, which is unknown and ignored.")
        elif _is_set(field, value):
            fields[field] = value.strip() if isinstance(value, str) else value
    kind = MODEL_TYPES.get(str(fields.get("type")).lower())
    if kind is None:
        raise ValueError(f", field 'type': write one of {', '.join(MODEL_TYPES)}")
    if unused := [field for field in fields if field != "type" and field not in kind.model_fields]:
        notices.append(f"Model {name!r} is of type {fields['type']}, which ignores: {', '.join(unused)}.")
    return kind.model_validate({**fields, "name": name})


def _is_set(field: str, value: object) -> bool:
    blank = isinstance(value, str) and value.strip().lower() in _NO_VALUE
    return value not in (None, {}, []) and (field == "prompt_suffix" or not blank)


def _complaint(error: Mapping[str, Any]) -> str:
    """The value is left out: it may be a key in the wrong place."""
    field = f", field {error['loc'][0]!r}" if error["loc"] else ""
    return (
        f"{field}: {'add it' if error['type'] == 'missing' else error['msg'].removeprefix('Value error, ')}"
    )


def _with_paths(model: Model, beside: Path) -> Model:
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
    return Path(
        os.path.normpath(next((each for each in candidates if os.access(each, os.F_OK)), candidates[1]))
    )


def read_registry_file(path: Path) -> Any:
    return read_yaml(path, retag=_keep_as_typed)


def _keep_as_typed(node: object, field: str = "") -> None:
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            _keep_as_typed(value, field if field == "extra_body" else str(key.value).strip())
    elif isinstance(node, yaml.SequenceNode):
        for member in node.value:
            _keep_as_typed(member, field)
    elif isinstance(node, yaml.ScalarNode) and node.tag in _GUESSED and _is_text(field, node.value):
        node.tag = "tag:yaml.org,2002:str"


def _is_text(field: str, typed: str) -> bool:
    if field == "extra_body":
        return not _JSON_VALUE.fullmatch(typed)
    return field in _ARGUMENTS or (field == "project" and typed.isdecimal())
