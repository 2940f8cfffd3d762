"""A leaderboard's models beside the published ones, in the paper's columns."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, assert_never

from stevo_plugin.reporting.captions import authors_prompts_text
from stevo_plugin.reporting.figures import figure_text
from stevo_plugin.reporting.metric_names import metric_name
from stevo_plugin.reporting.paper_table import (
    latex_document,
    latex_lines,
    latex_row,
    latex_table,
    name_with_extent,
)
from stevo_plugin.scoring.leaderboard import Leaderboard, RankedModel
from stevo_plugin.scoring.paper_settings import PAPER_MODEL, PAPER_VOTES, Departure
from stevo_plugin.scoring.published import (
    COLUMNS,
    LATER_PAPER,
    LATER_PUBLISHED,
    PAPER,
    PUBLISHED,
    Published,
)
from stevo_plugin.scoring.published_ranking import (
    Place,
    PublishedRanking,
    published_ranking,
    rates_of,
)
from stevo_plugin.tables import Block, Table, latex_text, percent
from stevo_plugin.text import counted

SOURCE = (
    f"Published by the STEVO-Bench authors ({PAPER}; github.com/glab-caltech/STEVOBench), with success from "
    "third parties' notes on the paper."
)
LATER_SOURCE = (
    f"From another paper ({LATER_PAPER}, Table 2), and not ranked: its judge is not known, and its success "
    "is said to be conditioned on control."
)
_LATEX_HEADINGS = dict(
    zip(COLUMNS, ("Success", "Progress", "Physics", "Coherence", "Observation", "Action"), strict=True)
)
_MARK, _LATER_MARK = "(a)", "(b)"


def published_blocks(board: Leaderboard) -> Iterator[Block]:
    """For a terminal or Markdown, below the board's own tables, which have the models that are set apart."""
    ranking = published_ranking(board)
    blank = [""] * len(COLUMNS)
    rows = []
    for title, places in _by_kind(ranking).items():
        rows.append([f"{title}:", *blank])
        rows += [[_rank(place, ranking) + _name(place.entry), *_cells(place.entry)] for place in places]
    rows.append(["Another paper's:", *blank])
    rows += [[f"{each.model} {_LATER_MARK}", *_cells(each)] for each in LATER_PUBLISHED]
    title = "Published figures, for context only, in %"
    if ranking.judged_here:
        title = f"Among the published figures, ranked by {metric_name(ranking.metric)}, in %"
    yield Table(title, ("model", *map(metric_name, COLUMNS)), rows, stacked=True)
    yield from _notes(board, ranking)


def published_latex(board: Leaderboard) -> str:
    ranking = published_ranking(board)
    parts = {
        title: [line for place in places for line in _latex_lines(place.entry, _rank(place, ranking), _MARK)]
        for title, places in _by_kind(ranking).items()
    }
    parts["From another paper"] = [
        line for each in LATER_PUBLISHED for line in _latex_lines(each, "", _LATER_MARK)
    ]
    for kind, camera in (("Text", False), ("Camera", True)):
        if models := [each.entry for each in ranking.set_apart if each.entry.camera == camera]:
            parts[f"{kind} models set apart: not comparable with the rows above"] = [
                line for model in models for line in _latex_lines(model, "", "")
            ]
    subject = "Published STEVO-Bench results, in %"
    if ranking.judged_here:
        subject = f"STEVO-Bench results, in %, ranked by {metric_name(ranking.metric)}"
    caption = " ".join([f"{subject}. Rows judged here have 95% intervals.", *_notes(board, ranking)])
    return latex_document(board, latex_table(caption, list(_LATEX_HEADINGS.values()), parts))


def published_json(board: Leaderboard) -> dict[str, Any]:
    ranking = published_ranking(board)
    return {
        "source": SOURCE,
        "models": [asdict(each) for each in PUBLISHED],
        "later": {"source": LATER_SOURCE, "models": [asdict(each) for each in LATER_PUBLISHED]},
        "ranked_by": ranking.metric,
        "ranking": [_place_json(place) for place in ranking.places] if ranking.judged_here else [],
        "set_apart": [
            {"model": each.entry.model, "departures": [asdict(one) for one in each.departures]}
            for each in ranking.set_apart
        ],
        "notes": list(_notes(board, ranking)),
    }


