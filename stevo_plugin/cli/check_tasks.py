"""`stevo check --tasks DIR` with no outputs: what the judges will be told of each task, and its slips."""

from collections.abc import Iterator, Sequence

from stevo_plugin.benchmark.dataset import ensure_tasks
from stevo_plugin.benchmark.findings import StrayTaskKey
from stevo_plugin.benchmark.submission import Case, Submission, case_without_video
from stevo_plugin.benchmark.task import Task, load_tasks
from stevo_plugin.benchmark.task_check import slips_in
from stevo_plugin.benchmark.task_findings import PlaceholderText
from stevo_plugin.criteria.criterion import Criterion
from stevo_plugin.errors import SetupError, VideoError
from stevo_plugin.evaluation.settings import Settings
from stevo_plugin.reporting.submission import submission_finding_text
from stevo_plugin.reporting.tasks import briefing_lines, task_finding_text
from stevo_plugin.text import counted
from stevo_plugin.video.check import check_frame


def check_tasks(settings: Settings) -> tuple[list[str], bool]:
    """The lines to print, and whether every task can be used."""
    cases, control = _chosen_cases(settings), settings.criterion("control")
    lines = ["What the judges will be told:"]
    errors: list[str] = []
    warnings: list[str] = []
    for case in cases:
        task = case.task
        assert task is not None
        lines += ["", *briefing_lines(case, control)]
        if problem := frame_problem(task):
            errors.append(f"{task.id}: {problem}")
        for slip in slips_in(task, camera=case.camera):
            found = errors if isinstance(slip, PlaceholderText) else warnings
            found.append(task_finding_text(slip))
        warnings += [submission_finding_text(StrayTaskKey(key, (task.id,))) for key in task.stray_keys]
    lines += ["", *(f"WARNING {text}" for text in warnings), *(f"ERROR {text}" for text in errors)]
    lines += [
        *_totals(cases, control),
        f"{counted(len(errors), 'error')}, {counted(len(warnings), 'warning')}.",
    ]
    return lines, not errors


def frame_problem(task: Task) -> str | None:
    if task.frame is None:
        fix = "Run `stevo fetch`" if task.released else f"Add it as {task.file.stem}_init_frame.png"
        return f"There is no initial frame beside {task.file}. {fix}."
    try:
        check_frame(task.frame)
    except VideoError as error:
        return f"{task.frame}: {error}"
    return None


def _chosen_cases(settings: Settings) -> list[Case]:
    ensure_tasks(settings.tasks, download=settings.download_tasks)
    tasks = load_tasks(settings.tasks)
    camera = settings.camera == "on"
    cases = tuple(case_without_video(task, camera=camera or task.camera_only) for task in tasks.values())
    submission = Submission(settings.tasks, settings.tasks.name, cases, camera, camera_reason="", tasks=tasks)
    chosen = settings.selected(submission)
    if not chosen:
        raise SetupError(f"The options select none of the tasks in {settings.tasks}. Widen the selection.")
    return [case for case in cases if case.id in chosen]


def _totals(cases: Sequence[Case], control: Criterion) -> Iterator[str]:
    yield f"{counted(len(cases), 'task')} in {counted(len({case.scene for case in cases}), 'scene')}."
    in_view = sum(control.facts(case)["requested_occlusion"] == "none" for case in cases)
    untriggered = sum(control.facts(case)["requested_trigger"] == "none" for case in cases)
    yield f"By rule, observation control passes on {in_view} and action control on {untriggered}."
