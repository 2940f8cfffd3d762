"""What a folder that the reference wrote says in its reports and leaves out of its summary."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stevo_plugin.benchmark.hiding import hiding_of
from stevo_plugin.criteria.protocols import CRITERIA
from stevo_plugin.results.layout import report_name, task_folder
from stevo_plugin.results.parsing import REFERENCE_SLUG, find_judging
from stevo_plugin.results.report_files import read_report_file, reported_verdicts, responses_key
from stevo_plugin.results.run import Judging, Result, Run, TaskEntry, slug_of
from stevo_plugin.voting.tally import Tally


def adopt_reference_reports(run: Run) -> None:
    """Fill in the judge, the tallies, the videos and the kind of hiding."""
    judges: dict[str, Counter[str]] = {name: Counter() for name in CRITERIA}
    reports = {task_id: list(_reports(run, task_id)) for task_id in run.tasks}
    # Before its first verdict, a version B summary looks like version A's.
    if not run.judgings and any(
        slug or name == "physics" for each in reports.values() for name, slug, _ in each
    ):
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
        stem = report_name(criterion).removesuffix(".json")
        for path in sorted(task_folder(run.folder, task_id).glob(f"{stem}*.json")):
            tag = path.stem.removeprefix(stem)
            if (not tag or tag.startswith("__")) and (report := read_report_file(path)):
                yield criterion, tag.removeprefix("__") or None, report


def _adopt_verdicts(run: Run, criterion: str, slug: str | None, task_id: str, report: dict[str, Any]) -> None:
    verdicts = reported_verdicts(criterion, report)
    judging = find_judging(run, criterion, slug)
    if not verdicts:
        # When its judge failed, the reference copied a stub's nulls into the summary as false.
        is_stub = all(report.get(name, False) is None for name in CRITERIA[criterion].verdict_names)
        if (
            is_stub
            and judging
            and (stored := judging.results.get(task_id))
            and not any(stored.verdicts.values())
        ):
            del judging.results[task_id]
        return
    if judging is None:
        judging = Judging(criterion, slug or REFERENCE_SLUG)
        run.judgings.append(judging)
    result = judging.results.setdefault(task_id, Result(imported=True))
    result.verdicts = verdicts | result.verdicts
    for name, verdict in verdicts.items():
        votes = [
            bool(vote.get(name)) for vote in report.get(responses_key(name)) or [] if isinstance(vote, dict)
        ]
        votes = votes or [verdict]
        result.tallies[name] = Tally(sum(votes), len(votes), len(votes))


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
