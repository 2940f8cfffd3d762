"""Agreement between judges and people, as tables and sentences."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, assert_never

from stevo_plugin.agreement.findings import (
    AgreedByRule,
    FewLabels,
    JudgeChosen,
    LabelsOfUnknownOrigin,
    MixedDefinitions,
    MixedJudges,
    MixedProtocols,
    NotYetCompared,
    NotYetCorrected,
    OutdatedLabels,
    RaterFinding,
    SkippedInQueue,
    UnreadableLabel,
)
from stevo_plugin.agreement.measures import SMALL_SAMPLE
from stevo_plugin.agreement.raters import fields_of
from stevo_plugin.reporting.notices import SCREENING_NOTICE, unreadable_label_text
from stevo_plugin.runs.labels import human_majority
from stevo_plugin.runs.run import Run
from stevo_plugin.tables import Block, Table, percent, percent_with_interval
from stevo_plugin.text import counted

_Row = Mapping[str, Any]
_MEASURES = {
    "accuracy": "Accuracy",
    "kappa": "Kappa",
    "ac1": "AC1",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "balanced_accuracy": "Balanced",
}
_CELLS = ("T/T", "T/F", "F/T", "F/F")
_SECTIONS = {
    "judge_vs_people": "Judge against people",
    "split_queue": "Judge against people on split votes, which are harder than the rest",
    "people_vs_people": "People against each other",
    "judge_vs_judge": "Judge against judge",
}


def rater_sentence(finding: RaterFinding) -> str:
    match finding:
        case UnreadableLabel():
            return unreadable_label_text(finding.error)
        case OutdatedLabels():
            return (
                f"Left out, as of another video than the run records: {counted(finding.count, 'label')}. "
                "Judge the videos as they are now, and label what `stevo review` offers again."
            )
        case LabelsOfUnknownOrigin():
            return (
                f"Of unknown origin: {counted(finding.count, 'label')}. They count for agreement, but "
                "correct no score until they are confirmed in the random queue."
            )
        case SkippedInQueue():
            return (
                f"Skipped in the random queue: {counted(finding.tasks, 'task')}. The intervals allow for any "
                "answer there, and narrow once they are labelled."
            )
        case FewLabels():
            return f"A sample of fewer than {SMALL_SAMPLE} tasks is small: trust the interval, not the point."
        case NotYetCorrected():
            return f"Not corrected until the judging is finished: {', '.join(finding.metrics)}."
        case NotYetCompared():
            questions = ", ".join(finding.questions)
            return f"The judge of {finding.run} is left out until it has finished: {questions}."
        case JudgeChosen():
            return (
                f"{finding.run} holds several judges. Where none is named, the judge is {finding.judge}. "
                "`stevo agreement --judge` chooses another."
            )
        case AgreedByRule():
            sentence = (
                f"In {finding.run}, {finding.question} includes {counted(finding.by_rule, 'answer')} that "
                "judge and people both gave by rule, because nothing was requested."
            )
            if finding.others:
                sentence += f" They agree on {finding.others_agreed} of the other {finding.others}."
            return sentence
        case MixedProtocols():
            return "these runs' protocols differ, so task_success is not one rule across them."
        case MixedDefinitions():
            return f"these runs define {finding.question} differently, so it is in no figure across them."
        case MixedJudges():
            judges = "; ".join(finding.judges)
            return f"these runs' judges differ ({judges}), so a figure over all runs mixes them."
        case _:
            assert_never(finding)


def run_json(figures: _Row) -> dict[str, Any]:
    """From `figures_of`, for the file of `stevo agreement --json`."""
    entry = {key: value for key, value in figures.items() if key not in ("findings", "screening")}
    entry["notice"] = SCREENING_NOTICE if figures["screening"] else None
    entry["notes"] = [rater_sentence(finding) for finding in figures["findings"]]
    return entry


def legend(runs: Iterable[Run]) -> list[Block]:
    bad = dict.fromkeys(name for run in runs for name, each in run.questions.items() if not each.good)
    return [
        f"Fields are raw: true is bad for {', '.join(bad)}. Balanced is the reference's ROC-AUC. Rates are "
        "in percent, with 95% intervals. T/F counts the tasks where the first rater said true and the second "
        "false.",
        "Where no trigger or hiding is requested, that answer is true by rule, and counts as agreeing.",
    ]


def run_blocks(figures: _Row, run: Run) -> Iterator[Block]:
    """From `figures_of`."""
    counts = figures["labels"]
    yield f"== {figures['run']} =="
    if figures["screening"]:
        yield SCREENING_NOTICE
    if figures["annotators"]:
        yield (
            f"Labels by {', '.join(figures['annotators'])}: {counts['random']} from the random queue, "
            f"{counts['split']} from split votes, {counts['unknown']} of unknown origin."
        )
    else:
        yield "No labels in this run. Make some with `stevo review`."
    if figures["corrected"]:
        yield _corrected_table(figures["corrected"], run)
    yield from _comparisons(figures)
    yield from note_blocks(figures["findings"])


def note_blocks(findings: Iterable[RaterFinding]) -> list[Block]:
    return [f"Note: {rater_sentence(finding)}" for finding in findings]


def across_blocks(figures: _Row) -> list[Block]:
    """From `across_runs`."""
    return ["== Across runs ==", *_comparisons(figures), ranking_table(figures["ranking"])]


def ranking_table(rows: Sequence[_Row]) -> Block:
    if not rows:
        return "No ranking agreement: it needs labels of the same task's different videos in two runs."
    cells = []
    for row in rows:
        line = [row["field"]]
        for side in (row["judge_vs_people"], row["people_vs_people"]):
            line += [_number(side["agreement"]), str(side["comparisons"])]
        cells.append(line)
    header = ["Field", "Judge-people", "N", "People-people", "N"]
    return Table("Ranking agreement (MRA): which of two runs did better on a task", header, cells, right=True)


def raters_table(run_name: str, names: Sequence[str], rows: Sequence[_Row]) -> Block:
    """From `among`."""
    title = f"{run_name}: {', '.join(names)}, on the tasks that all of them rated"
    if not rows:
        return f"{title}: there are none."
    labels = _MEASURES | {"balanced_accuracy": "ROC-AUC"}
    keys = [key for key in rows[0] if key in labels]
    cells = [[row["field"], str(row["tasks"]), *(_number(row[key]) for key in keys)] for row in rows]
    return Table(title, ["Field", "N", *(labels[key] for key in keys)], cells, right=True)


def majority_table(run: Run) -> Table:
    votes = human_majority(run)
    fields = [field for field in fields_of(run) if any(field in row for row in votes.values())]
    words = {True: "true", False: "false", None: "-"}
    cells = [[task, *(words[row.get(field)] for field in fields)] for task, row in votes.items()]
    answers = [[row[field] for row in votes.values() if field in row] for field in fields]
    cells.append(["(share true)", *(_number(sum(column) / len(column)) for column in answers)])
    title = f"{run.name}: people's majority vote (- is a tie or no answer)"
    return Table(title, ["Task", *fields], cells, right=True)


def comparison_tables(title: str, rows: Sequence[_Row]) -> list[Table]:
    """Rows of `comparisons` for one pair of raters."""
    against_truth = any(row["sensitivity"] is not None or row["specificity"] is not None for row in rows)
    keys = ["sensitivity", "specificity", "balanced_accuracy"] if against_truth else ["balanced_accuracy"]
    first = [
        [row["field"], str(row["tasks"]), *measure_cells(row, ("accuracy", "kappa", "ac1"))] for row in rows
    ]
    second = [[row["field"], *measure_cells(row, keys), *map(str, row["confusion"].values())] for row in rows]
    heading = f"{title}: {' / '.join(rows[0]['raters'])}"
    return [
        Table(heading, ["Field", "N", "Accuracy", "Kappa", "AC1"], first, right=True),
        Table("", ["Field", *(_MEASURES[key] for key in keys), *_CELLS], second, right=True),
    ]


def _comparisons(figures: _Row) -> Iterator[Table]:
    for key, title in _SECTIONS.items():
        for _, rows in groupby(figures.get(key, ()), lambda row: row["raters"]):
            yield from comparison_tables(title, list(rows))


def _corrected_table(metrics: Mapping[str, _Row], run: Run) -> Table:
    cells = [
        [
            run.metrics[metric].title,
            percent(entry["judge_rate"]),
            percent_with_interval(entry["rate"], entry["ci95"]),
            f"{entry['labelled']} of {entry['tasks']}",
            str(entry["skipped"]),
            "small sample" if entry["small_sample"] else "",
        ]
        for metric, entry in metrics.items()
    ]
    header = ["Metric", "Judge", "Corrected", "Labelled", "Skipped", ""]
    return Table("Scores corrected by the random sample, in percent", header, cells, right=True)


def measure_cells(row: _Row, keys: Iterable[str]) -> Iterator[str]:
    for key in keys:
        if row[key] is None:
            yield "n/a"
        elif key in ("kappa", "ac1"):
            yield "{:.2f} ({:.2f} to {:.2f})".format(row[key], *row["ci95"][key])
        else:
            yield percent_with_interval(row[key], row["ci95"][key])


def _number(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"
