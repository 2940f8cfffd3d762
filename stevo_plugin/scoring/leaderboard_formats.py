"""A leaderboard as tables, as JSON, as flat rows, and as a paper gives it: one table with a caption."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from stevo_plugin.runs.run import CATEGORY_ORDER, SCREENING_NOTICE, Judging, Run
from stevo_plugin.runs.summary_format import Rate
from stevo_plugin.scoring.breakdown import HEADLINE, columns, rate_cells
from stevo_plugin.scoring.comparability import generator_text, imported_verdicts
from stevo_plugin.scoring.coverage import is_complete
from stevo_plugin.scoring.leaderboard import SOURCE, Leaderboard, Published, RunDifference, Standing
from stevo_plugin.scoring.paired import ALPHA
from stevo_plugin.scoring.parts import criteria_of
from stevo_plugin.tables import (
    Block,
    Table,
    latex_text,
    p_text,
    percent,
    percent_with_interval,
    points_with_interval,
)
from stevo_plugin.text import counted, printable

_NO_RATE = Rate(None, 0, 0, None)


@dataclass(frozen=True)
class PaperTable:
    caption: str
    header: list[str]
    parts: dict[str, list[tuple[Standing, list[Rate]]]]
    """The rows of each kind of model."""

    def blocks(self, narrow: bool) -> Iterator[Block]:
        """`narrow` puts each interval under its rate."""
        rows = []
        for kind, models in self.parts.items():
            rows.append([f"{kind}:", *[""] * len(self.header)])
            for model, rates in models:
                extent = extent_of(model)
                if narrow:
                    rows.append([model.model, *(percent(rate.rate) for rate in rates)])
                    rows.append(
                        [f"({extent})" * bool(extent), *(_interval(rate, "-").strip("()") for rate in rates)]
                    )
                else:
                    name = model.model + f" ({extent})" * bool(extent)
                    rows.append([name, *(percent_with_interval(rate.rate, rate.ci95) for rate in rates)])
        yield Table(self.caption, ("Model", *self.header), rows, right=True)

    def latex(self) -> Iterator[str]:
        yield from (r"\begin{table}[t]", r"\centering", rf"\caption{{{latex_text(self.caption)}}}")
        yield from (
            r"\smallskip\footnotesize\setlength{\tabcolsep}{3pt}",
            r"\makebox[\linewidth]{%",  # a table wider than the text stays centred
            rf"\begin{{tabular}}{{l{'c' * len(self.header)}}}",
        )
        yield from (r"\toprule", _latex_row(["Model", *map(latex_text, self.header)]))
        for kind, models in self.parts.items():
            yield from (
                r"\midrule",
                rf"\multicolumn{{{len(self.header) + 1}}}{{l}}{{\emph{{{kind}}}}} \\[2pt]",
            )
            for model, rates in models:
                # The braces keep a name's [ or * from being read as part of the line break before it.
                yield _latex_row([f"{{{latex_text(model.model)}}}", *(percent(rate.rate) for rate in rates)])
                small = [extent_of(model), *(_interval(rate, "--") for rate in rates)]
                yield _latex_row([rf"{{\scriptsize {text}}}" for text in small]) + "[2pt]"
        yield from (r"\bottomrule", r"\end{tabular}}", r"\end{table}")


def paper_tables(board: Leaderboard, *, by_category: bool) -> Iterator[PaperTable]:
    """One for each way of judging. Its columns are the ranking metric's categories, or else the metrics."""
    for standings in board.judged_alike():
        if by_category:
            names = [name for name in CATEGORY_ORDER if any(name in each.by_category for each in standings)]
            header, metrics = [*map(str.capitalize, names), "All"], [board.metric]
            rates = [
                [
                    *(each.by_category.get(n, {}).get(board.metric, _NO_RATE) for n in names),
                    each.metrics[board.metric],
                ]
                for each in standings
            ]
            subject = f"{board.metrics[board.metric].title} on STEVO-Bench by category"
        else:
            headings = columns(board.metrics)
            headings.setdefault(board.metric, board.metrics[board.metric].title)
            metrics = [m for m in headings if any(board.rates[each.model][m].judged for each in standings)]
            header = [headings[metric] for metric in metrics]
            rates = [[board.rates[each.model][metric] for metric in metrics] for each in standings]
            subject = "STEVO-Bench results" + f" in the {board.category} category" * bool(board.category)
        rows = list(zip(standings, rates, strict=True))
        kinds = {"Text models": False, "Camera models": True}
        parts = {
            kind: own for kind, camera in kinds.items() if (own := [r for r in rows if r[0].camera == camera])
        }
        caption = f"{subject}, in %, with 95% intervals. {' '.join(_conditions(board, standings, metrics))}"
        yield PaperTable(caption.strip(), header, parts)


