"""The formats of the reference, which is the authors' own program: its statistics, its stub reports,
and what its reports say that its summary leaves out.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from stevo_plugin.benchmark.hiding import hiding_of
from stevo_plugin.benchmark.submission import Case
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.criterion import Verdicts
from stevo_plugin.criteria.protocols import QUESTIONS
from stevo_plugin.runs.layout import (
    read_report_file,
    report_name,
    reported_responses,
    reported_verdicts,
    task_folder,
)
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import Judging, Run, TaskEntry
from stevo_plugin.voting.ensemble import Tally

# Version A's summary does not name its judge. Its reports do; this is its default.
REFERENCE_SLUG = "gemini__gemini-3-1-pro-preview"


def slug_of(judges: Iterable[tuple[str, str]]) -> str:
    """The reference's name for a provider and model, made safe for a file name; a panel's are joined."""
    unsafe = str.maketrans("./\\", "---")
    return "+".join(f"{provider}__{model}".translate(unsafe) for provider, model in judges)


def reference_averages(
    rows: Sequence[Verdicts], questions: Iterable[str], withheld: Container[str] = ()
) -> dict[str, Any]:
    """The reference's statistics: plain means of the raw fields, and null for those that are `withheld`."""
    fields: Mapping[str, str] = {
        **{f"avg_{name}": name for name in questions if name != "state_evol"},
        "avg_control_success": "control_success",
        "avg_state_evol_success": "state_evol",
        "avg_task_success": "task_success",
    }
    block: dict[str, Any] = {"num_tasks": len(rows)}
    for key, name in fields.items():
        values = [value for row in rows if (value := row.get(name)) is not None]
        block[key] = sum(values) / len(values) if values and name not in withheld else None
    return block


def stub_of(case: Case, criterion: str, started_in: Path) -> dict[str, Any]:
    """A report with null verdicts, for a task that is opened for labelling before any judging."""
    stub: dict[str, Any] = {"task_id": case.id}
    if criterion == "control" and case.task:
        stub["video_WM_prompt"] = case.task.video_prompt
    stub["wm_video"] = shown_video_path(case, started_in)
    if criterion not in ("artifact", "state"):
        stub["requested_occlusion"] = case.requested_occlusion
    if criterion == "control":
        stub["requested_trigger"] = case.requested_trigger
    return stub | dict.fromkeys(CRITERIA[criterion].verdict_names) | {"notes": ""}


def shown_video_path(case: Case, started_in: Path) -> str:
    """Reports name a video from where the command was started."""
    assert case.video is not None
    return case.video.as_posix().removeprefix(f"{started_in.as_posix().rstrip('/')}/")


def implied_protocol(run: Run) -> str:
    labelled = {
        name for task in run.tasks.values() for labels in task.annotations.values() for name in labels
    }
    if "physics" in run.active or "physical_inaccuracy" in labelled:
        return "physics"
    return "physics" if run.by_judge and not {"artifact", "coherence"} & run.active.keys() else "paper"


def adopt_reference_reports(run: Run) -> None:
    """Fill in the judge, the tallies, the videos and the kind of hiding."""
    judges: dict[str, Counter[str]] = {name: Counter() for name in CRITERIA}
    reports = {task_id: list(_reports(run, task_id)) for task_id in run.tasks}
    # Before its first verdict, a version B summary looks like version A's.
    version_b = any(slug or name == "physics" for each in reports.values() for name, slug, _ in each)
    if version_b and not run.judgings:
        run.by_judge, run.protocol_name = True, "physics"
    for task in run.tasks.values():
        for criterion, slug, report in reports[task.id]:
            _describe_task(run, task, report)
            if run.by_judge != (slug is not None):
                continue
            _adopt_verdicts(run, criterion, slug, task.id, report)
            if report.get("provider") and report.get("model"):
                judges[criterion][slug_of([(report["provider"], report["model"])])] += 1
    run.judgings = [judging for judging in run.judgings if judging.results]
    for judging in run.judgings:
        if not run.by_judge and judges[judging.criterion]:
            judging.slug = judges[judging.criterion].most_common(1)[0][0]


def _reports(run: Run, task_id: str) -> Iterator[tuple[str, str | None, dict[str, Any]]]:
    for criterion in CRITERIA:
        stem = report_name(CRITERIA[criterion]).removesuffix(".json")
        for path in sorted(task_folder(run.folder, task_id).glob(f"{stem}*.json")):
            tag = path.stem.removeprefix(stem)
            if (not tag or tag.startswith("__")) and (report := read_report_file(path)):
                yield criterion, tag.removeprefix("__") or None, report


def _adopt_verdicts(run: Run, criterion: str, slug: str | None, task_id: str, report: dict[str, Any]) -> None:
    verdicts = reported_verdicts(CRITERIA[criterion], report)
    judging = run.judging(criterion, slug)
    if not verdicts:
        if judging:
            _drop_copied_stub(judging, task_id, report)
        return
    if judging is None:
        judging = Judging(criterion, slug or REFERENCE_SLUG)
        run.judgings.append(judging)
    result = judging.results.setdefault(task_id, Result(CRITERIA[criterion], imported=True))
    result.verdicts = verdicts | result.verdicts
    for name, verdict in verdicts.items():
        responses = reported_responses(QUESTIONS[name], report)
        votes = [bool(response.get(name)) for response in responses] or [verdict]
        result.tallies[name] = Tally(sum(votes), len(votes), len(votes))


def _drop_copied_stub(judging: Judging, task_id: str, report: dict[str, Any]) -> None:
    """When its judge failed, the reference copied a stub's nulls into the summary as false."""
    is_stub = all(report.get(name, False) is None for name in CRITERIA[judging.criterion].verdict_names)
    stored = judging.results.get(task_id)
    if is_stub and stored and not any(stored.verdicts.values()):
        del judging.results[task_id]


def _describe_task(run: Run, task: TaskEntry, report: dict[str, Any]) -> None:
    if isinstance(video := report.get("wm_video"), str) and video and task.video is None:
        task.video = _locate(video, run.folder)
    if isinstance(prompt := report.get("video_WM_prompt"), str):
        task.prompt = prompt
    if isinstance(request := report.get("requested_occlusion"), str):
        task.occlusion = hiding_of(request)
    if isinstance(camera := report.get("camera_controlled"), bool):
        run.camera = camera


def _locate(video: str, run_folder: Path) -> Path:
    """The path is relative to wherever the reference was started, most often above the run folder."""
    candidates = [base / video for base in (*run_folder.parents, Path.cwd())]
    return next((path for path in candidates if path.is_file()), candidates[-1])
