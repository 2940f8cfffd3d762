"""Whether one judge can take another's place: their bias, agreement and cost on the same videos."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

from stevo_plugin.agreement.measures import agreement_of
from stevo_plugin.agreement.raters import fields_of, judge_name, same_videos
from stevo_plugin.runs.layout import SUMMARY
from stevo_plugin.runs.result import NO_VERDICT, VERDICTS
from stevo_plugin.runs.run import SCREENING_NOTICE, Judging, Run
from stevo_plugin.scoring.comparability import doubtful_verdicts, imported_verdicts, judging_differences
from stevo_plugin.scoring.paired import ALPHA, Paired, holm, shared_pairs
from stevo_plugin.scoring.rates import Scores
from stevo_plugin.tables import percent, points_with_interval
from stevo_plugin.text import counted, short_path, some
from stevo_plugin.voting.usage import dollars

DEFAULT_MARGIN = 0.05
LEAST_KAPPA = 0.4
"""Near the floor, a judge that fails everything has almost no bias. Only kappa tells it from a good one."""
_UNANSWERED = ("error", "pending", "abstained")
_SETTINGS = ("fps", "frames", "resolution", "thinking")
_Row = dict[str, Any]


@dataclass(frozen=True)
class JudgedRun:
    """One judge's part of a run."""

    path: Path
    """As the user named the run."""
    whole: Run
    """All that the folder holds, which is what its cost covers."""
    run: Run
    """The verdicts and tasks to compare."""

    @property
    def judge(self) -> str:
        return judge_name(self.run)


