"""Who rated a run: judges and people in one shape, and the random sample that people have labelled."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from stevo_plugin.agreement.measures import Answers
from stevo_plugin.criteria.criterion import Metric, Verdicts
from stevo_plugin.criteria.protocols import DERIVED
from stevo_plugin.digests import json_sha256
from stevo_plugin.runs.labels import RANDOM, SPLIT, Label, majority, read_labels, video_sha256_of
from stevo_plugin.runs.layout import read_report
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.voting.ensemble import Tally

MAJORITY = "human_aggregate"
ACTIVE_JUDGE = "llm"


@dataclass(frozen=True)
class Rater:
    name: str
    answers: Mapping[str, Verdicts]
    """By task, the raw fields and the derived ones."""
    is_judge: bool = False
    scenes: Mapping[str, str] = field(default_factory=dict)
    """Of the keys of `answers`. One that has none is a scene of its own."""

    def on(self, name: str) -> dict[str, bool]:
        return {task: answer for task, row in self.answers.items() if (answer := row.get(name)) is not None}

    def beside(self, other: "Rater", name: str) -> list[Answers]:
        """Both raters' answers to one field, on the tasks that both answered."""
        theirs = other.on(name)
        return [
            (self.scenes.get(task, task), answer, theirs[task])
            for task, answer in self.on(name).items()
            if task in theirs
        ]


@dataclass(frozen=True)
class People:
    """Those who labelled one set of a run's tasks."""

    each: list[Rater]
    majority: Rater


class RunRaters:
    """Everyone who rated a run. Split votes are picked for being hard, so their labels are kept apart."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.table = AnswerTable([run])
        self.labels = read_labels(run)
        self.judge = judge_of(self.table)
        self.people = self._people(split=False)
        self.split_people = self._people(split=True)

    def side_by_side(self) -> list[Rater]:
        """Each judge on its own."""
        return [judge_of(AnswerTable([self.run.judged_by(slug)])) for slug in self.run.slugs]

    def judges(self) -> list[Rater]:
        """The judge behind the run's scores, then any others that the folder holds."""
        others = self.side_by_side() if self.run.by_judge else []
        return [self.judge, *(other for other in others if other.name != self.judge.name)]

    def _people(self, *, split: bool) -> People:
        chosen = {
            task_id: [label for label in labels if (label.queue == SPLIT) == split]
            for task_id, labels in self.labels.current.items()
        }
        return people_of(chosen, self.run)


def fields_of(*runs: Run) -> list[str]:
    """The questions, then the derived fields. Not a user's criterion that two runs define differently."""
    meanings = defaultdict(set)
    for run in runs:
        for name, question in run.questions.items():
            meanings[name].add((question.template, question.good))
    return [*(name for name, found in meanings.items() if len(found) == 1), *DERIVED]


def same_videos(first: Run, second: Run) -> list[str]:
    """The tasks for which both runs have the same video."""
    return [
        task.id
        for task in first.tasks.values()
        if task.id in second.tasks
        and (digest := video_sha256_of(task))
        and digest == video_sha256_of(second.tasks[task.id])
    ]


def judge_name(run: Run) -> str:
    return ", ".join(sorted({judging.slug for judging in run.active.values()}))


def judge_of(table: AnswerTable) -> Rater:
    """The judge of one run. Where it never answered a question, the answers by rule are not its own.

    An unfinished question is left out, since the verdicts that come first are the easy ones.
    """
    [seed] = table.seeds
    verdicts: dict[str, dict[str, bool | None]] = {task_id: {} for task_id in seed.run.tasks}
    for question in seed.run.questions:
        rows = seed.rows(question).values()
        only_by_rule = not seed.was_answered(question) and any(row.reason for row in rows)
        if only_by_rule or seed.is_awaited(question):
            continue
        for row in rows:
            if row.verdict is not None:
                verdicts[row.task.id][question] = row.verdict
    answers = {task_id: seed.run.protocol.with_derived(each) for task_id, each in verdicts.items()}
    return Rater(judge_name(seed.run), answers, is_judge=True, scenes=seed.run.scenes)


