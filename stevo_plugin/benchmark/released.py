"""Telling the tasks that the benchmark's authors released from a user's own."""

from collections.abc import Iterable
from pathlib import Path

from stevo_plugin.digests import json_sha256

RELEASED_TASKS = 221
RELEASED_SCENES = 85
"""A camera model makes one video for each."""
RELEASED_CATEGORIES = frozenset(
    {"scalar_state", "scalar_state_change", "kinematics", "spatial_kinematics", "relational_state"}
    | {"structural_transformation", "transformational_state_change", "causal_mechanism", "causal_reasoning"}
    | {"human_behavior", "animal"}
)
"""The `category` strings of their files. They are inconsistent, so a task's level decides instead."""

_SETS = ("image_implied", "simple_trigger")
# By their count, the start of the SHA-256 of the sorted ids.
_IDS_DIGESTS = {RELEASED_TASKS: "9c6d826bf51f1800", RELEASED_SCENES: "0ef7b4893326bf17"}


def are_released_ids(ids: Iterable[str]) -> bool:
    """Whether these are the ids of all the released tasks, or of all their scenes, and no others."""
    ordered = sorted(ids)
    return len(ordered) in _IDS_DIGESTS and json_sha256(ordered).startswith(_IDS_DIGESTS[len(ordered)])


def is_released_file(file: Path, category: str) -> bool:
    """By its place and its `category`, which tell it in a part of the dataset, or beside a user's tasks."""
    return file.parent.parent.name in _SETS and category in RELEASED_CATEGORIES