def judge_comparisons(runs: Sequence[JudgedRun], margin: float = DEFAULT_MARGIN) -> list[_Row]:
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
        expected = [{task.id for task in side.run.expected} for side in self._sides]
        in_both = expected[0] & expected[1]
        same = [task_id for task_id in same_videos(first.run, second.run) if task_id in in_both]
        if first.path == second.path:  # whose tasks have one video each, even where it has no hash
            same = [task.id for task in first.run.expected if task.listed and not task.missing]
        self._tasks = [t for t in same if len({s.run.tasks[t].digest for s in self._sides} - {None}) < 2]
        self._left_out = {
            "other_video": len((expected[0] | expected[1]) - set(same)),
            "other_task_content": len(same) - len(self._tasks),
        }
        self._runs = one, other = [
            replace(side.run, tasks={t: side.run.tasks[t] for t in self._tasks}) for side in self._sides
        ]
        fields = fields_of(one, other)
        self._criteria = [
            name
            for name, each in one.criteria.items()
            if name in one.active and name in other.active and set(each.verdict_names) <= set(fields)
        ]
        self._questions = [name for each in self._criteria for name in one.criteria[each].verdict_names]
        self._unchanged = [c for c in self._criteria if not any(judging_differences(*self._judgings(c)))]
        # Two models can share a blank video. That is no reason to set their one judge against itself.
        self.applies = bool(self._tasks and self._criteria) and (
            self._unchanged != self._criteria or 2 * len(same) > len(in_both)
        )
        names = [side.judge for side in self._sides]
        self._names = [f"{s.judge} in {s.run.name}" for s in self._sides] if names[0] == names[1] else names

    def figures(self) -> _Row:
        """An entry of `judge_comparisons` in the file of `stevo agreement --json`."""
        figures: _Row = {
            "judges": [{"judge": s.judge, "run": s.run.name, "cost": _cost(s)} for s in self._sides],
            "videos": len(self._tasks),
            "left_out": self._left_out,
            "margin": self._margin,
            "bias": self._bias(),
            "agreement": [row for name in self._questions if (row := self._agreement(name))],
            "no_verdict": [self._no_verdict(run) for run in self._runs],
            "predictions": self._predictions(),
        }
        figures["notes"] = list(self._notes(figures["bias"]))
        answer, reason = self._answer(figures)
        return {"answer": answer, "sentence": f"{reason}{self._cost_clause(figures['judges'])}.", **figures}

    def _judgings(self, criterion: str) -> tuple[Judging, Judging]:
        return self._runs[0].active[criterion], self._runs[1].active[criterion]

    def _bias(self) -> list[_Row]:
        one, other = self._runs
        first, second = Scores([one]), Scores([other])
        tests = {
            name: Paired(pairs)
            for name, metric in one.metrics.items()
            if name in other.metrics
            and metric.question_names == other.metrics[name].question_names
            and set(metric.question_names) <= set(self._questions)
            and (pairs := shared_pairs(second, first, name, second.tasks.values()))
        }
        adjusted = holm([test.p_two_sided for test in tests.values()])
        return [
            {
                "metric": name,
                "title": one.metrics[name].title,
                "tasks": test.tasks,
                "rates": [test.baseline, test.candidate],
                "difference": test.difference,
                "ci95": list(test.interval_for(p_adjusted)),
                "p_value": test.p_two_sided,
                "p_adjusted": p_adjusted,
                "significant": p_adjusted <= ALPHA,
            }
            for (name, test), p_adjusted in zip(tests.items(), adjusted, strict=True)
        ]

    def _agreement(self, question: str) -> _Row | None:
        """Without the answers that are true by rule, which say nothing of a judge."""
        one, other = self._runs
        answers = [
            (task.scene, bool(one.verdicts(task.id)[question]), bool(other.verdicts(task.id)[question]))
            for task in one.tasks.values()
            if all(
                run.question_status(task, question) in VERDICTS
                and not run.answered_by_rule(task.id, question)
                for run in self._runs
            )
        ]
        if not answers:
            return None
        return {"field": question, "raters": self._names, **agreement_of(answers, against_truth=False)}

    def _no_verdict(self, run: Run) -> dict[str, int]:
        """In answers: one for each task and question."""
        found = Counter(run.question_status(t, name) for t in run.tasks.values() for name in self._questions)
        return {status: found[status] for status in NO_VERDICT if status != "missing"}

    def _predictions(self) -> _Row:
        compared, different = 0, []
        for name in (name for name in self._criteria if self._runs[0].criteria[name].prediction):
            ours, theirs = (_expected_processes(run, name) for run in self._runs)
            both = [task_id for task_id in self._tasks if task_id in ours and task_id in theirs]
            compared += len(both)
            different += [task_id for task_id in both if ours[task_id] != theirs[task_id]]
        commands = _adopting_commands(*self._sides) if different else []
        return {"compared": compared, "different": len(different), "tasks": different, "commands": commands}

    def _notes(self, bias: Sequence[_Row]) -> Iterator[str]:
        metrics = [row["metric"] for row in bias]
        if any(run.screening for run in self._runs):
            yield SCREENING_NOTICE
        if self._unchanged:
            yield (
                f"One judge with the same settings judged {', '.join(self._unchanged)} in both. Runs that "
                "share a vote store share those votes, and then agree by construction."
            )
        if alone := sorted({name for run in self._runs for name in run.active} - set(self._criteria)):
            yield f"Not compared, since only one judged them or their questions differ: {', '.join(alone)}."
        if len({run.protocol_name for run in self._runs}) > 1:
            yield "The protocols differ, so a metric that they define differently is left out."
        if other := [name for name in self._criteria if _rubrics_differ(*self._judgings(name))]:
            yield f"The rubrics differ for {', '.join(other)}, so a difference may not be the judge's."
        for run in self._runs:
            for found in imported_verdicts(run, metrics, self._tasks):
                yield f"There are {found}. Their predictions cannot be compared or adopted."
            yield from doubtful_verdicts(run, metrics, self._tasks)

    def _answer(self, figures: Mapping[str, Any]) -> tuple[str, str]:
        """No needs proof of a difference, and yes proof that there is none that matters."""
        first, second = self._names
        judged = max((row["tasks"] for row in figures["bias"]), default=0)
        videos = f"on the same {counted(judged, 'video')}"
        if self._unchanged == self._criteria:
            return "same_judge", f"There is nothing to switch: {first} and {second} are one judge"
        if any(run.screening for run in self._runs):
            return "no", f"No: of {first} and {second}, one gives a screening estimate, which is not a score"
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
            size = points_with_interval(worst["difference"], worst["ci95"])
            return "no", f"No: {videos}, {second} in place of {first} moves {worst['title']} by {size} points"
        for row in figures["agreement"]:
            if row["field"] not in unsound and (row["ci95"]["kappa"] or [0, 1])[1] < LEAST_KAPPA:
                where = f"{row['field']} (kappa {row['kappa']:.2f})"
                return "no", f"No: {videos}, {second} and {first} pass different ones for {where}"
        if doubt := next(self._doubts(figures), None):
            return "unknown", f"It is too early to say whether {second} can replace {first}: {doubt}"
        one_protocol = run.protocol_name == self._runs[1].protocol_name
        whole = one_protocol and set(self._criteria) >= {*run.protocol.criteria, *run.active}
        scope = "every metric" if whole else ", ".join(row["title"] for row in figures["bias"])
        return "yes", (
            f"Yes{'' if whole else ', as far as both judged'}: {videos}, {second} is within "
            f"{100 * self._margin:g} points of {first} on {scope}, and largely passes the same ones"
        )

    def _doubts(self, figures: Mapping[str, Any]) -> Iterator[str]:
        """What stands in the way of a yes, with what is easiest to mend first."""
        if different := figures["predictions"]["different"]:
            yield f"they were held to different predictions on {counted(different, 'video')}"
        if lacking := sum(counts[status] for counts in figures["no_verdict"] for status in _UNANSWERED):
            yield f"errors, pending items or abstentions leave {counted(lacking, 'answer')} open"
        for name in self._questions:
            if not any(
                all(run.question_status(task, name) in VERDICTS for run in self._runs)
                for task in self._runs[0].tasks.values()
            ):
                yield f"no video has a verdict on {name} from both"
        if any(doubtful_verdicts(run, run.metrics, self._tasks) for run in self._runs):
            yield "some verdicts rest on doubtful votes"
        if wide := [row for row in figures["bias"] if _largest_bias(row) > self._margin]:
            widest = max(wide, key=_largest_bias)
            yield (
                f"on {counted(widest['tasks'], 'video')} the bias could be as large as "
                f"{percent(_largest_bias(widest))} points in {widest['title']}, where the margin is "
                f"{100 * self._margin:g}"
            )
        weak = [
            row["field"]
            for row in figures["agreement"]
            if self._runs[0].criterion_of(row["field"]) not in self._unchanged
            and (row["ci95"]["kappa"] or [0, 1])[0] < LEAST_KAPPA
        ]
        if weak:
            yield f"their scores are close, but they are not shown to pass the same videos for {some(weak)}"

    def _cost_clause(self, judges: Sequence[_Row]) -> str:
        """Only where each figure is what judging those same criteria costs."""
        first, second = (each["cost"] for each in judges)
        if first["caveats"] or second["caveats"] or len({frozenset(s.whole.active) for s in self._sides}) > 1:
            return ""
        ours, theirs = (dollars(cost["usd_per_video"]) for cost in (first, second))
        return f"; it cost {theirs} a video against {ours}"


