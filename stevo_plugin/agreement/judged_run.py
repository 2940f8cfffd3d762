"""One judge's part of a run: what it cost, and the commands that judge its state items again."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stevo_plugin.agreement.raters import judge_name
from stevo_plugin.runs.judged_with import changed_settings
from stevo_plugin.runs.layout import SUMMARY
from stevo_plugin.runs.run import Run
from stevo_plugin.runs.summary_format import judge_names
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.text import short_path

_INDIVISIBLE = {"imported", "several_judges", "all_stored", "no_verdicts", "unfinished"}


@dataclass(frozen=True)
class JudgedRun:
    """One judge's part of a run."""

    path: Path
    """As the user named the run."""
    whole: Run
    """All that the folder holds, which is what its cost covers."""
    run: Run
    """The verdicts and tasks to compare."""

    @property
    def judge(self) -> str:
        return judge_name(self.run)


def cost_of(side: JudgedRun) -> dict[str, Any]:
    """A folder records one total. `caveats` has each reason why that is not this judge's price."""
    usage = side.whole.usage
    videos = {
        task_id
        for judging in side.run.active.values()
        for task_id, result in judging.results.items()
        if result.verdicts
    }
    caveats = _cost_caveats(side)
    if not videos:
        caveats.append("no_verdicts")
    elif not AnswerTable([side.run], sample_only=True).finished:
        caveats.append("unfinished")
    cost: dict[str, Any] = {"usd": usage.cost_usd, "calls": usage.calls}
    if "imported" in caveats and not usage.calls:
        cost = {"usd": None, "calls": None}
    cost |= {"videos": len(videos), "usd_per_video": None, "calls_per_video": None, "caveats": caveats}
    if _INDIVISIBLE.isdisjoint(caveats):
        cost["calls_per_video"] = usage.calls / len(videos)
        if usage.cost_usd is not None:
            cost["usd_per_video"] = usage.cost_usd / len(videos)
    return cost


def _cost_caveats(side: JudgedRun) -> list[str]:
    whole, usage = side.whole, side.whole.usage
    results = [result for judging in whole.judgings for result in judging.results.values()]
    imported = any(result.imported for result in results)
    caveats = ["imported"] if imported else []
    if usage.cost_usd is None:
        caveats.append("no_price")
    if whole.has_rival_judges or any(slug not in side.run.slugs for slug in whole.slugs):
        caveats.append("several_judges")
    if usage != whole.latest_usage:
        caveats.append("several_commands")
    votes = sum(tally.cast for result in results for tally in result.last_with_votes.tallies.values())
    bought = usage.calls - usage.failed_calls
    if bought < votes and not imported:
        caveats.append("partly_stored" if bought else "all_stored")
    return caveats


def adopting_commands(first: JudgedRun, second: JudgedRun) -> list[str]:
    """What judges `second`'s state again, under `first`'s predictions."""
    adopt = _state_command(second, f"predictions={_shortened(first.path)}")
    if first.run.active["state"] is first.whole.active["state"]:
        return [adopt]
    # A folder gives the predictions of its latest judge, and stored votes make that `first` at no cost.
    return [_state_command(first, "offline"), adopt]


def _state_command(side: JudgedRun, last: str) -> str:
    run, settings = side.whole, side.run.active["state"].settings
    assert settings is not None  # only this program's verdicts have predictions
    options = [f"outputs={_shortened(run.outputs) if run.outputs else 'OUTPUTS'}"]
    if folders := [task.frame.parent.parent for task in run.current if task.frame]:
        options.append(f"tasks={_shortened(Path(os.path.commonpath(folders)))}")
    if side.path.is_file() and side.path.name != SUMMARY:  # a summary that was copied out of its folder
        options.append(f"run-name={side.path.stem}")
    else:
        options += [f"run-dir={_shortened(run.folder.parent)}", f"run-name={run.folder.name}"]
    options += [f"judge={name}" for name in judge_names(settings)]
    changed = {name: value for judge in settings["judges"] for name, value in changed_settings(judge).items()}
    options += [f"{name}={value}" for name, value in changed.items()]
    options.append(f"ensemble-size={settings['ensemble_size']}")
    if settings["ensemble_mode"] != run.criteria["state"].mode:
        options.append(f"ensemble-mode={settings['ensemble_mode']}")
    if run.camera is not None:
        options.append(f"camera={'on' if run.camera else 'off'}")
    if run.sample is not None:
        options.append(f"sample={len(run.sample)}")
    return shlex.join(["pytest", *(f"--stevo-{each}" for each in (*options, "criteria=state", last))])


def _shortened(path: Path) -> str:
    return short_path(path, Path.cwd())
