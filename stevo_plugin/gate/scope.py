"""What a gate covers: which metrics, on which tasks. One that could not be sound is refused here."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations, product
from pathlib import Path
from typing import Literal

from stevo_plugin.benchmark.task import scene_of
from stevo_plugin.criteria.criterion import Question
from stevo_plugin.errors import SetupError
from stevo_plugin.gate.spec import REQUIRED_DEFAULTS, GateSpec, Target
from stevo_plugin.runs.layout import summary_file
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.scoring.comparability import differences, imported_verdicts, unpairable
from stevo_plugin.scoring.parts import criteria_of, with_judges_of, without_twins
from stevo_plugin.scoring.rates import tasks_of
from stevo_plugin.scoring.seeds import check_seeds
from stevo_plugin.text import counted, printable, some

Selection = Mapping[str, frozenset[str]]
"""By task id, the criteria that this command selected."""
Answer = Literal["passed", "failed", "by_rule", "abstained", "not_judged", "doubtful", "lost"]
"""`lost` is no video, an error in any question of the item, or a wait for a batch job."""
Bounds = tuple[float, float]
"""A task's value if every lacking answer is bad, and if every one is good. They differ in a gap."""
_GOOD, _BAD, _GAP = (1, 1), (0, 0), (0, 1)
_BOUNDS: dict[Answer, Bounds] = {"passed": _GOOD, "by_rule": _GOOD, "failed": _BAD}
DOUBTFUL = "a doubtful vote"


class RunAnswers:
    """One run's answers as a gate reads them, which is more strictly than the scores do."""

    def __init__(self, run: Run) -> None:
        self.run, self.metrics, self.active = run, run.metrics, run.active
        expected = {task.id for task in run.expected}
        self._given = {
            question.name: {t: _answer(r, question) for t, r in judging.results.items() if t in expected}
            for name, judging in self.active.items()
            for question in run.criteria[name].questions
        }
        self.missing: dict[str, Answer] = {task.id: "lost" for task in run.expected if task.missing}

    def to(self, question: str, tasks: Iterable[TaskEntry]) -> list[Answer]:
        given = self._given.get(question, {}) | self.missing
        return [given.get(task.id, "not_judged") for task in tasks]

    def has_rule(self, question: str) -> bool:
        return "by_rule" in self._given.get(question, {}).values()

    def gives(self, question: str) -> bool:
        """False where it was never put to a judge, or the judge cannot answer it."""
        found = set(self._given.get(question, {}).values())
        return bool(found & {"passed", "failed", "doubtful"}) or (
            "lost" in found and "abstained" not in found
        )

    def bounds(self, metric: str, tasks: Sequence[TaskEntry]) -> list[Bounds]:
        if metric not in self.metrics:
            return [_GAP] * len(tasks)
        asked = self.metrics[metric].question_names
        columns = [[_BOUNDS.get(answer, _GAP) for answer in self.to(name, tasks)] for name in asked]
        if len(columns) == 1:
            return columns[0]
        return [_GAP if _GAP in row else _BAD if _BAD in row else _GOOD for row in zip(*columns, strict=True)]


def _answer(result: Result, question: Question) -> Answer:
    if result.error is not None or result.pending:
        return "lost"
    if result.by_rule(question.name):
        return "by_rule"
    if (verdict := result.verdicts.get(question.name)) is None:
        return "abstained" if question.name in result.verdicts else "not_judged"
    return "doubtful" if result.warning else "passed" if verdict == question.good else "failed"


@dataclass(frozen=True)
class Measure:
    """One metric's values on the tasks that it covers. Each side has a list of them for each seed."""

    tasks: list[TaskEntry]
    candidate: list[list[Bounds]]
    baseline: list[list[Bounds]]
    least: list[float]
    """What the worst candidate would get, which is 1 where a task passes by rule."""
    made_of: tuple[str, ...]
    """The metric itself or, for a share, the metric of each question that it counts."""

    @cached_property
    def task_ids(self) -> list[str]:
        return [task.id for task in self.tasks]

    @cached_property
    def scenes(self) -> list[str]:
        return list(map(scene_of, self.task_ids))

    def gaps(self, side: Sequence[Sequence[Bounds]]) -> list[str]:
        lacking = {index for seed in side for index, (low, high) in enumerate(seed) if low != high}
        return [self.tasks[index].id for index in sorted(lacking)]