def as_latex(board: Leaderboard, *, by_category: bool) -> str:
    lines = [r"% Needs \usepackage{booktabs}.", *(f"% Warning: {printable(text)}" for text in board.warnings)]
    lines += [line for table in paper_tables(board, by_category=by_category) for line in table.latex()]
    return "\n".join([*lines, ""])


def extent_of(standing: Standing) -> str:
    """What its figures rest on, where that is not one run of every task."""
    seeds = [f"{len(standing.runs)} seeds"] * (len(standing.runs) > 1)
    return ", ".join(seeds + [f"sample of {standing.sample}"] * (standing.sample is not None))


def _conditions(board: Leaderboard, standings: Sequence[Standing], metrics: Sequence[str]) -> Iterator[str]:
    models = {each.model: board.models[each.model].runs for each in standings}
    runs = [run for seeds in models.values() for run in seeds]

    def names_where(holds: Callable[[Run], object]) -> str:
        return ", ".join(name for name, seeds in models.items() if any(map(holds, seeds)))

    judges = dict.fromkeys(
        _judge(run.active[name]) for run in runs for name in criteria_of(run, metrics) if name in run.active
    )
    protocols = " and ".join(dict.fromkeys(run.protocol_name for run in runs))
    yield f"Judged by {'; '.join(judges) or 'no judge yet'}, under the {protocols} protocol."
    if any(len(seeds) > 1 for seeds in models.values()):
        yield "Seeds are averaged within each task."
    if len({each.camera for each in standings}) > 1:
        yield "Text and camera models have different tasks, so compare within a block."
    if runs[0].of_twins:
        yield "The tasks are derived visible twins, and not the benchmark's own."
    if imported := names_where(lambda run: imported_verdicts(run, metrics, run.tasks)):
        yield f"Verdicts that the reference cast, under its own rubrics, count for {imported}."
    if rewritten := names_where(lambda run: (run.generator or {}).get("benchmark_prompts") is False):
        yield f"Made with other prompts than the benchmark's: {rewritten}."
    if any(run.screening for run in runs):
        yield SCREENING_NOTICE
    elif lacking := names_where(lambda run: not is_complete(run)):
        yield f"Some tasks lack a verdict, and are left out, for {lacking}."


def _judge(judging: Judging) -> str:
    if judging.settings is None:
        return f"{judging.slug} (the reference's rubrics)"
    models = " + ".join(judge["model"] for judge in judging.settings["judges"])
    return f"{models} ({counted(judging.settings['ensemble_size'], 'vote')})"


def _interval(rate: Rate, dash: str) -> str:
    return f"({dash.join(map(percent, rate.ci95))})" if rate.ci95 else ""


def _latex_row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


LEADERBOARD_VERSION = 1
LEADERBOARD_COLUMNS = (
    *("schema_version", "kind", "group", "rank", "model", "against", "metric"),
    *("value", "ci95_low", "ci95_high", "p_adjusted", "n", "seeds", "complete", "note"),
    *("category", "camera", "sample"),
)


