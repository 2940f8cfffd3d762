"""A checkpoint's folder of videos, and which checkpoints can stand on one curve."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Any

from stevo_plugin.scoring.curve_findings import (
    CurveProblem,
    EpochsBesideSteps,
    MadeDifferently,
    StepTakenTwice,
)
from stevo_plugin.tracking.places import Places

# A setting or an argument with such a name says which weights were loaded, so it changes along a curve.
_NAMES_WEIGHTS = re.compile(r"checkpoint|ckpt|weights|(^|_)(step|epoch)$|(lora|adapter)($|[-_](path|dir))")
_NUMBER = re.compile(r"(\d+)(k?)")


@dataclass(frozen=True)
class VideoOrigin:
    """What a manifest says made the videos, apart from the seed."""

    model: str | None
    weights: str | None
    settings: Mapping[str, Any]

    @classmethod
    def of(cls, generator: Mapping[str, Any] | None) -> "VideoOrigin | None":
        if generator is None:
            return None
        settings = {key: value for key, value in (generator.get("settings") or {}).items() if key != "seed"}
        return cls(generator.get("model"), generator.get("checkpoint"), settings)

    def lasting_values(self) -> dict[str, Any]:
        """What one training run keeps from step to step."""
        return {"model": self.model} | dict(_settings_apart_from_weights(self.settings))


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    step: int
    seed: int | None = None
    """None without a manifest."""
    origin: VideoOrigin | None = field(default=None, compare=False)
    in_epochs: bool = field(default=False, compare=False)
    empty: bool = field(default=False, compare=False)
    """It has no videos: they are late or deleted, or it holds weights."""

    @property
    def name(self) -> str:
        """The name of its run folder."""
        return f"step{self.step}-seed{self.seed}" if self.seed else f"step{self.step}"


def without_redundant_empty(
    found: Collection[Checkpoint], tracked: Collection[Checkpoint]
) -> list[Checkpoint]:
    """Keep a folder with no videos only if no other has its step, so that it never clashes."""
    kept = [each for each in found if not each.empty]
    taken_steps = {each.step for each in (*kept, *tracked)}
    tracked_folders = {each.folder for each in tracked}
    for each in found:
        same_unit = not kept or kept[0].in_epochs == each.in_epochs
        if same_unit and each.step not in taken_steps and each.folder not in tracked_folders:
            kept.append(each)
            taken_steps.add(each.step)
    return kept


def clashes(checkpoints: Sequence[Checkpoint], places: Places) -> dict[Checkpoint, CurveProblem]:
    """The later of any two whose steps cannot be on one curve, and why."""
    found: dict[Checkpoint, CurveProblem] = {}
    by_step: dict[int, list[Checkpoint]] = {}
    for each in checkpoints:
        by_step.setdefault(each.step, []).append(each)
        if each.in_epochs != checkpoints[0].in_epochs:
            found[each] = EpochsBesideSteps(_places_of(checkpoints[0], each, places))
    for step, same_step in by_step.items():
        for first, second in combinations(same_step, 2):
            if not _are_seeds(first, second):
                found[second] = StepTakenTwice(_places_of(first, second, places), step)
    return found


def other_models(checkpoints: Sequence[Checkpoint], places: Places) -> dict[Checkpoint, MadeDifferently]:
    """Those whose manifest names another model or other settings than the first manifest does."""
    described = [(each, each.origin.lasting_values()) for each in checkpoints if each.origin]
    if not described:
        return {}
    (first, usual), found = described[0], {}
    for other, values in described[1:]:
        differing = []
        for key in usual | values:
            ours, theirs = (json.dumps(each.get(key), sort_keys=True) for each in (usual, values))
            if ours != theirs and _without_step(ours, first.step) != _without_step(theirs, other.step):
                differing.append((key, ours, theirs))
        if differing:
            found[other] = MadeDifferently(_places_of(first, other, places), tuple(differing))
    return found


def _are_seeds(first: Checkpoint, second: Checkpoint) -> bool:
    known = first.seed is not None and second.seed is not None
    return known and first.seed != second.seed and first.origin == second.origin


def _places_of(first: Checkpoint, second: Checkpoint, places: Places) -> tuple[str, str]:
    return places.name(first.folder), places.name(second.folder)


def _settings_apart_from_weights(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if _NAMES_WEIGHTS.search(key.lower()):
            continue
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", each) for inner, each in _settings_apart_from_weights(value))
        elif isinstance(value, list):
            yield key, _arguments_apart_from_weights(value)
        else:
            yield key, value


def _arguments_apart_from_weights(arguments: Sequence[Any]) -> list[Any]:
    """Without such as `--ckpt PATH`."""
    kept, is_its_value = [], False
    for argument in arguments:
        flag, equals, _ = str(argument).lower().partition("=")
        if flag.startswith("-") and _NAMES_WEIGHTS.search(flag.lstrip("-")):
            is_its_value = not equals
        elif is_its_value and not flag.startswith("-"):
            is_its_value = False
        else:
            kept.append(argument)
    return kept


def _without_step(text: str, step: int) -> str:
    """So that wan_step500 and wan_step1k name one model."""

    def masked(number: re.Match[str]) -> str:
        digits, thousands = number[1].lstrip("0") or "0", "000" if number[2] else ""
        return "#" if digits + thousands == str(step) else number[0]

    return _NUMBER.sub(masked, text)