class Scope:
    def __init__(self, spec: GateSpec, runs: Sequence[Run], selection: Selection | None) -> None:
        self.spec, self._finished = spec, selection is None
        self.runs = [without_twins(run) for run in runs]
        self.baselines = [without_twins(with_judges_of(each, runs[0])) for each in spec.baselines]
        self._ours, self._theirs = ([*map(RunAnswers, side)] for side in (self.runs, self.baselines))
        self.metrics = self._ours[0].metrics
        own, self.baseline_tasks = tasks_of(self.runs), tasks_of(self.baselines)
        self.expected_is_known = all(task.digest for task in own.values())
        # The reference leaves out the tasks that it failed on. They must not drop out of the gate with that.
        self.tasks = own if self.expected_is_known else self.baseline_tasks | own
        sampled = all(run.sample is not None for run in runs)
        self.sample = {task_id for run in runs for task_id in run.sample or ()} if sampled else None
        outside = self.tasks.keys() - (self.sample or self.tasks.keys())
        outside.update(*(run.unscored_twins for run in runs))
        chosen = self._everything() if selection is None else selection
        self.selection = {task_id: names for task_id, names in chosen.items() if task_id not in outside}
        self.left_out: dict[str, str] = {}
        """The default metrics that are not gated, each with the reason."""
        self.narrowed: dict[str, list[str]] = {}
        """By default metric, the tasks that it leaves out."""
        self.floors = {target: self._floor(target) for target in spec.floors}
        self.compared = self._compared() if spec.baselines else {}
        """What is tested against the baseline."""

    def tasks_for(self, target: Target) -> list[TaskEntry]:
        """The tasks of which every criterion that the metric needs is selected."""
        needed, none = frozenset(criteria_of(self.runs[0], [target.metric])), frozenset[str]()
        tasks = [t for t in self.tasks.values() if needed and needed <= self.selection.get(t.id, none)]
        return list(filter(target.covers, tasks)) if target.category else tasks

    def leaves_out(self, target: Target) -> bool:
        """Whether it covers fewer tasks than either side expects."""
        expected = (self.baseline_tasks | self.tasks).values()
        return len(self.compared[target].tasks) < sum(map(target.covers, expected))

    def covers_all(self, task_ids: Collection[str]) -> bool:
        """Whether every criterion of the protocol was selected and tried on these tasks."""
        criteria = frozenset(self.runs[0].protocol.criteria)
        selected = all(criteria <= self.selection.get(task_id, frozenset()) for task_id in task_ids)
        tried = all(
            name in each.active and not set(task_ids).difference(each.missing, each.active[name].results)
            for each, name in product(self._ours, criteria)
        )
        return (
            self.expected_is_known
            and selected
            and tried
            and self.left_out.keys().isdisjoint(REQUIRED_DEFAULTS)
        )

    def candidate_gaps(self) -> dict[str, str]:
        """Each selected task that lacks a verdict in some seed, with the reason."""
        gaps = {t: "no video" for each in self._ours for t in each.missing if self.selection.get(t)}
        for name, judging in (item for each in self._ours for item in each.active.items()):
            for task_id, result in judging.results.items():
                if (result.warning or not result.finished) and name in self.selection.get(task_id, ()):
                    cause = (
                        DOUBTFUL if result.finished else "error" if result.error else "a batch job pending"
                    )
                    gaps.setdefault(task_id, f"{cause} in {name}")
        for target, measure in (*self.floors.items(), *self.compared.items()):
            for task_id in measure.gaps(measure.candidate):
                gaps.setdefault(task_id, f"no verdict for {target.metric}")
        return gaps

    def baseline_gaps(self) -> dict[str, str]:
        """Each compared task that the baseline has no verdict for, with the reason."""
        gaps: dict[str, str] = {}
        for target, measure in self.compared.items():
            for task_id in measure.gaps(measure.baseline):
                found = self._answers(self._theirs, measure.made_of, self.tasks[task_id]) - _BOUNDS.keys()
                reason = DOUBTFUL if found == {"doubtful"} else f"no verdict for {target.metric}"
                gaps[task_id] = reason if gaps.get(task_id, DOUBTFUL) == DOUBTFUL else gaps[task_id]
        return gaps

    def protocol_changes(self, measures: Mapping[Target, Measure]) -> list[str]:
        """Each reads "what: the candidate's against the baseline's"."""
        metrics, task_ids = metrics_and_tasks(measures.values())
        runs, baselines = self.runs, self.baselines
        found = [text for a in runs for b in baselines for text in differences(a, b, metrics, task_ids)]
        found += [text for run in (*runs, *baselines) for text in imported_verdicts(run, metrics, task_ids)]
        # A tasks folder that is only partly there must not shrink the gate.
        absent = [task for task in self.baseline_tasks.values() if task.id not in self.tasks]
        if lacking := [task.id for task in absent if any(target.covers(task) for target in measures)]:
            found.append(
                f"tasks: this run lacks {counted(len(lacking), 'task')} of the baseline's: {some(lacking)}"
            )
        return list(dict.fromkeys(found))

    def measure(self, target: Target, tasks: list[TaskEntry] | None = None) -> Measure:
        if target.metric in self.metrics and self.metrics[target.metric].share:
            given = [m for m in self._of_one_question() if self._gives(m) and self._has_criterion(m)]
            return self._share({name: self.tasks_for(Target(name, target.category)) for name in given})
        tasks = self.tasks_for(target) if tasks is None else tasks
        ours, theirs = ([a.bounds(target.metric, tasks) for a in side] for side in (self._ours, self._theirs))
        asked = self.metrics[target.metric].question_names if tasks else ()
        least = [0.0] * len(tasks)
        if all(self._ours[0].has_rule(name) for name in asked):
            answers = zip(*(self._ours[0].to(name, tasks) for name in asked), strict=True)
            least = [float(set(row) == {"by_rule"}) for row in answers]
        return Measure(tasks, ours, theirs, least, (target.metric,))

    def _share(self, parts: Mapping[str, list[TaskEntry]], *, paired: bool = True) -> Measure:
        """The mean of these metrics, each on its tasks. Every run counts the same questions."""
        sides = [*self._ours, *self._theirs] if paired else self._ours
        rows: dict[str, list[tuple[Answer, ...]]] = {}
        counted_metrics = []
        for name, tasks in parts.items():
            [question] = self.metrics[name].question_names
            if tasks and all(question in each.run.protocol.questions for each in sides):
                counted_metrics.append(name)
                answers = zip(*(each.to(question, tasks) for each in sides), strict=True)
                for task, row in zip(tasks, answers, strict=True):
                    if "by_rule" not in row:
                        rows.setdefault(task.id, []).append(row)
        tasks = [task for task in self.tasks.values() if task.id in rows]
        seeds: list[list[Bounds]] = [[] for _ in sides]
        for task in tasks:
            for seed, said in zip(seeds, zip(*rows[task.id], strict=True), strict=True):
                asked = len(said)
                seed.append((said.count("passed") / asked, (asked - said.count("failed")) / asked))
        own = len(self._ours)
        return Measure(tasks, seeds[:own], seeds[own:], [0.0] * len(tasks), tuple(counted_metrics))

    def _floor(self, target: Target) -> Measure:
        if not (target.metric in self.metrics and self.metrics[target.metric].share):
            return self.measure(target)
        tasks, first = self.tasks_for(target), self._ours[0]
        parts = {
            name: tasks
            for name, question in self._of_one_question().items()
            if first.gives(question) or "abstained" not in first.to(question, tasks)
        }
        return self._share(parts, paired=False)

    def _compared(self) -> dict[Target, Measure]:
        named = {target: self.measure(target) for target in (*(self.spec.metrics or ()), *self.spec.margins)}
        if self.spec.metrics is not None:
            return named
        singles = self._of_one_question()
        extras = dict.fromkeys(name for run in (*self.runs, *self.baselines) for name in run.extra_criteria)
        wanted = {
            t: self.measure(t) for t in map(Target, dict.fromkeys((*REQUIRED_DEFAULTS, *singles, *extras)))
        }
        selected = {target: measure for target, measure in wanted.items() if measure.tasks}
        given = {target: measure for target, measure in selected.items() if self._gives(target.metric)}
        for target in wanted:
            if target not in given:
                lacks = "the baseline has no judge's verdict" if target in selected else "no item is selected"
                self.left_out[target.metric] = f"{lacks} for a needed question"
        kept = dict(self._defaults(given))
        for name in (name for name, metric in self.metrics.items() if metric.share):
            share = self._share({m: kept[Target(m)].tasks for m in singles if Target(m) in kept})
            if len(share.made_of) > 1 and share.tasks:
                kept[Target(name)] = share
        # With nothing left, the checks refuse the gate and name the cause.
        required = {Target(name): wanted[Target(name)] for name in REQUIRED_DEFAULTS}
        compared = (kept | named) or given or selected or required
        self.left_out = {name: why for name, why in self.left_out.items() if Target(name) not in compared}
        self.narrowed = {name: ids for name, ids in self.narrowed.items() if Target(name) not in named}
        return compared

    def _defaults(self, given: Mapping[Target, Measure]) -> Iterator[tuple[Target, Measure]]:
        """The required metrics as they are, and the others as far as they can be compared."""
        strict = {*REQUIRED_DEFAULTS, *self.runs[0].extra_criteria}
        required = {target: each for target, each in given.items() if target.metric in strict}
        known_gaps = {t for m in required.values() for t in m.gaps(m.baseline)}
        own_gaps = {t for m in required.values() for t in m.gaps(m.candidate)}
        # A task with an error in the candidate stays in, and counts against it.
        excused = {"abstained", "not_judged"} if self._finished else {"abstained"}
        any_obstacle = self._obstacles(given)
        yield from required.items()
        for target, measure in given.items():
            if target in required:
                continue
            if any_obstacle and (obstacles := self._obstacles({target: measure})):
                self.left_out[target.metric] = f"the runs differ in {'; '.join(obstacles)}"
                continue
            dropped = set(measure.gaps(measure.baseline)) - known_gaps
            for task_id in set(measure.gaps(measure.candidate)) - own_gaps:
                if self._answers(self._ours, [target.metric], self.tasks[task_id]) <= {*excused, *_BOUNDS}:
                    dropped.add(task_id)
            tasks = [task for task in measure.tasks if task.id not in dropped]
            narrow = self.measure(target, tasks) if dropped else measure
            if dropped and (all(narrow.least) or not self._has_criterion(target.metric)):
                self.left_out[target.metric] = "no task has a judge's verdict for it in both runs"
                continue
            if dropped:
                self.narrowed[target.metric] = sorted(dropped)
            yield target, narrow

    def _obstacles(self, measures: Mapping[Target, Measure]) -> list[str]:
        seeds = (pair for side in (self.runs, self.baselines) for pair in combinations(side, 2))
        found = [text for pair in seeds for text in differences(*pair, *metrics_and_tasks(measures.values()))]
        return found + ([] if self.spec.allow_protocol_change else self.protocol_changes(measures))

    def _of_one_question(self) -> dict[str, str]:
        """The metric of each question of the protocol, with that question."""
        asked = self.runs[0].protocol.questions
        singles = {name: m.question_names[0] for name, m in self.metrics.items() if len(m.questions) == 1}
        return {name: question for name, question in singles.items() if question in asked}

    def _gives(self, metric: str) -> bool:
        return all(
            metric in each.metrics and all(map(each.gives, each.metrics[metric].question_names))
            for each in self._theirs
        )

    def _has_criterion(self, metric: str) -> bool:
        needed = criteria_of(self.runs[0], [metric])
        return not self._finished or all(name in each.active for each in self._ours for name in needed)

    @staticmethod
    def _answers(side: Iterable[RunAnswers], metrics: Collection[str], task: TaskEntry) -> set[Answer]:
        return {
            each.to(question, [task])[0]
            for each, metric in product(side, metrics)
            if metric in each.metrics
            for question in each.metrics[metric].question_names
        }

    def _everything(self) -> Selection:
        # A criterion of the user's own stays in the folder when it is no longer used.
        named = {
            target.metric for target in (*self.spec.floors, *self.spec.margins, *(self.spec.metrics or ()))
        }
        if self.spec.metrics is None:
            named.update(name for baseline in self.baselines for name in baseline.extra_criteria)
        unused = self.runs[0].extra_criteria.keys() - named
        judgings = [j for each in self._ours for name, j in each.active.items() if name not in unused]
        criteria = frozenset([*self.runs[0].protocol.criteria, *(judging.criterion for judging in judgings)])
        failed = [task_id for j in judgings for task_id, result in j.results.items() if result.error]
        return dict.fromkeys([*self.tasks, *failed], criteria)