def leaderboard_blocks(
    board: Leaderboard, published: Sequence[Published], *, by_category: bool = False, narrow: bool = False
) -> Iterator[Block]:
    headings = {name: heading.lower() for name, heading in columns(board.metrics).items()}
    if by_category:
        yield from (
            block for table in paper_tables(board, by_category=True) for block in table.blocks(narrow)
        )
    for number in range(1, len(board.groups) + 1):
        standings = [standing for standing in board.standings if standing.group == number]
        prefix = f"Protocol {number} of {len(board.groups)}. " if len(board.groups) > 1 else ""
        if not by_category:
            if any(standing.screening for standing in standings):
                yield SCREENING_NOTICE
            title = f"{prefix}Ranked by {board.ranked_by}, in % (95% interval)"
            yield _ranking(title, board, standings, headings)
        for metric in dict.fromkeys((board.metric, *(() if by_category else HEADLINE))):
            if found := [each for each in board.differences if (each.group, each.metric) == (number, metric)]:
                header = ("pair", "points (95% interval)", "tasks", "p (Holm)", "significant")
                title = f"Paired differences in {metric}" + (f"@{board.category}" if board.category else "")
                yield Table(title, header, [_difference(each) for each in found])
    runs = (run for seeds in board.models.values() for run in seeds.runs)
    yield from (f"{run.name} was made by: {made}." for run in runs if (made := generator_text(run)))
    yield from (f"Warning: {warning}" for warning in board.warnings)
    if published and not (by_category or board.category):
        given = published[0].rates
        rows = [
            [each.model + " (camera)" * each.camera, *(percent(each.rates[m]) for m in given)]
            for each in published
        ]
        yield Table(
            "Published figures, for context only, in %", ("model", *(headings[m] for m in given)), rows
        )
        yield SOURCE


def leaderboard_json(
    board: Leaderboard, published: Sequence[Published], *, by_category: bool = False
) -> dict[str, Any]:
    return {
        "schema_version": LEADERBOARD_VERSION,
        "notice": SCREENING_NOTICE if any(standing.screening for standing in board.standings) else None,
        "ranked_by": board.ranked_by,
        "captions": [table.caption for table in paper_tables(board, by_category=by_category)],
        "models": [asdict(standing) for standing in board.standings],
        "differences": [asdict(difference) for difference in board.differences],
        "warnings": board.warnings,
        "published": {"source": SOURCE, "models": [asdict(each) for each in published]}
        if published
        else None,
    }


def leaderboard_rows(
    board: Leaderboard, published: Sequence[Published], *, by_category: bool = False
) -> Iterator[dict[str, object]]:
    notes = {standing.model: SCREENING_NOTICE for standing in board.standings if standing.screening}
    for standing in board.standings:
        about = {
            key: getattr(standing, key) for key in ("group", "rank", "model", "complete", "camera", "sample")
        }
        shown = {
            name: rates
            for name, rates in standing.by_category.items()
            if by_category or name == board.category
        }
        for category, rates in [(None, standing.metrics), *shown.items()]:
            for metric, rate in rates.items():
                counts = {
                    "metric": metric,
                    "category": category,
                    "n": rate.judged,
                    "seeds": len(standing.runs),
                }
                yield _row("score", rate.rate, rate.ci95, notes.get(standing.model)) | about | counts
    for each in board.differences:
        note = notes.get(each.model) or notes.get(each.against)
        yield asdict(each) | _row("difference", each.difference, each.ci95, note) | {"n": each.tasks}
    yield from (_row("warning", None, None, warning) for warning in board.warnings)
    for figure in published:
        for metric, value in figure.rates.items():
            yield _row("published", value, None, SOURCE) | {"model": figure.model, "metric": metric}


def _row(kind: str, value: float | None, ci95: Sequence[float] | None, note: str | None) -> dict[str, object]:
    low, high = ci95 or (None, None)
    figures = {"value": value, "ci95_low": low, "ci95_high": high}
    return {"schema_version": LEADERBOARD_VERSION, "kind": kind, **figures, "note": note}


def _ranking(
    title: str, board: Leaderboard, standings: Sequence[Standing], headings: dict[str, str]
) -> Table:
    first, rates = board.metric, [board.rates[each.model] for each in standings]
    others = [metric for metric in headings if metric != first and any(each[metric].judged for each in rates)]
    rows = [
        [
            f"{each.rank or '-'}. {each.model}" + (f" ({extent})" if (extent := extent_of(each)) else ""),
            str(own[first].judged),
            percent_with_interval(own[first].rate, own[first].ci95),
            *rate_cells(own, others),
        ]
        for each, own in zip(standings, rates, strict=True)
    ]
    return Table(title, ("model", "videos", *(headings.get(m, m) for m in (first, *others))), rows)


def _difference(each: RunDifference) -> list[str]:
    return [
        f"{each.model} minus {each.against}",
        points_with_interval(each.difference, each.ci95),
        str(each.tasks),
        p_text(each.p_adjusted),
        "yes" if each.p_adjusted <= ALPHA else "no",
    ]
