"""`stevo agreement`: judges against people and each other."""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from stevo_plugin.agreement.figures import (
    across_runs,
    among,
    by_rule_findings,
    comparisons,
    figures_of,
    judge_and_people,
    judge_findings,
    mixing_findings,
)
from stevo_plugin.agreement.judged_run import JudgedRun
from stevo_plugin.agreement.measures import Confusion
from stevo_plugin.agreement.raters import ACTIVE_JUDGE, RunRaters, fields_of, panel_members
from stevo_plugin.agreement.switching import DEFAULT_MARGIN, judge_comparisons
from stevo_plugin.errors import ExitCode, SetupError
from stevo_plugin.reporting import agreement as display
from stevo_plugin.reporting.confusion_picture import confusion_png
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.reporting.switching import other_predictions_note, switch_json, switch_lines
from stevo_plugin.runs.folder import find_runs, load_run
from stevo_plugin.runs.layout import summary_file
from stevo_plugin.runs.run import Run
from stevo_plugin.storage import write_bytes, write_json
from stevo_plugin.tables import Block, as_lines
from stevo_plugin.text import printable

FORMAT_VERSION = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", nargs="+", type=Path, metavar="RUN", help="run folders, or a folder of them")
    add("--judge", metavar="SLUG", help="one judge of a folder that holds several")
    add("--level", type=int, help="only the tasks of this level")
    add(
        "--margin",
        type=float,
        default=DEFAULT_MARGIN,
        metavar="RATE",
        help=f"the bias between two judges that you can accept (default: {DEFAULT_MARGIN})",
    )
    add("--print-human", action="store_true", help="also show people's majority vote")
    add("--json", type=Path, metavar="FILE", help="also write all the figures here")
    view = parser.add_mutually_exclusive_group().add_argument
    view("--raters", nargs="+", metavar="NAME", help="only these: llm, a slug, a person or human_aggregate")
    view("--ranking", action="store_true", help="only the ranking agreement")
    view("--confusion", metavar="FIELD", help="only this field, with the runs pooled")
    add("--png", type=Path, metavar="FILE", help="draw the --confusion table here")
    add("--title", help="of that picture")


def run(args: argparse.Namespace) -> int:
    if not 0 < args.margin < 1:
        raise SetupError(f"--margin {args.margin:g} must be a rate between 0 and 1: 0.05 is five points.")
    loaded = _load(args.runs)
    judged = [JudgedRun(path, each, _chosen(each, args.judge, args.level)) for path, each in loaded.items()]
    runs = [RunRaters(each.run) for each in judged]
    _check_view(args, [each.run for each in runs])
    figures = {
        "runs": [figures_of(raters) for raters in runs],
        "across_runs": across_runs(runs) if len(runs) > 1 else None,
        "judge_comparisons": judge_comparisons(judged, args.margin),
    }
    view = _narrow_view(args, runs, figures)
    sections = [as_lines(view)] if view else list(_full_view(runs, figures))
    if args.print_human:
        sections.append(as_lines(display.majority_table(each.run) for each in runs))
    sections.append(as_lines(display.note_blocks(mixing_findings(runs, of_judges=not args.raters))))
    if args.json:
        write_json(args.json, _as_json(figures))
    print("\n\n".join("\n".join(section) for section in sections if section))
    return ExitCode.OK


def _load(paths: Sequence[Path]) -> dict[Path, Run]:
    """Each run once. Many are called output_map, so those that share a name go by their paths."""
    found = [each for path in paths for each in ([path] if path.is_file() else find_runs([path]))]
    runs = {path: load_run(path) for path in {summary_file(path): path for path in found}.values()}
    names = Counter(each.name for each in runs.values())
    return {
        path: each if names[each.name] == 1 else replace(each, name=str(path)) for path, each in runs.items()
    }


