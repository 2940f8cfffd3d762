"""Where tasks are lost. Each task is counted once, at the first stage that it does not pass."""

from dataclasses import dataclass, field

from stevo_plugin.runs.result import VERDICTS, Status
from stevo_plugin.runs.run import Run

STAGES = ("observation_control", "action_control", "state_progress", "physical_plausibility", "coherence")


@dataclass(frozen=True)
class Stage:
    metric: str
    question: str
    judged: bool
    """False where the judge was not asked, or always abstains. Such a stage stops nobody."""
    passed: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Funnel:
    total: int
    missing: list[str]
    stages: list[Stage]
    survivors: list[str]

    @property
    def judged(self) -> list[Stage]:
        return [stage for stage in self.stages if stage.judged]

    def exits(self) -> dict[str, str]:
        """By task id, where it left the funnel."""
        exits = dict.fromkeys(self.missing, "missing")
        for stage in self.stages:
            exits |= dict.fromkeys(stage.lost, stage.metric) | dict.fromkeys(stage.undecided, "undecided")
        return exits | dict.fromkeys(self.survivors, "passed" if self.judged else "undecided")


def funnel_of(run: Run) -> Funnel:
    missing = [task.id for task in run.tasks.values() if task.missing and not run.verdicts(task.id)]
    remaining = [task_id for task_id in run.tasks if task_id not in missing]
    stages = []
    for metric in STAGES:
        (question,) = run.metrics[metric].question_names
        if question in run.protocol.questions:
            stages.append(stage := _stage(run, metric, question, remaining))
            remaining = stage.passed if stage.judged else remaining
    return Funnel(len(run.tasks), missing, stages, remaining)


def _stage(run: Run, metric: str, question: str, entering: list[str]) -> Stage:
    outcomes = {task.id: run.question_status(task, question) for task in run.tasks.values()}
    stage = Stage(metric, question, judged=_is_judged(run, question, outcomes))
    if stage.judged:
        groups = {"passed": stage.passed, "failed": stage.lost}
        for task_id in entering:
            groups.get(outcomes[task_id], stage.undecided).append(task_id)
    return stage


def _is_judged(run: Run, question: str, outcomes: dict[str, Status]) -> bool:
    """A judge that always abstains still leaves the passes that need no vote. Those alone do not count."""
    decided = [task_id for task_id, outcome in outcomes.items() if outcome in VERDICTS]
    if "abstained" not in outcomes.values():
        return bool(decided) or "error" in outcomes.values()
    results = run.active[run.criterion_of(question)].results
    tallies = [results[task_id].tallies.get(question) for task_id in decided]
    return any(tally is None or tally.planned for tally in tallies)