def metrics_and_tasks(measures: Collection[Measure]) -> tuple[list[str], dict[str, None]]:
    """The metrics and the task ids that these rest on."""
    metrics = list(dict.fromkeys(name for measure in measures for name in measure.made_of))
    return metrics, dict.fromkeys(chain(*(measure.task_ids for measure in measures)))


def check_gate(spec: GateSpec, runs: Sequence[Run], selection: Selection | None) -> None:
    """`runs` are the candidate's seeds. They need their tasks and settings, but no verdict yet."""
    refuse_own_baseline(spec, [run.folder for run in runs])
    scope = Scope(spec, runs, selection)
    gated = [*scope.floors.items(), *scope.compared.items()]
    for target, measure in gated:
        if not measure.tasks:
            raise SetupError(_nothing_to_gate(scope, target))
    check_seeds(scope.runs, *metrics_and_tasks([measure for _, measure in gated]))
    check_seeds(scope.baselines, *metrics_and_tasks(scope.compared.values()))
    if not spec.allow_protocol_change and (changes := scope.protocol_changes(scope.compared)):
        raise SetupError(
            "This run's protocol differs from the baseline's, so a change in score may not be the model's:\n"
            + "".join(f"  {printable(change)}\n" for change in changes)
            + "Judge both with the same settings, or accept this with --stevo-allow-protocol-change."
        )
    for run, baseline in product(scope.runs, scope.baselines):
        if why := unpairable(run, baseline):
            raise SetupError(
                f"{run.name} cannot be paired with {baseline.name}: {why}. Give a baseline of the same kind."
            )
    # A doubtful vote can be asked again at any time, so it leaves the gate incomplete and does not refuse it.
    gaps = {task_id: reason for task_id, reason in scope.baseline_gaps().items() if reason != DOUBTFUL}
    if len(gaps) <= spec.allow_missing:
        return
    for baseline in scope.baselines:
        if baseline.sample is not None and gaps.keys() - set(baseline.sample):
            raise SetupError(
                f"The baseline {baseline.name} is a sample of {counted(len(baseline.sample), 'task')}, and "
                f"this run has others. Add --stevo-sample={len(baseline.sample)}, or judge all of it."
            )
    raise SetupError(
        f"The baseline has {' and '.join(dict.fromkeys(gaps.values()))} on "
        f"{counted(len(gaps), 'gated task')}: {printable(some(list(gaps)))}. Finish judging it, "
        f"name other --stevo-gate-metrics, or tolerate this with --stevo-allow-missing={len(gaps)}."
    )


def refuse_own_baseline(spec: GateSpec, candidates: Iterable[Path]) -> None:
    for path in candidates:
        if summary_file(path) in spec.baseline_files:
            raise SetupError(
                f"The baseline is this run itself ({path}), so the gate could never fail. Judge the "
                "candidate under another --stevo-run-name, or give a copy of the baseline's summary.json."
            )


def _nothing_to_gate(scope: Scope, target: Target) -> str:
    if target.category and scope.tasks_for(Target(target.metric)) and not scope.tasks_for(target):
        return f"The gate on {target} covers no task: none of the selected tasks is in that category."
    if scope.tasks_for(target):
        return f"The gate on {target} covers no task: no question was put to a judge in every run."
    run = scope.runs[0]
    needed = ", ".join(criteria_of(run, [target.metric])) or target.metric
    return (
        f"The gate on {target} covers no task. Under the {run.protocol_name} protocol it needs {needed} "
        "selected for a task. Select that, gate on another metric, or gate the finished folder with "
        "`stevo summarize`."
    )
