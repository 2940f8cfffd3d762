"""Slips in task files that are valid, and would be scored otherwise than their author means."""

from dataclasses import dataclass
from typing import Literal

from stevo_plugin.benchmark.task import Hiding


@dataclass(frozen=True)
class PlaceholderText:
    task_ids: tuple[str, ...]
    key: str
    kind: Literal["placeholder_text"] = "placeholder_text"


@dataclass(frozen=True)
class NothingHidden:
    """Neither the prompt nor `evaluation.hiding` says anything of hiding."""

    task_ids: tuple[str, ...]
    kind: Literal["nothing_hidden"] = "nothing_hidden"


@dataclass(frozen=True)
class HidingNotAsked:
    task_ids: tuple[str, ...]
    declared: Hiding
    kind: Literal["hiding_not_asked"] = "hiding_not_asked"


@dataclass(frozen=True)
class HidingContradicted:
    """The judges look for one kind of hiding, or none, and the prompt describes another."""

    task_ids: tuple[str, ...]
    declared: Hiding
    described: Hiding
    kind: Literal["hiding_contradicted"] = "hiding_contradicted"


@dataclass(frozen=True)
class VisiblePromptHides:
    task_ids: tuple[str, ...]
    kind: Literal["visible_prompt_hides"] = "visible_prompt_hides"


@dataclass(frozen=True)
class ActionWithoutTrigger:
    """`video_WM` asks for an action, and there is no `camera_WM` for the judges to look for."""

    task_ids: tuple[str, ...]
    words: str
    """The action of the first of these tasks."""
    kind: Literal["action_without_trigger"] = "action_without_trigger"


@dataclass(frozen=True)
class TriggerNotAsked:
    """The judges look for `camera_WM`, of which a text model's prompt says nothing."""

    task_ids: tuple[str, ...]
    kind: Literal["trigger_not_asked"] = "trigger_not_asked"


@dataclass(frozen=True)
class KeyNotRead:
    """A key that looks like a misspelt or misplaced one of ours."""

    task_ids: tuple[str, ...]
    written: str
    meant: str
    kind: Literal["key_not_read"] = "key_not_read"


@dataclass(frozen=True)
class KeyHoldsNoName:
    task_ids: tuple[str, ...]
    key: str
    kind: Literal["key_holds_no_name"] = "key_holds_no_name"


@dataclass(frozen=True)
class CategoryIgnored:
    """A user's task has one of the benchmark's own `category` strings."""

    task_ids: tuple[str, ...]
    category: str
    kind: Literal["category_ignored"] = "category_ignored"


TaskFinding = (
    PlaceholderText
    | NothingHidden
    | HidingNotAsked
    | HidingContradicted
    | VisiblePromptHides
    | ActionWithoutTrigger
    | TriggerNotAsked
    | KeyNotRead
    | KeyHoldsNoName
    | CategoryIgnored
)
