"""Finds the keys of a task file that are misspelt or misplaced, and those that are the user's own.

Unknown keys are ignored, but a slip in one of these would change the scores in silence.
"""

from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache
from pathlib import Path

from stevo_plugin.errors import SetupError

_OUR_KEYS = {"id", "level", "scene", "category", "prompts", "camera_control", "evaluation", "stevo_derived"}
_PROMPT_KEYS = ("video_wm", "prompts", "prompts.video_wm")
_SCORING_KEYS = ("hiding", "expected_process")
_OPTIONAL_KEYS = ("scene", "category", "prompts.camera_WM", "prompts.video_WM_visible")


def refuse_misspelt_keys(file: Path, evaluation: Mapping[str, object]) -> None:
    for key in evaluation:
        meant = _key_meant_by(key)
        if meant and meant not in evaluation:
            raise SetupError(f"{file}: `evaluation.{key}` is not a key. Write `{meant}`.")


def refuse_misplaced_keys(file: Path, content: Mapping[str, object]) -> None:
    """Written with its dot, as messages name it, or not indented under an `evaluation:` that stays empty."""
    left_empty = "evaluation" in content and content["evaluation"] is None
    for key in _SCORING_KEYS:
        if f"evaluation.{key}" in content or (left_empty and key in content):
            raise SetupError(f"{file}: `{key}` would be ignored. Indent `{key}:` under a line `evaluation:`.")


def stray_keys(content: Mapping[str, object], evaluation: Mapping[str, object]) -> tuple[str, ...]:
    """Not indented, or under the wrong or a misspelt heading. They may be the user's own, so they stay."""
    written = list(content)
    for heading, members in content.items():
        if isinstance(members, dict) and heading != "evaluation" and _is_our_heading(heading):
            written += map(str, members)
    meant = dict.fromkeys(_key_meant_by(key) for key in written)
    return tuple(key for key in meant if key and key not in evaluation)


def unread_keys(content: Mapping[str, object]) -> tuple[tuple[str, str], ...]:
    """Each key that looks like an optional one that the file lacks, with that one, as `heading.key`."""
    written = [key for key in content if "." not in key]
    for heading, members in content.items():
        if isinstance(members, dict) and _is_our_heading(heading):
            written += [f"{heading}.{str(key).strip()}" for key in members]
    dotted = [key for key in content if "." in key]
    pairs = ((key, _optional_key_meant_by(key.rpartition(".")[2])) for key in (*written, *dotted))
    return tuple((key, meant) for key, meant in pairs if meant and meant not in written)


@cache
def _optional_key_meant_by(name: str) -> str | None:
    by_name = {key.rpartition(".")[2].lower(): key for key in _OPTIONAL_KEYS}
    close = get_close_matches(name.lower(), by_name, cutoff=0.85)
    return by_name[close[0]] if close else None


def _is_our_heading(heading: str) -> bool:
    """What stands under a heading of the user's own is theirs."""
    return heading in ("prompts", "camera_control") or heading.lower().startswith("eval")


@cache
def _key_meant_by(key: str) -> str | None:
    close = get_close_matches(key.lower(), _SCORING_KEYS, cutoff=0.8)
    return close[0] if close else None


def own_keys(content: Mapping[str, object]) -> dict[str, object]:
    """What a task file holds for its model alone: other top-level keys, and camera data that is no pose."""
    own = {key: value for key, value in content.items() if key not in _OUR_KEYS}
    control = content.get("camera_control")
    if isinstance(control, dict):
        own |= {f"camera_control.{key}": value for key, value in control.items() if is_camera_data(value)}
    return own


def is_camera_data(value: object) -> bool:
    """A list of texts is taken for a pose that was typed as a list."""
    if isinstance(value, list):
        return not any(isinstance(member, str) for member in value)
    return isinstance(value, dict)


def is_camera_task(content: Mapping[str, object], prompts: Mapping[str, object]) -> bool:
    """It has poses or keys of its own, and none that looks like a misspelt or misplaced prompt."""
    own = own_keys(content)
    if any(get_close_matches(key.lower(), _PROMPT_KEYS, cutoff=0.75) for key in (*own, *prompts)):
        return False
    control = content.get("camera_control")
    return bool(own) or (isinstance(control, dict) and any(control.values()))