def _largest_bias(bias: Mapping[str, Any]) -> float:
    """The largest bias that the interval allows."""
    return float(max(map(abs, bias["ci95"])))


def _rubrics_differ(first: Judging, second: Judging) -> bool:
    return bool(
        first.settings and second.settings and first.settings["rubrics"] != second.settings["rubrics"]
    )


def _expected_processes(run: Run, criterion: str) -> dict[str, str]:
    """By task, the prediction behind each verdict."""
    return {
        task_id: run.predictions[result.prediction].answer["expected_process"].strip()
        for task_id, result in run.active[criterion].results.items()
        if result.prediction in run.predictions and result.status in VERDICTS
    }


def _cost(side: JudgedRun) -> _Row:
    """A folder records one total. `caveats` has each reason why that is not this judge's price."""
    whole, usage = side.whole, side.whole.usage
    results = [result for judging in whole.judgings for result in judging.results.values()]
    own = [judging for judging in whole.judgings if judging.slug in side.run.slugs]
    videos = len({t for j in side.run.active.values() for t, result in j.results.items() if result.verdicts})
    votes = sum(tally.cast for result in results for tally in result.paid.tallies.values())
    applies = {
        "imported": any(result.imported for result in results),
        "no_price": usage.cost_usd is None,
        "several_judges": whole.has_rival_judges or len(own) < len(whole.judgings),
        "several_commands": usage != whole.latest_usage,
    }
    paid = usage.calls - usage.failed_calls
    applies["all_stored"] = votes > 0 and paid == 0 and not applies["imported"]
    applies["partly_stored"] = 0 < paid < votes and not applies["imported"]
    applies["no_verdicts"] = videos == 0
    unrecorded = applies["imported"] and not usage.calls
    divisible = not any(applies[key] for key in ("imported", "several_judges", "all_stored", "no_verdicts"))
    return {
        "usd": None if unrecorded else usage.cost_usd,
        "calls": None if unrecorded else usage.calls,
        "videos": videos,
        "usd_per_video": usage.cost_usd / videos if divisible and usage.cost_usd is not None else None,
        "calls_per_video": usage.calls / videos if divisible else None,
        "caveats": [key for key, found in applies.items() if found],
    }


