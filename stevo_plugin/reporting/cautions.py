"""Cautions about a score or a comparison, in words."""

from collections.abc import Mapping
from typing import Any, assert_never

from stevo_plugin.reporting.differences import short_value
from stevo_plugin.scoring.cautions import (
    Caution,
    DoubtfulVerdicts,
    HidingMayBeUnseen,
    ImportedVerdicts,
    JudgeVersionChanged,
    PredictionsDiffer,
    PromptsDiffer,
    SeedsAreCheckpoints,
    SeedsShareVideos,
)
from stevo_plugin.scoring.differences import setting_value
from stevo_plugin.text import counted, some


def caution_text(caution: Caution) -> str:
    match caution:
        case ImportedVerdicts():
            return (
                f"There are imported verdicts on {counted(caution.tasks, 'task')} of {caution.run}: the "
                "reference cast them, under rubrics and settings that it did not record."
            )
        case DoubtfulVerdicts():
            tasks = counted(len(caution.task_ids), "task")
            return f"On {tasks} of {caution.run} ({some(caution.task_ids)}): {caution.warning}"
        case JudgeVersionChanged():
            versions = f"{some(caution.ours)} against {some(caution.theirs)}"
            return f"The judge's reported model version changed: {versions}."
        case PredictionsDiffer():
            tasks = counted(len(caution.task_ids), "task")
            return f"The judge was given different predictions on {tasks}: {some(caution.task_ids)}."
        case HidingMayBeUnseen():
            return (
                f"In {caution.run} the judge's frames could miss a brief hiding. It found none on "
                f"{counted(len(caution.task_ids), 'task')}: {some(caution.task_ids)}. Repeat that run's "
                "command with this release and no --stevo-fps, which asks again only about videos whose "
                "hiding the judge was not shown."
            )
        case PromptsDiffer():
            used = "was made from those" if caution.other_is_known else "does not record which it used"
            return (
                f"{caution.rewritten} was not made from the tasks' own prompts, and {caution.other} "
                f"{used}. A difference in score may come from the prompts and not the model."
            )
        case SeedsAreCheckpoints():
            made = "; ".join(f"{name}: {generator_text(each)}" for name, each in caution.generators)
            return (
                f"These runs are averaged as seeds, but are different checkpoints ({made}). Gate each one "
                "alone, or follow them with `stevo track`."
            )
        case SeedsShareVideos():
            return f"The seeds {caution.first} and {caution.second} share {counted(caution.videos, 'video')}."
        case _:
            assert_never(caution)


def generator_text(generator: Mapping[str, Any] | None) -> str | None:
    """What made the videos, in a few words."""
    made = generator or {}
    parts = [str(made["model"])] if made.get("model") else []
    parts += [f"{key} {made[key]}" for key in ("checkpoint", "step", "seed") if made.get(key) is not None]
    parts += [
        f"{key}={short_value(setting_value(value))}" for key, value in (made.get("settings") or {}).items()
    ]
    if (own := made.get("benchmark_prompts")) is not None:
        parts.append("the tasks' own prompts" if own else "prompts that are not the tasks' own")
    return ", ".join(parts) or None
