"""Whether one judge can take another's place: their bias, agreement and cost on the same videos."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from stevo_plugin.agreement.findings import (
    AgreementNotShown,
    AnswersOpen,
    BiasNotRuledOut,
    CanReplace,
    HeldToOtherPredictions,
    MovesAScore,
    NoSharedVerdict,
    NothingToSwitch,
    OnlyAnEstimate,
    PassesOtherVideos,
    SwitchConclusion,
    SwitchDoubt,
    SwitchNote,
    VotesInDoubt,
)
from stevo_plugin.agreement.judged_run import JudgedRun, adopting_commands, cost_of
from stevo_plugin.agreement.measures import Answers, agreement_of
from stevo_plugin.agreement.raters import fields_of, same_videos
from stevo_plugin.runs.run import Judging, Run
from stevo_plugin.scoring.answers import Reason, Row
from stevo_plugin.scoring.cautions import doubtful_verdicts, imported_verdicts
from stevo_plugin.scoring.differences import judging_differences, task_differs
from stevo_plugin.scoring.paired import ALPHA, Paired, holm, task_pairs
from stevo_plugin.scoring.table import AnswerTable, SeedAnswers

DEFAULT_MARGIN = 0.05
LEAST_KAPPA = 0.4
"""Near the floor, a judge that fails everything has almost no bias. Only kappa tells it from a good one."""
_UNANSWERED: tuple[Reason, ...] = ("error", "pending", "cut_off", "stale", "abstained")
_Entry = dict[str, Any]


def judge_comparisons(runs: Sequence[JudgedRun], margin: float = DEFAULT_MARGIN) -> list[_Entry]:
    """One for each two judges that answered a question about the same videos, in one folder or in two."""
    pairs = [
        (replace(each, run=each.run.judged_by(first)), replace(each, run=each.run.judged_by(second)))
        for each in runs
        for first, second in combinations(each.run.slugs, 2)
    ]
    found = (JudgeComparison(first, second, margin) for first, second in (*pairs, *combinations(runs, 2)))
    return [each.figures() for each in found if each.applies]


class JudgeComparison:
    """The `first` judge is the one in use, and the `second` the one that might replace it."""

    def __init__(self, first: JudgedRun, second: JudgedRun, margin: float) -> None:
        self._sides, self._margin = (first, second), margin
        ours, theirs = ({task.id for task in side.run.expected} for side in self._sides)
        same = _same_videos(first, second, ours & theirs)
        self._tasks = [task_id for task_id in same if not task_differs(first.run, second.run, task_id)]
        self._left_out = {
            "other_video": len((ours | theirs) - set(same)),
            "other_task_content": len(same) - len(self._tasks),
        }
        self._runs = [
            replace(side.run, tasks={task_id: side.run.tasks[task_id] for task_id in self._tasks})
            for side in self._sides
        ]
        self._tables = [AnswerTable([run]) for run in self._runs]
        self._criteria = _criteria_of_both(*self._runs)
        criteria = self._runs[0].criteria
        self._questions = [name for each in self._criteria for name in criteria[each].verdict_names]
        self._unchanged = [name for name in self._criteria if not judging_differences(*self._judgings(name))]
        self._prompts_differ = any(_other_set_of_prompts(*self._judgings(name)) for name in self._criteria)
        self._one_judge = self._unchanged == self._criteria
        # Two models can share a blank video. That is no reason to set their one judge against itself.
        mostly_same_videos = 2 * len(same) > len(ours & theirs)
        self.applies = bool(self._tasks and self._criteria) and (mostly_same_videos or not self._one_judge)

    def figures(self) -> _Entry:
        """With its findings in words, an entry of `judge_comparisons` in `stevo agreement --json`."""
        names = [side.judge for side in self._sides]
        if names[0] == names[1]:
            names = [f"{side.judge} in {side.run.name}" for side in self._sides]
        agreement = [
            {"field": question, "raters": names, **agreement_of(answers, against_truth=False)}
            for question in self._questions
            if (answers := self._answers_of_both(question))
        ]
        figures: _Entry = {
            "raters": names,
            "judges": [
                {"judge": each.judge, "run": each.run.name, "cost": cost_of(each)} for each in self._sides
            ],
            "same_criteria": len({frozenset(side.whole.active) for side in self._sides}) == 1,
            "videos": len(self._tasks),
            "left_out": self._left_out,
            "margin": self._margin,
            "bias": self._bias(),
            "agreement": agreement,
            "no_verdict": [self._no_verdict(table.seeds[0]) for table in self._tables],
            "predictions": self._predictions(),
        }
        metrics = [row["metric"] for row in figures["bias"]]
        figures["findings"] = list(self._notes())
        figures["imported"] = [
            each for run in self._runs for each in imported_verdicts(run, metrics, self._tasks)
        ]
        figures["doubted"] = [
            each for run in self._runs for each in doubtful_verdicts(run, run.metrics, self._tasks)
        ]
        return figures | {"conclusion": self._conclusion(figures)}

    def _judgings(self, criterion: str) -> tuple[Judging, Judging]:
        return self._runs[0].active[criterion], self._runs[1].active[criterion]

    def _rows(self, question: str) -> list[tuple[Row, Row]]:
        ours, theirs = (table.seeds[0].rows(question) for table in self._tables)
        return [(ours[task_id], theirs[task_id]) for task_id in self._tasks]

    def _answers_of_both(self, question: str) -> list[Answers]:
        """Without the answers that are true by rule, which say nothing of a judge."""
        if any(table.seeds[0].is_awaited(question) for table in self._tables):
            return []
        return [
            (ours.scene, bool(ours.verdict), bool(theirs.verdict))
            for ours, theirs in self._rows(question)
            if ours.from_judge and theirs.from_judge
        ]

    def _bias(self) -> list[_Entry]:
        first, second = self._tables
        tests = {}
        for name, metric in first.metrics.items():
            defined_alike = (
                name in second.metrics and metric.question_names == second.metrics[name].question_names
            )
            judged_by_both = set(metric.question_names) <= set(self._questions)
            if defined_alike and judged_by_both and (pairs := task_pairs(second, first, name)):
                tests[name] = Paired(pairs)
        adjusted = holm([test.p_two_sided for test in tests.values()])
        return [
            {
                "metric": name,
                "title": first.metrics[name].title,
                "tasks": test.tasks,
                "rates": [test.baseline, test.candidate],
                "difference": test.difference,
                "ci95": list(test.interval),
                "p_value": test.p_two_sided,
                "p_adjusted": p_adjusted,
                "significant": p_adjusted <= ALPHA,
            }
            for (name, test), p_adjusted in zip(tests.items(), adjusted, strict=True)
        ]

    def _no_verdict(self, seed: SeedAnswers) -> dict[str, int]:
        """In answers: one for each task and question."""
        reasons = Counter(row.reason for name in self._questions for row in seed.rows(name).values())
        counts: dict[str, int] = {reason: reasons[reason] for reason in _UNANSWERED}
        return counts | {"not_judged": reasons["not_selected"]}

    def _predictions(self) -> _Entry:
        compared, different = 0, []
        for name in self._criteria:
            # Each set of prompts makes its own predictions, and their effect is part of its bias.
            if not self._runs[0].criteria[name].prediction or self._prompts_differ:
                continue
            ours, theirs = (_expected_processes(table.seeds[0], name) for table in self._tables)
            both = [task_id for task_id in self._tasks if task_id in ours and task_id in theirs]
            compared += len(both)
            different += [task_id for task_id in both if ours[task_id] != theirs[task_id]]
        commands = adopting_commands(*self._sides) if different else []
        return {"compared": compared, "different": len(different), "tasks": different, "commands": commands}

    def _notes(self) -> Iterator[SwitchNote]:
        if any(run.screening for run in self._runs):
            yield SwitchNote("screening")
        if self._unchanged:
            yield SwitchNote("one_judge", tuple(self._unchanged))
        if alone := sorted({name for run in self._runs for name in run.active} - set(self._criteria)):
            yield SwitchNote("not_compared", tuple(alone))
        if len({run.protocol_name for run in self._runs}) > 1:
            yield SwitchNote("protocols_differ")
        if self._prompts_differ:
            yield SwitchNote(
                "only_a_has_authors_prompts" if self._runs[0].by_authors else "only_b_has_authors_prompts"
            )
        elif reworded := [name for name in self._criteria if _rubrics_differ(*self._judgings(name))]:
            yield SwitchNote("rubrics_differ", tuple(reworded))

    def _conclusion(self, figures: Mapping[str, Any]) -> SwitchConclusion:
        """No needs proof of a difference, and yes proof that there is none that matters."""
        if self._one_judge:
            return NothingToSwitch()
        if any(run.screening for run in self._runs):
            return OnlyAnEstimate()
        if difference := self._proven_difference(figures):
            return difference
        if doubt := next(self._doubts(figures), None):
            return doubt
        run, other = self._runs
        one_protocol = run.protocol_name == other.protocol_name
        if one_protocol and set(self._criteria) >= {*run.protocol.criteria, *run.active}:
            return CanReplace(None)
        return CanReplace([row["title"] for row in figures["bias"]])

    def _proven_difference(self, figures: Mapping[str, Any]) -> MovesAScore | PassesOtherVideos | None:
        # Verdicts that were held to different predictions answer different questions, and prove nothing.
        run = self._runs[0]
        unsound = set(run.criteria["state"].verdict_names if figures["predictions"]["different"] else ())
        biased = [
            row
            for row in figures["bias"]
            if row["significant"]
            and _largest_bias(row) > self._margin
            and unsound.isdisjoint(run.metrics[row["metric"]].question_names)
        ]
        if biased:
            worst = max(biased, key=lambda row: abs(row["difference"]))
            return MovesAScore(worst["title"], worst["difference"], worst["ci95"])
        for row in figures["agreement"]:
            _, highest_kappa = _kappa_interval(row)
            if row["field"] not in unsound and highest_kappa < LEAST_KAPPA:
                return PassesOtherVideos(row["field"], row["kappa"])
        return None

    def _doubts(self, figures: Mapping[str, Any]) -> Iterator[SwitchDoubt]:
        """What stands in the way of a yes, with what is easiest to mend first."""
        if different := figures["predictions"]["different"]:
            yield HeldToOtherPredictions(different)
        if any(row.reason == "doubtful" for table in self._tables for row in table.rows()):
            yield VotesInDoubt()
        if lacking := sum(counts[reason] for counts in figures["no_verdict"] for reason in _UNANSWERED):
            yield AnswersOpen(lacking)
        for name in self._questions:
            if all(ours.reason or theirs.reason for ours, theirs in self._rows(name)):
                yield NoSharedVerdict(name)
        if wide := [row for row in figures["bias"] if _largest_bias(row) > self._margin]:
            widest = max(wide, key=_largest_bias)
            yield BiasNotRuledOut(widest["title"], widest["tasks"], _largest_bias(widest))
        weak = []
        for row in figures["agreement"]:
            lowest_kappa, _ = _kappa_interval(row)
            if lowest_kappa < LEAST_KAPPA and self._runs[0].criterion_of(row["field"]) not in self._unchanged:
                weak.append(row["field"])
        if weak:
            yield AgreementNotShown(weak)


def _same_videos(first: JudgedRun, second: JudgedRun, in_both: set[str]) -> list[str]:
    if first.path == second.path:  # whose tasks have one video each, even where it has no hash
        return [task.id for task in first.run.expected if task.listed and not task.missing]
    return [task_id for task_id in same_videos(first.run, second.run) if task_id in in_both]


def _criteria_of_both(first: Run, second: Run) -> list[str]:
    fields = set(fields_of(first, second))
    return [
        name
        for name, criterion in first.criteria.items()
        if name in first.active and name in second.active and fields.issuperset(criterion.verdict_names)
    ]


def _kappa_interval(agreement: Mapping[str, Any]) -> Sequence[float]:
    """Kappa is undefined where both judges always give one answer, and nothing is then known of it."""
    return agreement["ci95"]["kappa"] or (0.0, 1.0)


def _largest_bias(bias: Mapping[str, Any]) -> float:
    """The largest bias that the interval allows."""
    return float(max(map(abs, bias["ci95"])))


def _rubrics_differ(first: Judging, second: Judging) -> bool:
    return bool(
        first.settings and second.settings and first.settings["rubrics"] != second.settings["rubrics"]
    )


def _other_set_of_prompts(first: Judging, second: Judging) -> bool:
    return _rubrics_differ(first, second) and first.by_authors != second.by_authors


def _expected_processes(seed: SeedAnswers, criterion: str) -> dict[str, str]:
    """By task, the prediction behind each verdict."""
    run, processes = seed.run, {}
    for row in seed.rows(run.criteria[criterion].verdict_names[0]).values():
        if row.from_judge and row.result and row.result.prediction in run.predictions:
            processes[row.task.id] = run.predictions[row.result.prediction].answer["expected_process"].strip()
    return processes
