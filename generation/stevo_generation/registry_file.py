"""Reads models.yaml so that what is handed on to a model stays as it was typed.

YAML would otherwise turn `16:9` into 969, `off` into false and `1.10` into 1.1.
"""

import re
from pathlib import Path
from typing import Any

import yaml

from stevo_plugin.documents import read_yaml

_ARGUMENTS = ("extra_args", "daemon_args")
_GUESSED = {f"tag:yaml.org,2002:{kind}" for kind in ("bool", "int", "float", "timestamp")}
_JSON_VALUE = re.compile(r"true|false|-?(0|[1-9]\d*)(\.\d+)?(e[+-]\d+)?", re.IGNORECASE)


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
