"""The options that would judge more videos as a run was judged, as far as its summary records them."""

from collections.abc import Mapping
from typing import Any

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.prompts import Rubrics
from stevo_plugin.errors import SetupError
from stevo_plugin.judges import DEFAULT_JUDGE, make_judge
from stevo_plugin.options import OPTIONS
from stevo_plugin.runs.run import Run
from stevo_plugin.runs.summary_format import EnsembleRecord, JudgeRecord, judge_names

_RECORDED_SETTINGS = ("fps", "frames", "resolution", "thinking")


def judge_options(run: Run) -> dict[str, Any]:
    """By the options' names. One that was left at its default is not among them."""
    records = _records(run)
    if not records:
        return {}
    panels = {criterion: judge_names(record) for criterion, record in records.items()}
    usual = max(panels.values(), key=list(panels.values()).count)
    options: dict[str, Any] = {}
    if usual != [DEFAULT_JUDGE]:
        options["judge"] = usual
    if others := [f"{name}={judge}" for name, panel in panels.items() if panel != usual for judge in panel]:
        options["criterion-judge"] = others
    for criterion, record in records.items():
        if record["screening"]:  # it votes once and has no settings, whatever the options were
            continue
        if record["ensemble_size"] != OPTIONS["ensemble-size"].default:
            options["ensemble-size"] = record["ensemble_size"]
        if record["ensemble_mode"] != run.criteria[criterion].mode:
            options["ensemble-mode"] = record["ensemble_mode"]
        for judge in record["judges"]:
            options |= changed_settings(judge)
    return options


def unrecorded_options(run: Run) -> list[str]:
    """The names of those that the run was judged with, and whose values its summary does not keep."""
    records, built_in = _records(run), Rubrics()
    names = []
    if run.by_authors:
        names.append("reference")
    elif any(
        record["rubrics"] != built_in.digest(CRITERIA[name])
        for name, record in records.items()
        if name in CRITERIA
    ):
        names.append("rubrics")
    if any(name in run.extra_criteria for name in records):
        names.append("extra-criteria")
    return names


def _records(run: Run) -> Mapping[str, EnsembleRecord]:
    return {name: each.settings for name, each in run.active_in_order.items() if each.settings}


def changed_settings(judge: JudgeRecord) -> dict[str, Any]:
    """A default must not be spelt out: given a rate, a judge no longer raises it to see a short hiding."""
    try:
        defaults = make_judge(f"{judge['provider']}:{judge['model']}").fingerprint()
    except SetupError:  # the user's own judge, which is not installed here
        defaults = {}
    recorded = {name: judge["settings"].get(name) for name in _RECORDED_SETTINGS}
    return {name: value for name, value in recorded.items() if value not in (None, defaults.get(name))}
