"""A leaderboard as a paper gives it: one table with a caption, in text or LaTeX."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stevo_plugin.reporting.captions import caption_of
from stevo_plugin.reporting.figures import figure_with_interval, headings_of, range_text
from stevo_plugin.reporting.leaderboard_findings import ranking_warnings
from stevo_plugin.reporting.task_set import task_set_title
from stevo_plugin.runs.run import CATEGORY_ORDER
from stevo_plugin.scoring.figures import Figure, Final, Unfinished, Unmeasured, final_rate
from stevo_plugin.scoring.leaderboard import Leaderboard, RankedModel
from stevo_plugin.scoring.released_tasks import are_of_released_tasks
from stevo_plugin.tables import Table, latex_text, percent
from stevo_plugin.text import printable

_NO_FIGURE = Unmeasured(passed=0, judged=0, lacking={})


class PaperRow(NamedTuple):
    model: RankedModel
    figures: list[Figure]


@dataclass(frozen=True)
class PaperTable:
    caption: str
    header: list[str]
    rows: list[PaperRow]

    @property
    def parts(self) -> dict[str, list[PaperRow]]:
        """The rows of each kind of model that it has."""
        parts = {
            "Text models": [row for row in self.rows if not row.model.camera],
            "Camera models": [row for row in self.rows if row.model.camera],
        }
        return {kind: rows for kind, rows in parts.items() if rows}

    def table(self, *, narrow: bool) -> Table:
        """`narrow` puts each interval under its rate."""
        lines = []
        for kind, rows in self.parts.items():
            lines.append([f"{kind}:", *("" for _ in self.header)])
            for model, figures in rows:
                if narrow:
                    extent = f"({extent_of(model)})" if extent_of(model) else ""
                    lines.append([model.model, *map(_upper_cell, figures)])
                    lines.append([extent, *(_lower_cell(figure, "-") for figure in figures)])
                else:
                    lines.append([name_with_extent(model), *map(figure_with_interval, figures)])
        return Table(self.caption, ("Model", *self.header), lines, right=True)

    def latex(self) -> list[str]:
        parts: dict[str, list[str]] = {kind: [] for kind in self.parts}
        for kind, rows in self.parts.items():
            for model, figures in rows:
                parts[kind] += latex_lines(latex_text(model.model), model, figures)
        return latex_table(self.caption, self.header, parts)


def paper_tables(board: Leaderboard, *, by_category: bool) -> list[PaperTable]:
    """One for each way of judging. Its columns are the ranking metric's categories, or else the metrics."""
    make = _table_by_category if by_category else _table_by_metric
    return [make(board, models) for models in board.judged_alike()]


def as_latex(board: Leaderboard, *, by_category: bool) -> str:
    tables = paper_tables(board, by_category=by_category)
    return latex_document(board, [line for table in tables for line in table.latex()])


def extent_of(model: RankedModel) -> str:
    """What its figures rest on, where that is not one run of every task."""
    parts = []
    if len(model.runs) > 1:
        parts.append(f"{len(model.runs)} seeds")
    if model.sample is not None:
        parts.append(f"sample of {model.sample}")
    return ", ".join(parts)


def name_with_extent(model: RankedModel) -> str:
    extent = extent_of(model)
    return f"{model.model} ({extent})" if extent else model.model


def _table_by_category(board: Leaderboard, models: Sequence[RankedModel]) -> PaperTable:
    present = [name for each in models for name in each.by_category]
    names = [name for name in dict.fromkeys([*CATEGORY_ORDER, *present]) if name in present]
    control = board.control_of([each.model for each in models])
    overall = [board.metric, control] if control else [board.metric]
    rows = []
    for each in models:
        figures = [each.by_category.get(name, {}).get(board.metric, _NO_FIGURE) for name in names]
        rows.append(PaperRow(each, [*figures, *(each.metrics[metric] for metric in overall)]))
    subject = f"{board.metrics[board.metric].title} on {_task_set(board, models)} by category"
    header = [*(name.capitalize() if name in CATEGORY_ORDER else name for name in names), "All"]
    if control:
        header.append(board.metrics[control].title)
    return PaperTable(caption_of(subject, board, models, overall), header, rows)


def _table_by_metric(board: Leaderboard, models: Sequence[RankedModel]) -> PaperTable:
    # Only LaTeX shows this table, so it has the paper's short headings.
    headings = {metric: board.metrics[metric].column for metric in headings_of(board.metrics)}
    headings.setdefault(board.metric, board.metrics[board.metric].title)
    metrics = [
        metric
        for metric in headings
        if not all(isinstance(board.figures[each.model][metric], Unmeasured) for each in models)
    ]
    rows = [PaperRow(each, [board.figures[each.model][metric] for metric in metrics]) for each in models]
    subject = f"Results on {_task_set(board, models)}"
    if are_of_released_tasks(board.runs_of(models)):
        subject = "STEVO-Bench results"
    if board.category:
        subject += f" in the {board.category} category"
    return PaperTable(caption_of(subject, board, models, metrics), [headings[m] for m in metrics], rows)


def _task_set(board: Leaderboard, models: Sequence[RankedModel]) -> str:
    """In the middle of a sentence."""
    runs = board.runs_of(models)
    title = task_set_title(runs)
    return title if are_of_released_tasks(runs) else title[0].lower() + title[1:]


def _upper_cell(figure: Figure) -> str:
    return "unfinished" if isinstance(figure, Unfinished) else percent(final_rate(figure))


def _lower_cell(figure: Figure, dash: str) -> str:
    if isinstance(figure, Final):
        return dash.join(map(percent, figure.ci95))
    return range_text(figure) if isinstance(figure, Unfinished) else ""


def latex_document(board: Leaderboard, tables: Sequence[str]) -> str:
    warnings = [f"% Warning: {printable(text)}" for text in ranking_warnings(board)]
    return "\n".join([r"% Needs \usepackage{booktabs}.", *warnings, *tables, ""])


def latex_table(caption: str, header: Sequence[str], parts: Mapping[str, Sequence[str]]) -> list[str]:
    """`parts` has the lines under each title, in LaTeX."""
    lines = [
        r"\begin{table}[t]",
        r"\centering",
        rf"\caption{{{latex_text(caption)}}}",
        r"\smallskip\footnotesize\setlength{\tabcolsep}{3pt}",
        r"\makebox[\linewidth]{%",  # a table wider than the text stays centred
        rf"\begin{{tabular}}{{l{'c' * len(header)}}}",
        r"\toprule",
        latex_row(["Model", *map(latex_text, header)]),
    ]
    for title, rows in parts.items():
        lines += [r"\midrule", rf"\multicolumn{{{len(header) + 1}}}{{l}}{{\emph{{{title}}}}} \\[2pt]", *rows]
    return [*lines, r"\bottomrule", r"\end{tabular}}", r"\end{table}"]


def latex_lines(name: str, model: RankedModel, figures: Sequence[Figure]) -> list[str]:
    """The rates, with their intervals below. `name` is in LaTeX."""
    # The braces keep a name's [ or * from being read as part of the line break before it.
    upper = [f"{{{name}}}", *map(_upper_cell, figures)]
    intervals = [_lower_cell(figure, "--") for figure in figures]
    lower = [extent_of(model), *(f"({text})" if text else "" for text in intervals)]
    return [latex_row(upper), latex_row([rf"{{\scriptsize {text}}}" for text in lower]) + "[2pt]"]


def latex_row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
