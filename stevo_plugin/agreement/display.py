"""Agreement figures as tables and sentences, and a confusion table as a picture."""

import io
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from stevo_plugin.agreement.measures import Confusion
from stevo_plugin.agreement.raters import fields_of
from stevo_plugin.runs.labels import human_majority
from stevo_plugin.runs.run import Run
from stevo_plugin.tables import (
    Block,
    Table,
    as_lines,
    p_text,
    percent,
    percent_with_interval,
    points_with_interval,
)
from stevo_plugin.text import counted, printable
from stevo_plugin.voting.usage import dollars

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
_COST_CAVEATS = {
    "imported": "the reference cast verdicts there, and recorded no cost",
    "no_price": "the price is unknown. Give one with --stevo-prices when you judge",
    "several_judges": "this is the folder's total over several judges. Give each a folder to tell them apart",
    "several_commands": "this is the folder's total over several commands, with any verdicts since replaced",
    "all_stored": "stored votes made it free, which says nothing of its price",
    "partly_stored": "stored votes made part of it free, so its price is higher",
    "no_verdicts": "it has no verdict to divide the cost by",
}
_NO_VERDICT = {"error": "Error", "pending": "Pending", "abstained": "Abstained", "not_judged": "Not judged"}
_SECTIONS = {
    "judge_vs_people": "Judge against people",
    "split_queue": "Judge against people on split votes, which are harder than the rest",
    "people_vs_people": "People against each other",
    "judge_vs_judge": "Judge against judge",
}
_SIDE, _LEFT, _TOP = 280, 220, 250
_SIZE = (_LEFT + 2 * _SIDE + 80, _TOP + 2 * _SIDE + 110)
_INK, _MUTED = "#171b24", "#566072"
_EMPTY, _FULL = (238, 240, 244), (37, 83, 199)


def legend(runs: Iterable[Run]) -> list[Block]:
    bad = dict.fromkeys(name for run in runs for name, each in run.questions.items() if not each.good)
    return [
        f"Fields are raw: true is bad for {', '.join(bad)}. Balanced is the reference's ROC-AUC. Rates are "
        "in percent, with 95% intervals. T/F counts the tasks where the first rater said true and the second "
        "false.",
        "Where no trigger or hiding is requested, that answer is true by rule, and counts as agreeing.",
    ]


def switch_lines(figures: _Row) -> list[str]:
    """From one of `judge_comparisons`. A command is never wrapped, so that it can be pasted."""
    lines, predictions = as_lines([figures["sentence"]]), figures["predictions"]
    if predictions["different"]:
        warning = (
            f"Warning: on {predictions['different']} of {counted(predictions['compared'], 'video')} their "
            "state verdicts rest on different predictions, so they answer different questions. To judge B's "
            "state again under A's predictions, run:"
        )
        reminder = "Add any --stevo-pattern, --stevo-rubrics or --stevo-cache-dir that the run had."
        commands = [f"  {printable(command)}" for command in predictions["commands"]]
        lines += ["", *as_lines([warning]), *commands, reminder]
    return [*lines, "", *as_lines(_switch_blocks(figures))]


def _switch_blocks(figures: _Row) -> Iterator[Block]:
    judges = dict(zip("AB", figures["judges"], strict=True))
    yield from (f"{letter} is {each['judge']} in {each['run']}." for letter, each in judges.items())
    if figures["bias"]:
        cells = [
            [
                row["title"],
                str(row["tasks"]),
                *map(percent, row["rates"]),
                points_with_interval(row["difference"], row["ci95"]),
                p_text(row["p_adjusted"]),
                "biased" if row["significant"] else "",
            ]
            for row in figures["bias"]
        ]
        header = ["Metric", "N", "A", "B", "B - A", "p (Holm)", ""]
        yield Table("Bias, in percent and points, with 95% intervals", header, cells, right=True)
    if rows := figures["agreement"]:
        cells = [
            [
                row["field"],
                str(row["tasks"]),
                *_measures(row, ("accuracy", "kappa", "ac1")),
                _disagreements(row),
            ]
            for row in rows
        ]
        header = ["Question", "N", "Same answer", "Kappa", "AC1", "T/F, F/T"]
        yield Table("Agreement, without the answers that are true by rule", header, cells, right=True)
    cells = [[letter, *_cost_cells(each["cost"])] for letter, each in judges.items()]
    yield Table(
        "Cost", ["Judge", "Dollars", "Calls", "Videos", "$ a video", "Calls a video"], cells, right=True
    )
    for key, caveat in _COST_CAVEATS.items():
        if letters := [letter for letter, each in judges.items() if key in each["cost"]["caveats"]]:
            yield f"Cost of {' and '.join(letters)}: {caveat}."
    if any(count for counts in figures["no_verdict"] for count in counts.values()):
        cells = [
            [letter, *(str(counts[key]) for key in _NO_VERDICT)]
            for letter, counts in zip(judges, figures["no_verdict"], strict=True)
        ]
        title = "Answers with no verdict, which are in no figure"
        yield Table(title, ["Judge", *_NO_VERDICT.values()], cells, right=True)
    if count := figures["left_out"]["other_video"]:
        yield f"Left out: {counted(count, 'task')} without the same video in both."
    if count := figures["left_out"]["other_task_content"]:
        yield f"Left out: {counted(count, 'task')} whose prompt or frame differs between the runs."
    yield from note_blocks(figures["notes"])