def _adopting_commands(first: JudgedRun, second: JudgedRun) -> list[str]:
    """What judges `second`'s state again, under `first`'s predictions."""
    adopt = _state_command(second, f"predictions={_shortened(first.path)}")
    if first.run.active["state"] is first.whole.active["state"]:
        return [adopt]
    # A folder gives the predictions of its latest judge, and stored votes make that `first` at no cost.
    return [_state_command(first, "offline"), adopt]


def _state_command(side: JudgedRun, last: str) -> str:
    run, settings = side.whole, side.run.active["state"].settings
    assert settings is not None  # only this program's verdicts have predictions
    options = [f"outputs={_shortened(run.outputs) if run.outputs else 'OUTPUTS'}"]
    if folders := [task.frame.parent.parent for task in run.current if task.frame]:
        options.append(f"tasks={_shortened(Path(os.path.commonpath(folders)))}")
    if side.path.is_file() and side.path.name != SUMMARY:  # a summary that was copied out of its folder
        options.append(f"run-name={side.path.stem}")
    else:
        options += [f"run-dir={_shortened(run.folder.parent)}", f"run-name={run.folder.name}"]
    options += [f"judge={judge['provider']}:{judge['model']}" for judge in settings["judges"]]
    # A judge records its defaults too, and on a panel another judge may not accept them.
    for key in _SETTINGS:
        values = {judge["settings"].get(key) for judge in settings["judges"]}
        options += [f"{key}={value}" for value in values if len(values) == 1 and value is not None]
    options.append(f"ensemble-size={settings['ensemble_size']}")
    if settings["ensemble_mode"] != run.criteria["state"].mode:
        options.append(f"ensemble-mode={settings['ensemble_mode']}")
    if run.camera is not None:
        options.append(f"camera={'on' if run.camera else 'off'}")
    if run.sample is not None:
        options.append(f"sample={len(run.sample)}")
    return shlex.join(["pytest", *(f"--stevo-{each}" for each in (*options, "criteria=state", last))])


def _shortened(path: Path) -> str:
    return short_path(path, Path.cwd())
