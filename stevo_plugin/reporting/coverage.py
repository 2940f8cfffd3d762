"""How much of a run was judged, in words."""

from collections.abc import Iterator, Sequence

from stevo_plugin.reporting.cautions import caution_text, generator_text
from stevo_plugin.reporting.notices import notice_text
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.cautions import doubtful_verdicts, seed_warnings
from stevo_plugin.scoring.coverage import coverage, is_complete
from stevo_plugin.scoring.notices import input_warnings
from stevo_plugin.scoring.parts import scored_part
from stevo_plugin.text import counted, some


def coverage_line(run: Run) -> str:
    part = scored_part(run)
    covered = coverage(part)
    counts = [f"{covered['tasks_judged']} of {covered['tasks_expected']} tasks judged"]
    if covered["missing"]:
        counts.append(f"{len(covered['missing'])} without a video")
    if covered["errors"]:
        counts.append(f"{counted(len(covered['errors']), 'item')} in error")
    if pending := covered.get("pending"):
        counts.append(f"{counted(pending, 'item')} pending")
    if unfinished := covered.get("unfinished"):
        counts.append(f"{counted(unfinished, 'item')} unfinished")
    sentences = [f"Coverage: {', '.join(counts)}."]
    if run.sample is not None:
        sentences.append(f"They are a sample of the {len(run.expected)}.")
    if not run.screening:
        subject = "run" if run.sample is None else "sample"
        sentences.append(f"The {subject} is {'complete' if is_complete(part) else 'not complete'}.")
    return " ".join(sentences)


def coverage_notes(runs: Sequence[Run]) -> Iterator[str]:
    """`runs` are the seeds of one model."""
    for run in runs:
        yield from _notes_on(run)
    if len(runs) > 1:
        yield f"The {len(runs)} runs count as seeds of one model, averaged within each task."
        yield from (f"Warning: {caution_text(each)}" for each in seed_warnings(runs))


def _notes_on(whole: Run) -> Iterator[str]:
    run = scored_part(whole)
    covered = coverage(run)
    judges = list(dict.fromkeys(judging.slug for judging in run.active.values()))
    judged = f"{covered['tasks_judged']} of {counted(covered['tasks_expected'], 'task')} judged"
    if judges:
        judged += f" by {some(judges)}"
    yield f"{run.name}: {judged}, {run.protocol_name} protocol ({_extent(run, len(whole.expected))})."
    if made := generator_text(run.generator):
        yield f"Made by: {made}."
    if others := [slug for slug in run.slugs if slug not in judges]:
        yield f"The folder also holds verdicts by {some(others)}. Choose a judge with --judge."
    if covered["missing"]:
        yield f"No video for {counted(len(covered['missing']), 'task')}: {some(covered['missing'])}"
    if errors := [f"{error['task_id']} ({error['criterion']})" for error in covered["errors"]]:
        yield f"{counted(len(errors), 'error')}, never counted as a no: {some(errors)}"
    if pending := covered.get("pending"):
        yield f"{counted(pending, 'item')} pending in a batch job."
    if unfinished := covered.get("unfinished"):
        yield f"{counted(unfinished, 'item')} selected and not finished."
    yield from (f"Warning: {notice_text(each)}" for each in input_warnings(whole))
    yield from (f"Warning: {caution_text(each)}" for each in doubtful_verdicts(run, run.metrics, run.tasks))


def _extent(run: Run, all_tasks: int) -> str:
    if any(task.digest is None for task in run.expected):
        return "the reference does not record which tasks were expected"
    if run.sample is None:
        return "complete" if is_complete(run) else "incomplete"
    return f"{'a whole' if is_complete(run) else 'an incomplete'} sample of the {all_tasks}"