def published_rows(board: Leaderboard) -> Iterator[dict[str, object]]:
    """Cells for the leaderboard's flat rows. A rank is of the ranking metric alone."""
    ranking = published_ranking(board)
    note = (
        SOURCE if ranking.judged_here else f"{SOURCE} They are context, and not comparable with these runs."
    )
    for place in ranking.places:
        is_published = isinstance(place.entry, Published)
        about = {"kind": "published", "note": note} if is_published else {"kind": "among_published"}
        for cells in _rate_rows(place.entry):
            ranked = ranking.judged_here and cells["metric"] == ranking.metric
            yield cells | about | {"rank": place.rank if ranked else None}
    for later in LATER_PUBLISHED:
        yield from (cells | {"kind": "published", "note": LATER_SOURCE} for cells in _rate_rows(later))
    for each in ranking.set_apart:
        yield {"kind": "set_apart", "model": each.entry.model, "note": _departures_text(each.departures)}


def _rate_rows(entry: Published | RankedModel) -> Iterator[dict[str, object]]:
    for metric, rate in rates_of(entry).items():
        yield {"model": entry.model, "camera": entry.camera, "metric": metric, "value": rate}


def _place_json(place: Place) -> dict[str, Any]:
    entry = place.entry
    return {
        "rank": place.rank,
        "model": entry.model,
        "camera": entry.camera,
        "published": isinstance(entry, Published),
        "rates": rates_of(entry),
    }


def _by_kind(ranking: PublishedRanking) -> dict[str, list[Place]]:
    return {
        "Text models": [place for place in ranking.places if not place.entry.camera],
        "Camera models": [place for place in ranking.places if place.entry.camera],
    }


def _rank(place: Place, ranking: PublishedRanking) -> str:
    return f"{place.rank}. " if ranking.judged_here else ""


def _name(entry: Published | RankedModel) -> str:
    return f"{entry.model} {_MARK}" if isinstance(entry, Published) else name_with_extent(entry)


def _cells(entry: Published | RankedModel) -> list[str]:
    if isinstance(entry, Published):
        return [percent(entry.rates[metric]) for metric in COLUMNS]
    return [figure_text(entry.metrics[metric]) for metric in COLUMNS]


def _latex_lines(entry: Published | RankedModel, rank: str, mark: str) -> list[str]:
    name = latex_text(entry.model)
    if isinstance(entry, Published):
        return [latex_row([f"{rank}{name} {mark}", *_cells(entry)])]
    return latex_lines(rf"{rank}\textbf{{{name}}}", entry, [entry.metrics[metric] for metric in COLUMNS])


def _notes(board: Leaderboard, ranking: PublishedRanking) -> Iterator[str]:
    if models := ranking.judged_here:
        runs = board.runs_of(models)
        prompts = dict.fromkeys(filter(None, map(authors_prompts_text, runs)))
        yield (
            f"Judged as in the paper, by {PAPER_MODEL} with {PAPER_VOTES} votes and {' and '.join(prompts)}: "
            f"{', '.join(model.model for model in models)}. No difference from a published row is tested, "
            "since the paper's verdicts are not public."
        )
        if any(run.dataset_revision is None for run in runs):
            yield "Task files that came from no download were checked by their ids alone."
    alike: dict[str, list[str]] = {}
    for each in ranking.set_apart:
        alike.setdefault(_departures_text(each.departures), []).append(each.entry.model)
    for text, names in alike.items():
        yield f"Not comparable with the published rows: {', '.join(names)} ({text})."
    yield f"{_MARK} {SOURCE}"
    yield f"{_LATER_MARK} {LATER_SOURCE}"


def _departures_text(departures: Sequence[Departure]) -> str:
    return "; ".join(map(_departure_text, departures))


def _departure_text(departure: Departure) -> str:
    match departure.kind:
        case "screening":
            return "a screening estimate from pixel signals, not a STEVO-Bench score"
        case "tasks":
            return "not the benchmark's released tasks"
        case "edited_tasks":
            return "tasks that were edited after their download"
        case "camera_tasks":
            return "a camera model with a video for each task, not for each scene"
        case "generation_prompts":
            return "videos made with other prompts than the benchmark's"
        case "sample":
            return f"a sample of {counted(int(departure.value), 'task')}"
        case "unfinished":
            return "judging is unfinished"
        case "incomplete":
            return "not every task is known to have every verdict"
        case "protocol":
            return f"the {departure.value} protocol"
        case "imported":
            return "verdicts that the reference cast, under settings that it did not record"
        case "prompts":
            return "judged with other rubrics than the authors' prompts"
        case "edited_prompts":
            return "prompts that differ from those that the authors released"
        case "judge":
            return f"judged by {departure.value}, not {PAPER_MODEL}"
        case "predictions":
            return f"processes predicted by {departure.value}"
        case "votes":
            return f"an ensemble of {counted(int(departure.value), 'vote')}, not {PAPER_VOTES}"
        case "mode":
            return f"another ensemble mode, {departure.value}"
        case "doubtful":
            return "some votes are in doubt"
        case _:
            assert_never(departure.kind)