def _chosen(loaded: Run, judge: str | None, level: int | None) -> Run:
    if level is not None:
        loaded = replace(loaded, tasks={t.id: t for t in loaded.tasks.values() if t.level == level})
        if not loaded.tasks:
            raise SetupError(f"{loaded.name} has no task of level {level}. Choose another --level.")
    return loaded.judged_by(judge) if judge else loaded


def _check_view(args: argparse.Namespace, runs: Sequence[Run]) -> None:
    fields = fields_of(*runs)
    if (args.png or args.title) and not args.confusion:
        raise SetupError(f"--png and --title need --confusion FIELD, one of: {', '.join(fields)}.")
    if args.confusion not in (None, *fields):
        raise SetupError(f"{args.confusion!r} is no field that these runs share. Use: {', '.join(fields)}.")
    if args.ranking and len(runs) < 2:
        raise SetupError("Ranking agreement compares models, so it needs two different runs or more.")


def _as_json(figures: dict[str, Any]) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "runs": [display.run_json(each) for each in figures["runs"]],
        "across_runs": figures["across_runs"],
        "judge_comparisons": [switch_json(each) for each in figures["judge_comparisons"]],
    }


def _full_view(runs: Sequence[RunRaters], figures: dict[str, Any]) -> Iterator[list[str]]:
    """Its sections, each as lines."""
    yield from map(switch_lines, figures["judge_comparisons"])
    if figures["judge_comparisons"] and not any(map(_has_other_raters, runs)):
        return
    if not figures["judge_comparisons"] and len({each.judge.name for each in runs} - {""}) > 1:
        yield ["These judges cannot be compared: no two of them judged one criterion on the same video."]
    for raters, of_run in zip(runs, figures["runs"], strict=True):
        yield as_lines(display.run_blocks(of_run, raters.run))
    if figures["across_runs"]:
        yield as_lines(display.across_blocks(figures["across_runs"]))
    yield as_lines(display.legend(each.run for each in runs))


def _has_other_raters(raters: RunRaters) -> bool:
    labels = raters.labels
    return bool(labels.current or labels.outdated or labels.unreadable or panel_members(raters.run))


def _narrow_view(args: argparse.Namespace, runs: Sequence[RunRaters], figures: dict[str, Any]) -> list[Block]:
    """Empty unless one was asked for."""
    if args.raters:
        view = [display.raters_table(each.run.name, args.raters, among(each, args.raters)) for each in runs]
    elif args.ranking:
        view = [display.ranking_table(figures["across_runs"]["ranking"])]
    elif args.confusion:
        view = list(_confusion_view(args, runs))
    else:
        return []
    counts = [of_run["labels"] for of_run in figures["runs"]]
    split, outdated = (sum(each[kind] for each in counts) for kind in ("split", "outdated"))
    if split or outdated:
        view.append(
            f"Labels left out: {split} from split votes, {outdated} of other videos than the run records."
        )
    for each in runs:
        view += display.note_blocks(by_rule_findings(each, args.confusion))
        if not args.raters or ACTIVE_JUDGE in args.raters:
            view += display.note_blocks(judge_findings(each))
    for comparison in figures["judge_comparisons"]:
        if args.raters and comparison["predictions"]["different"]:
            view.append(other_predictions_note(comparison))
    return [SCREENING_NOTICE, *view] if any(each.run.screening for each in runs) else view


def _confusion_view(args: argparse.Namespace, runs: Sequence[RunRaters]) -> Iterator[Block]:
    rows = comparisons([judge_and_people(runs)], [args.confusion])
    if not rows:
        raise SetupError(
            f"No task has both a judge's verdict and people's label for {args.confusion}. "
            "Label some with `stevo review`, or choose another field."
        )
    yield from display.comparison_tables("Judge against people", rows)
    yield from display.legend(each.run for each in runs)
    if args.png:
        title = args.title or args.confusion + ("" if args.level is None else f", level {args.level}")
        notice = SCREENING_NOTICE if any(each.run.screening for each in runs) else ""
        table = Confusion(**rows[0]["confusion"])
        write_bytes(args.png, confusion_png(table, printable(title), notice))
        yield f"Wrote {args.png}"
