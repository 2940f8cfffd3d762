"""Agreement figures as text for a terminal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from stevo_plugin.agreement.figures import FIELDS
from stevo_plugin.text import printable

_Row = Mapping[str, Any]
_MEASURES = {
    "accuracy": "Accuracy",
    "sensitivity": "Sens.",
    "specificity": "Spec.",
    "balanced_accuracy": "Balanced",
    "kappa": "Kappa",
    "ac1": "AC1",
}
_SECTIONS = {
    "judge_vs_people": "Judge against people",
    "split_queue": "Judge against people on split votes, which are harder than the rest",
    "people_vs_people": "People against each other",
    "judge_vs_judge": "Judge against judge",
}
LEGEND = (
    "Fields are raw: true is bad for artifact and physical_inaccuracy. Balanced is the reference's ROC-AUC.\n"
    "T/F counts the tasks where the first rater said true and the second false.\n"
    "Where no trigger or hiding is requested, that answer is true by rule, and counts as agreeing."
)


def run_text(figures: _Row) -> Iterator[str]:
    """Paragraphs, from `figures_of`."""
    counts = figures["labels"]
    yield printable(f"== {figures['run']} ==")
    if figures["notice"]:
        yield figures["notice"]
    if figures["annotators"]:
        yield printable(
            f"Labels by {', '.join(figures['annotators'])}: {counts['random']} from the random queue, "
            f"{counts['split']} from split votes, {counts['unknown']} of unknown origin."
        )
    else:
        yield "No labels in this run. Make some with `stevo review`."
    if figures["corrected"]:
        yield _corrected(figures["corrected"])
    yield from _comparisons(figures)
    if figures["notes"]:
        yield notes_text(figures["notes"])


def notes_text(notes: Iterable[str]) -> str:
    return "\n".join(printable(f"Note: {note}") for note in notes)


def across_text(figures: _Row) -> Iterator[str]:
    """Paragraphs, from `across_runs`."""
    yield "== Across runs =="
    yield from _comparisons(figures)
    yield ranking_text(figures["ranking"])


def ranking_text(rows: Sequence[_Row]) -> str:
    if not rows:
        return "No ranking agreement: it needs labels of the same task's different videos in two runs."
    cells = [
        [row["field"]]
        + [
            cell
            for side in (row["judge_vs_people"], row["people_vs_people"])
            for cell in (_number(side["agreement"]), side["comparisons"])
        ]
        for row in rows
    ]
    header = ["Field", "Judge-people", "N", "People-people", "N"]
    return _table("Ranking agreement (MRA): which of two runs did better on a task", header, cells)


def chosen_text(run_name: str, names: Sequence[str], rows: Sequence[_Row]) -> str:
    """From `among`."""
    title = f"{run_name}: {', '.join(names)}, on the tasks that all of them rated"
    if not rows:
        return printable(f"{title}: there are none.")
    measures = {key: label for key, label in _MEASURES.items() if key in rows[0]}
    cells = [[row["field"], row["tasks"], *(_number(row[key]) for key in measures)] for row in rows]
    labels = ["ROC-AUC" if key == "balanced_accuracy" else label for key, label in measures.items()]
    return _table(title, ["Field", "N", *labels], cells)


def majority_text(run_name: str, votes: Mapping[str, Mapping[str, bool]]) -> str:
    """From `human_majority`."""
    fields = [field for field in FIELDS if any(field in row for row in votes.values())]
    words = {True: "true", False: "false", None: "-"}
    cells = [[task, *(words[row.get(field)] for field in fields)] for task, row in votes.items()]
    answers = [[row[field] for row in votes.values() if field in row] for field in fields]
    cells.append(["(share true)", *(_number(sum(column) / len(column)) for column in answers)])
    return _table(f"{run_name}: people's majority vote (- is a tie or no answer)", ["Task", *fields], cells)


def comparison_text(title: str, rows: Sequence[_Row]) -> str:
    """Rows of `comparisons` for one pair of raters."""
    against_truth = any(row["sensitivity"] is not None or row["specificity"] is not None for row in rows)
    keys = [key for key in _MEASURES if against_truth or key not in ("sensitivity", "specificity")]
    cells = [
        [row["field"], row["tasks"], *(_number(row[key]) for key in keys), *row["confusion"].values()]
        for row in rows
    ]
    header = ["Field", "N", *(_MEASURES[key] for key in keys), "T/T", "T/F", "F/T", "F/F"]
    return _table(f"{title}: {' / '.join(rows[0]['raters'])}", header, cells)


def _comparisons(figures: _Row) -> Iterator[str]:
    for key, title in _SECTIONS.items():
        for _, rows in groupby(figures.get(key, ()), lambda row: row["raters"]):
            yield comparison_text(title, list(rows))


def _corrected(metrics: Mapping[str, _Row]) -> str:
    cells = [
        [
            metric,
            "n/a" if entry["judge_rate"] is None else f"{entry['judge_rate']:.1%}",
            f"{entry['rate']:.1%}",
            "{:.1%} to {:.1%}".format(*entry["ci95"]),
            f"{entry['labelled']} of {entry['tasks']}",
            entry["skipped"],
            "small sample" if entry["small_sample"] else "",
        ]
        for metric, entry in metrics.items()
    ]
    header = ["Metric", "Judge", "Corrected", "95% interval", "Labelled", "Skipped", ""]
    return _table("Scores corrected by the random sample", header, cells)


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Never wrapped or cut to the terminal's width: a shortened figure would be a wrong one."""
    lines = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    body = ["  ".join(["", name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines]
    return "\n".join([printable(title), *map(str.rstrip, body)])


def _number(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"