def _disagreements(row: _Row) -> str:
    return "{false_positive}, {false_negative}".format(**row["confusion"])


def _cost_cells(cost: _Row) -> list[str]:
    shown: dict[str, Callable[[Any], str]] = {
        "usd": dollars,
        "calls": "{:,}".format,
        "videos": str,
        "usd_per_video": dollars,
        "calls_per_video": "{:.1f}".format,
    }
    return ["unknown" if cost[key] is None else show(cost[key]) for key, show in shown.items()]


def run_blocks(figures: _Row, run: Run) -> Iterator[Block]:
    """From `figures_of`."""
    counts = figures["labels"]
    yield f"== {figures['run']} =="
    if figures["notice"]:
        yield figures["notice"]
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
    yield from note_blocks(figures["notes"])


def note_blocks(notes: Iterable[str]) -> list[Block]:
    return [f"Note: {note}" for note in notes]


def across_blocks(figures: _Row) -> list[Block]:
    """From `across_runs`."""
    return ["== Across runs ==", *_comparisons(figures), ranking_table(figures["ranking"])]


def ranking_table(rows: Sequence[_Row]) -> Block:
    if not rows:
        return "No ranking agreement: it needs labels of the same task's different videos in two runs."
    cells = [
        [row["field"]]
        + [
            cell
            for side in (row["judge_vs_people"], row["people_vs_people"])
            for cell in (_number(side["agreement"]), str(side["comparisons"]))
        ]
        for row in rows
    ]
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
    first = [[row["field"], str(row["tasks"]), *_measures(row, ("accuracy", "kappa", "ac1"))] for row in rows]
    second = [[row["field"], *_measures(row, keys), *map(str, row["confusion"].values())] for row in rows]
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


def _measures(row: _Row, keys: Iterable[str]) -> Iterator[str]:
    for key in keys:
        if row[key] is None:
            yield "n/a"
        elif key in ("kappa", "ac1"):
            yield "{:.2f} ({:.2f} to {:.2f})".format(row[key], *row["ci95"][key])
        else:
            yield percent_with_interval(row[key], row["ci95"][key])


def _number(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def confusion_png(table: Confusion, title: str, notice: str) -> bytes:
    """People's answers are the rows, and the judge's the columns."""
    image = Image.new("RGB", _SIZE, "white")
    draw = ImageDraw.Draw(image)

    def write(x: float, y: float, text: str, size: int, colour: str = _INK) -> None:
        draw.text((x, y), text, colour, ImageFont.load_default(size), anchor="mm", align="center")

    write(_SIZE[0] / 2, 70, textwrap.fill(_plain(title), 46, max_lines=2, placeholder=" ..."), 32)
    write(_LEFT + _SIDE, _TOP - 85, "Judge", 28)
    write(75, _TOP + _SIDE, "People", 28)
    kappa = "n/a" if table.kappa is None else f"{table.kappa:.3f}"
    caption = f"N = {table.size}, accuracy {table.accuracy:.3f}, kappa {kappa}\n{notice}"
    write(_SIZE[0] / 2, _SIZE[1] - 55, caption.strip(), 24, _MUTED)
    rows = ((table.true_positive, table.false_negative), (table.false_positive, table.true_negative))
    for row, (answer, counts) in enumerate(zip(("true", "false"), rows, strict=True)):
        write(_LEFT + (row + 0.5) * _SIDE, _TOP - 30, answer, 24, _MUTED)
        write(_LEFT - 45, _TOP + (row + 0.5) * _SIDE, answer, 24, _MUTED)
        for column, count in enumerate(counts):
            share, x, y = count / table.size, _LEFT + column * _SIDE, _TOP + row * _SIDE
            fill = tuple(round(low + (high - low) * share) for low, high in zip(_EMPTY, _FULL, strict=True))
            draw.rectangle((x + 3, y + 3, x + _SIDE - 3, y + _SIDE - 3), fill)
            colour = "white" if share > 0.7 else _INK
            write(x + _SIDE / 2, y + _SIDE / 2 - 16, str(count), 64, colour)
            write(x + _SIDE / 2, y + _SIDE / 2 + 44, f"{share:.0%}", 24, colour)
    encoded = io.BytesIO()
    image.save(encoded, "PNG")
    return encoded.getvalue()


def _plain(text: str) -> str:
    """The built-in font draws a box for an accented letter or a long dash."""
    parts = unicodedata.normalize("NFKD", text)
    return "".join(
        "-" if unicodedata.category(c) == "Pd" else c for c in parts if not unicodedata.combining(c)
    )