def people_of(labels: Mapping[str, Sequence[Label]], run: Run) -> People:
    protocol, scenes = run.protocol, run.scenes
    answers: dict[str, dict[str, Verdicts]] = defaultdict(dict)
    for task_id, of_task in labels.items():
        for label in of_task:
            answers[label.annotator][task_id] = protocol.with_derived(label.answers)
    votes = {task_id: majority(of_task, protocol) for task_id, of_task in labels.items()}
    each = [Rater(name, answers[name], scenes=scenes) for name in sorted(answers)]
    return People(each, Rater(MAJORITY, votes, scenes=scenes))


def panel_members(run: Run) -> list[Rater]:
    """The verdicts that each judge of a mixed panel would have reached alone, where its votes settle them."""
    answers: dict[str, dict[str, dict[str, bool | None]]] = defaultdict(lambda: defaultdict(dict))
    for criterion, judging in run.active.items():
        if not judging.settings or len(judging.settings["judges"]) < 2:
            continue
        size, mode = judging.settings["ensemble_size"], judging.settings["ensemble_mode"]
        for task_id in judging.results.keys() & run.tasks.keys():
            report = read_report(run, criterion, task_id) or {}
            for question in judging.results[task_id].verdicts:
                votes = report.get(run.questions[question].responses_key) or []
                for member, tally in _tallies(votes, question, size).items():
                    answers[member][task_id][question] = tally.verdict(mode)
    return [
        Rater(
            name,
            {task: run.protocol.with_derived(row) for task, row in rows.items()},
            is_judge=True,
            scenes=run.scenes,
        )
        for name, rows in sorted(answers.items())
    ]


def _tallies(votes: Iterable[Mapping[str, object]], question: str, planned: int) -> dict[str, Tally]:
    cast = defaultdict(list)
    for vote in votes:
        cast[str(vote.get("judge"))].append(vote.get(question) is True)
    return {member: Tally(sum(own), len(own), planned) for member, own in cast.items()}


def pooled(name: str, raters: Sequence[Rater]) -> Rater:
    """One rater from several runs' raters, with the tasks of each kept distinct by its position."""
    answers = {
        f"{index}/{task}": row for index, each in enumerate(raters) for task, row in each.answers.items()
    }
    scenes = {
        f"{index}/{task}": each.scenes.get(task, task)
        for index, each in enumerate(raters)
        for task in each.answers
    }
    return Rater(name, answers, raters[0].is_judge, scenes)


def draw_of(task_id: str, seed: int) -> str:
    """A task's place in the random order. It depends on nothing else, so the order is the same for every
    person and every run, and stays random as a run gains tasks. It is part of the label format:
    which tasks were skipped is worked out from it."""
    return json_sha256([seed, task_id])


def random_sample(
    population: Iterable[str], labels: Mapping[str, Sequence[Label]], metric: Metric
) -> dict[str, float | None]:
    """Every task up to the furthest one answered in the random queue, with people's majority as 1 or 0.

    Hard videos are the ones that get skipped or tied, so dropping either would bias the sample.
    A tie is 0.5, and a task that was passed over is None.
    """
    tasks = list(population)
    answers: dict[str, list[bool]] = {}
    furthest: dict[int, str] = {}
    for task_id in tasks:
        for label in labels.get(task_id, ()):
            value = metric.met_by(label.answers)
            if label.queue == RANDOM and label.seed is not None and value is not None:
                answers.setdefault(task_id, []).append(bool(value))
                furthest[label.seed] = max(furthest.get(label.seed, ""), draw_of(task_id, label.seed))
    return {
        task_id: _majority_value(answers[task_id]) if task_id in answers else None
        for task_id in tasks
        if any(draw_of(task_id, seed) <= last for seed, last in furthest.items())
    }


def _majority_value(answers: Sequence[bool]) -> float:
    share = fmean(answers)
    if share == 0.5:
        return share
    return 1.0 if share > 0.5 else 0.0
