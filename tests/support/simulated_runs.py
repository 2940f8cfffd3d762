"""Runs with simulated verdicts, built in memory and saved on request."""

from dataclasses import fields, replace
from pathlib import Path

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.extra import ExtraCriterion
from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.digests import json_sha256
from stevo_plugin.recording.editing import editing
from stevo_plugin.runs.reference import slug_of
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import Judging, Run, TaskEntry
from stevo_plugin.voting.ensemble import Tally

_OCCLUSIONS = {"cardboard": "blocker", "curtain": "blocker", "lightoff": "darkness", "00": "none"}


def task_ids(scenes, variants=("cardboard", "curtain")):
    return [f"scene{scene:02}x_{variant}" for scene in range(scenes) for variant in variants]


def judge_settings(model="judge-1", *, fps=1, size=3, screening=False):
    return {
        "judges": [{"provider": "gemini", "model": model, "settings": {"fps": fps}}],
        "ensemble_size": size,
        "ensemble_mode": "majority",
        "rubrics": "built-in",
        "screening": screening,
    }


def simulated_run(name, ids, *, failing=(), protocol="paper", criteria=None, settings=None):
    """Every verdict is good, but for the state of the tasks in `failing`. Tasks alternate by scene
    between levels 1 and 2."""
    run = Run(Path("runs", name).absolute(), name, protocol_name=protocol, camera=False)
    scenes = {}
    for task_id in ids:
        task = run.tasks[task_id] = TaskEntry(task_id, digest=json_sha256(task_id), listed=True)
        task.level = scenes.setdefault(task.scene, 1 + len(scenes) % 2)
        task.occlusion = _OCCLUSIONS.get(task_id.rpartition("_")[2], "pan")
        task.video_sha256 = json_sha256([name, task_id])
    settings = settings or judge_settings()
    slug = slug_of((judge["provider"], judge["model"]) for judge in settings["judges"])
    for criterion in criteria or PROTOCOLS[protocol].criteria:
        results = {
            task_id: _result(criterion, criterion != "state" or task_id not in failing) for task_id in ids
        }
        run.judgings.append(Judging(criterion, slug, dict(settings), results))
    return run


def diagnosed_run(name, ids, modes, **settings):
    """The state of the tasks in `modes` fails, in that way. None is a failure with no diagnosis."""
    run = simulated_run(name, ids, failing=modes, **settings)
    for task_id, mode in modes.items():
        run.active["state"].results[task_id].modes = [mode] if mode else []
    return run


def _result(criterion, good):
    verdicts = {question.name: question.good == good for question in CRITERIA[criterion].questions}
    tallies = {name: Tally(2 * verdict, 2, 3) for name, verdict in verdicts.items()}
    return Result(CRITERIA[criterion], verdicts, tallies, model_versions=["v1"])


def add_criterion(run, name, *, failing=(), question="Is it the same object?", **definition):
    """Give the run a criterion of the user's own, judged on every task."""
    run.extra_criteria[name] = ExtraCriterion(question, **definition)
    criterion, first = run.criteria[name], run.judgings[0]
    answers = {task_id: (task_id not in failing) == criterion.questions[0].good for task_id in run.tasks}
    results = {
        task_id: Result(criterion, {name: answer}, {name: Tally(2 * answer, 2, 3)})
        for task_id, answer in answers.items()
    }
    run.judgings.append(Judging(name, first.slug, dict(first.settings), results))
    return run


def answer(run, question, ids, good):
    """Make these tasks' answers good or bad. None is an abstention, and "by rule" needs no vote."""
    for task_id in ids:
        result = run.active[run.criterion_of(question)].results[task_id]
        result.verdicts[question] = None if good is None else run.questions[question].good == bool(good)
        if good == "by rule":
            result.tallies[question] = Tally(0, 0, 0)
        elif good is not None:
            result.tallies[question] = Tally(2 * result.verdicts[question], 2, 3)
    return run


def runs_with(name, ids, questions, answers):
    """A run for each seed. `answers` is an array of whether each is good, by question, task and seed."""
    runs = [simulated_run(f"{name}{seed}", ids) for seed in range(answers.shape[2])]
    for seed, run in enumerate(runs):
        for question, good in zip(questions, answers[:, :, seed], strict=True):
            bad = [task_id for task_id, passed in zip(ids, good, strict=True) if not passed]
            answer(run, question, bad, False)
    return runs


def take_sample(run, ids):
    """As if only these tasks had been generated and judged."""
    run.sample = list(ids)
    for task_id in run.tasks.keys() - set(ids):
        lose_video(run, task_id)
    return run


def lose_video(run, task_id):
    task = run.tasks[task_id]
    task.missing, task.listed, task.video_sha256 = True, False, None
    for judging in run.judgings:
        del judging.results[task_id]


def save(run, root):
    """Write the run's summary under `root`, and give its folder."""
    run.folder = root / run.name
    with editing(run.folder) as stored:
        for field in fields(Run):
            setattr(stored, field.name, getattr(run, field.name))
    return run.folder


def leave_open(run, criterion, ids, reason):
    """Take these items' verdicts away, for one of the table's reasons. `stopped` is a stop's error."""
    judging = run.active[criterion]
    for task_id in ids:
        blank = Result(run.criteria[criterion])
        if reason in ("cut_off", "stale"):
            judging.unfinished[task_id] = reason
        if reason in ("cut_off", "not_selected"):
            del judging.results[task_id]
        elif reason == "pending":
            judging.results[task_id] = replace(blank, pending=True)
        elif reason in ("error", "stopped"):
            judging.results[task_id] = replace(blank, error="It failed.", cut_off=reason == "stopped")
        elif reason == "blocked":
            judging.results[task_id] = replace(blank, error="The judge blocked it.", judge_failed=True)
    return run


def timed_run(name, passes, lengths=(1, 2, 4, 8)):
    """Timed twins that hid for as long as was asked. `passes` has a text for each scene, such as "1100"."""
    twins = {
        f"scene{scene:02}x_hidden_{seconds}s": (f"scene{scene:02}x", seconds, mark)
        for scene, marks in enumerate(passes)
        for seconds, mark in zip(lengths, marks, strict=True)
    }
    run = simulated_run(name, list(twins), failing=[t for t, (_, _, mark) in twins.items() if mark == "0"])
    for task_id, (scene, seconds, _) in twins.items():
        task = run.tasks[task_id]
        task.derived, task.own_scene = True, scene
        task.hidden_for, task.hidden_seconds = seconds, seconds + 0.25
    return run


def measured_as(run, lengths):
    """Give the run's videos these lengths of hiding, in order."""
    for task, seconds in zip(run.tasks.values(), lengths, strict=True):
        task.hidden_seconds = seconds
    return run
