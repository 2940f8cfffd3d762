"""Judges and people in one shape: a name, and its answers by task."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from stevo_plugin.agreement.measures import Confusion
from stevo_plugin.criteria.criterion import Verdicts
from stevo_plugin.criteria.protocols import Protocol
from stevo_plugin.runs.labels import SPLIT, Label, majority, read_labels
from stevo_plugin.runs.layout import read_report
from stevo_plugin.runs.run import Run
from stevo_plugin.voting.tally import Tally

MAJORITY = "human_aggregate"
ACTIVE_JUDGE = "llm"


@dataclass(frozen=True)
class Rater:
    name: str
    answers: Mapping[str, Verdicts]
    """By task, the raw fields and the derived ones."""
    is_judge: bool = False

    def on(self, field: str) -> dict[str, bool]:
        return {task: answer for task, row in self.answers.items() if (answer := row.get(field)) is not None}


@dataclass(frozen=True)
class People:
    """Those who labelled one set of a run's tasks."""

    each: list[Rater]
    majority: Rater


class RunRaters:
    """Everyone who rated a run. Split votes are picked for being hard, so their labels are kept apart."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.labels = read_labels(run)
        self.judge = judge_of(run)
        self.people = self._people(split=False)
        self.split_people = self._people(split=True)

    def side_by_side(self) -> list[Rater]:
        """Each judge on its own."""
        return [judge_of(self.run.judged_by(slug)) for slug in self.run.slugs]

    def judges(self) -> list[Rater]:
        """The judge behind the run's scores, then any others that the folder holds."""
        others = self.side_by_side() if self.run.by_judge else []
        return [self.judge, *(other for other in others if other.name != self.judge.name)]

    def _people(self, *, split: bool) -> People:
        chosen = {
            task_id: [label for label in labels if (label.queue == SPLIT) == split]
            for task_id, labels in self.labels.current.items()
        }
        return people_of(chosen, self.run.protocol)


def judge_of(run: Run) -> Rater:
    name = ", ".join(sorted({judging.slug for judging in run.active.values()}))
    answers = {task_id: run.protocol.with_derived(run.verdicts(task_id)) for task_id in run.tasks}
    return Rater(name, answers, is_judge=True)


def people_of(labels: Mapping[str, Sequence[Label]], protocol: Protocol) -> People:
    answers: dict[str, dict[str, Verdicts]] = defaultdict(dict)
    for task_id, of_task in labels.items():
        for label in of_task:
            answers[label.annotator][task_id] = protocol.with_derived(label.answers)
    votes = {task_id: majority(of_task, protocol) for task_id, of_task in labels.items()}
    return People([Rater(name, answers[name]) for name in sorted(answers)], Rater(MAJORITY, votes))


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
                for member, tally in _tallies(
                    report.get(run.questions[question].responses_key) or [], question, size
                ).items():
                    answers[member][task_id][question] = tally.verdict(mode)
    return [
        Rater(name, {task: run.protocol.with_derived(row) for task, row in rows.items()}, is_judge=True)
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
    return Rater(name, answers, is_judge=raters[0].is_judge)


def confusion(rater: Rater, truth: Rater, field: str) -> Confusion:
    """On the tasks that both answered."""
    answers, truths = rater.on(field), truth.on(field)
    return Confusion.of((answer, truths[task]) for task, answer in answers.items() if task in truths)
