"""Checks a request against the vendor's own description of it, which our clients were not written from.

Vertex publishes a schema. For the other services, their SDKs' types stand in for one.
"""

import json
import re
import types
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Literal, NotRequired, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict

from tests.support.judge_services.calls import Rejected, require

_JSON_TYPES = {"string": str, "boolean": bool, "integer": int, "number": int | float, "any": object}
# The SDK has no type for a whole request. These are the fields that its own converter writes.
_GEMINI_FIELDS = {
    "contents",
    "generationConfig",
    "systemInstruction",
    "serviceTier",
    "safetySettings",
    "store",
}


def camel(name):
    return re.sub(r"_(.)", lambda match: match[1].upper(), name)


def check_vertex(body, request="GenerateContentRequest"):
    _check_discovered(body, {"$ref": f"GoogleCloudAiplatformV1beta1{request}"}, "request")


@cache
def _vertex_schemas():
    package = Path(find_spec("googleapiclient").origin).parent
    return json.loads((package / "discovery_cache/documents/aiplatform.v1beta1.json").read_bytes())["schemas"]


def _check_discovered(value, schema, where):
    schema = _vertex_schemas()[schema["$ref"]] if "$ref" in schema else schema
    kind = {"object": dict, "array": list, **_JSON_TYPES}[schema["type"]]
    require(isinstance(value, kind), f"Invalid value at '{where}': not of type {schema['type']}.")
    require("enum" not in schema or value in schema["enum"], f"Invalid value at '{where}'.")
    if kind is list:
        for each in value:
            _check_discovered(each, schema["items"], where)
    if kind is dict:
        for name, each in value.items():
            field = schema.get("properties", {}).get(camel(name), schema.get("additionalProperties"))
            require(field, f"Invalid JSON payload received. Unknown name \"{name}\" at '{where}'.")
            _check_discovered(each, field, f"{where}.{name}")


def gemini_types():
    return resolve_name("google.genai.types")


def check_gemini(body):
    require(set(body) <= _GEMINI_FIELDS, f"Unknown names: {set(body) - _GEMINI_FIELDS}")
    try:
        gemini_types().GenerationConfig.model_validate(body.get("generationConfig", {}))
        for content in body["contents"]:
            gemini_types().Content.model_validate(content)
    except ValueError as error:
        raise Rejected(f"Invalid JSON payload received. {error}") from None


def check_typed(body, typed_dict):
    """`typed_dict` names a TypedDict of the openai or anthropic SDK, as `module:Class`."""
    problem = _problem(body, resolve_name(typed_dict), "request")
    require(problem is None, problem)


@cache
def _fields(typed_dict):
    hints = get_type_hints(typed_dict, include_extras=True)
    return hints, {name for name, hint in hints.items() if get_origin(hint) is Required}


def _problem(value, hint, where):
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Required, NotRequired, Annotated):
        return _problem(value, arguments[0], where)
    if origin in (Union, types.UnionType):
        problems = []
        for each in arguments:
            problems.append(_problem(value, each, where))
            if problems[-1] is None:
                return None
        # The member that matched furthest explains the refusal best.
        return max(problems, key=lambda problem: (problem.count("."), "Unknown" in problem))
    invalid = f"Invalid value at {where}"
    if origin is Literal:
        return None if value in arguments else invalid
    if is_typeddict(hint):
        if not isinstance(value, dict):
            return invalid
        hints, required = _fields(hint)
        if unknown := value.keys() - hints:
            return f"Unknown parameter: {where}.{min(unknown)}"
        if missing := required - value.keys():
            return f"Field required at {where}: {min(missing)}"
        problems = (_problem(each, hints[name], f"{where}.{name}") for name, each in value.items())
        return next(filter(None, problems), None)
    if origin is None:
        return None if isinstance(value, int | float if hint is float else hint) else invalid
    if issubclass(origin, Mapping):
        return None if isinstance(value, dict) else invalid
    if not isinstance(value, list):
        return invalid
    return next(filter(None, (_problem(each, arguments[0], where) for each in value)), None)
