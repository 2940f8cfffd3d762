"""A leaderboard as a paper gives it: text and camera models in one table, with a caption, also as LaTeX."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stevo_plugin.runs.rates import CATEGORY_ORDER, is_complete
from stevo_plugin.runs.run import SCREENING_NOTICE, Judging
from stevo_plugin.runs.summary_format import Rate
from stevo_plugin.scoring.breakdown import columns
from stevo_plugin.scoring.comparability import criteria_of
from stevo_plugin.scoring.leaderboard import Leaderboard, Standing
from stevo_plugin.tables import Block, Table, latex_text, percent, percent_with_interval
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
    rewritten = [
        n
        for n, seeds in models.items()
        if any((r.generator or {}).get("benchmark_prompts") is False for r in seeds)
    ]
    if rewritten:
        yield f"Made with other prompts than the benchmark's: {', '.join(rewritten)}."
    if any(run.screening for run in runs):
        yield SCREENING_NOTICE
    elif lacking := [name for name, seeds in models.items() if not all(map(is_complete, seeds))]:
        yield f"Some tasks lack a verdict, and are left out, for {', '.join(lacking)}."


def _judge(judging: Judging) -> str:
    if judging.settings is None:
        return f"{judging.slug} (the reference's rubrics)"
    models = " + ".join(judge["model"] for judge in judging.settings["judges"])
    return f"{models} ({counted(judging.settings['ensemble_size'], 'vote')})"


def _interval(rate: Rate, dash: str) -> str:
    return f"({dash.join(map(percent, rate.ci95))})" if rate.ci95 else ""


def _latex_row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
