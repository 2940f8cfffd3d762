"""A task, and the ids that tie its variants together."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from stevo_plugin.benchmark.categories import category_of

_VARIANT_SUFFIXES = ("_cardboard", "_curtain", "_lightoff")
_BASELINE_SUFFIX = "_00"


def base_id(task_id: str) -> str:
    """The id without its occlusion suffix: what a camera model's video is named after."""
    suffix = next((suffix for suffix in _VARIANT_SUFFIXES if task_id.endswith(suffix)), "")
    return task_id.removesuffix(suffix)


@cache
def scene_of(task_id: str) -> str:
    """The cluster for statistics. A baseline shares its frame and process with the scene's variants."""
    return base_id(task_id).removesuffix(_BASELINE_SUFFIX)


def is_baseline(task_id: str) -> bool:
    return task_id.endswith(_BASELINE_SUFFIX)


@dataclass(frozen=True)
class Task:
    id: str
    level: int | None
    file: Path
    frame: Path | None
    video_prompt: str
    camera_prompt: str = ""
    end_state: str = ""
    """`evaluation.init2final_edit_prompt`; empty where the task has none."""
    prompts: Mapping[str, str] = field(default_factory=dict)
    """Every text under `prompts`, by key, for a generator's `prompt_field`."""
    poses: Mapping[str, str] = field(default_factory=dict)
    """The pose strings under `camera_control` that are present, by key."""

    @property
    def category(self) -> str:
        return category_of(self.level)
