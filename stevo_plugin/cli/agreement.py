"""`stevo agreement`: judges against people and each other."""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from stevo_plugin.agreement import notes, tables
from stevo_plugin.agreement.across import across_runs, judge_and_people
from stevo_plugin.agreement.chosen import among
from stevo_plugin.agreement.figures import FIELDS, comparisons, figures_of
from stevo_plugin.agreement.measures import Confusion
from stevo_plugin.agreement.picture import confusion_png
from stevo_plugin.agreement.raters import ACTIVE_JUDGE, RunRaters
from stevo_plugin.errors import ExitCode, SetupError
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.labels import human_majority
from stevo_plugin.runs.layout import summary_file
from stevo_plugin.runs.run import SCREENING_NOTICE, Run
from stevo_plugin.storage import write_bytes, write_json
from stevo_plugin.text import printable

FORMAT_VERSION = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", nargs="+", type=Path, metavar="RUN", help="run folders; two or more add ranking agreement")
    add("--judge", metavar="SLUG", help="one judge of a folder that holds several")
    add("--level", type=int, help="only the tasks of this level")
    add("--print-human", "--print_human", action="store_true", help="also show people's majority vote")
    add("--json", type=Path, metavar="FILE", help="also write all the figures here")
    view = parser.add_mutually_exclusive_group().add_argument
    view("--raters", nargs="+", metavar="NAME", help="only these: llm, a slug, a person or human_aggregate")
    view("--ranking", action="store_true", help="only the ranking agreement")
    view("--confusion", choices=FIELDS, metavar="FIELD", help="only this field, with the runs pooled")
    add("--png", type=Path, metavar="FILE", help="draw the --confusion table here")
    add("--title", help="of that picture")


def run(args: argparse.Namespace) -> int:
    if (args.png or args.title) and not args.confusion:
        raise SetupError(f"--png and --title need --confusion FIELD, one of: {', '.join(FIELDS)}.")
    runs = [_raters(loaded, args.judge, args.level) for loaded in _load(args.runs)]
    if args.ranking and len(runs) < 2:
        raise SetupError("Ranking agreement compares models, so it needs two different runs or more.")
    figures = {
        "format_version": FORMAT_VERSION,
        "runs": [figures_of(raters) for raters in runs],
        "across_runs": across_runs(runs) if len(runs) > 1 else None,
    }
    paragraphs = list(_narrow_view(args, runs, figures) or _full_view(figures))
    if args.print_human:
        paragraphs += [tables.majority_text(each.run.name, human_majority(each.run)) for each in runs]
    if len({each.run.protocol_name for each in runs}) > 1:
        paragraphs.append("Note: these runs' protocols differ, so task_success is not one rule across them.")
    judges = dict.fromkeys(each.judge.name for each in runs if each.judge.name and each.people.each)
    if len(judges) > 1 and not args.raters:
        mixed = (
            f"Note: these runs' judges differ ({'; '.join(judges)}), so a figure over all runs mixes them."
        )
        paragraphs.append(printable(mixed))
    if args.json:
        write_json(args.json, figures)
    print("\n\n".join(paragraphs))
    return ExitCode.OK


def _load(paths: Sequence[Path]) -> list[Run]:
    """Each run once. Many are called output_map, so those that share a name go by their paths."""
    runs = {path: load_run(path) for path in {summary_file(path): path for path in paths}.values()}
    names = Counter(each.name for each in runs.values())
    return [each if names[each.name] == 1 else replace(each, name=str(path)) for path, each in runs.items()]


def _raters(loaded: Run, judge: str | None, level: int | None) -> RunRaters:
    if level is not None:
        loaded = replace(loaded, tasks={t.id: t for t in loaded.tasks.values() if t.level == level})
        if not loaded.tasks:
            raise SetupError(f"{loaded.name} has no task of level {level}. Choose another --level.")
    return RunRaters(loaded.judged_by(judge) if judge else loaded)


def _full_view(figures: dict[str, Any]) -> Iterator[str]:
    for of_run in figures["runs"]:
        yield from tables.run_text(of_run)
    if figures["across_runs"]:
        yield from tables.across_text(figures["across_runs"])
    yield tables.LEGEND


def _narrow_view(args: argparse.Namespace, runs: Sequence[RunRaters], figures: dict[str, Any]) -> list[str]:
    """Empty unless one was asked for."""
    if args.raters:
        view = [tables.chosen_text(each.run.name, args.raters, among(each, args.raters)) for each in runs]
    elif args.ranking:
        view = [tables.ranking_text(figures["across_runs"]["ranking"])]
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
    remarks = [note for each in runs for note in notes.on_free_agreement(each, args.confusion)]
    if not args.raters or ACTIVE_JUDGE in args.raters:
        remarks += [note for each in runs for note in notes.on_the_judge(each)]
    if remarks:
        view.append(tables.notes_text(remarks))
    return [SCREENING_NOTICE, *view] if any(each.run.screening for each in runs) else view


def _confusion_view(args: argparse.Namespace, runs: Sequence[RunRaters]) -> Iterator[str]:
    rows = [row for row in comparisons([judge_and_people(runs)]) if row["field"] == args.confusion]
    if not rows:
        raise SetupError(
            f"No task has both a judge's verdict and people's label for {args.confusion}. "
            "Label some with `stevo review`, or choose another field."
        )
    yield tables.comparison_text("Judge against people", rows)
    yield tables.LEGEND
    if args.png:
        title = args.title or args.confusion + ("" if args.level is None else f", level {args.level}")
        notice = SCREENING_NOTICE if any(each.run.screening for each in runs) else ""
        write_bytes(args.png, confusion_png(Confusion(**rows[0]["confusion"]), printable(title), notice))
        yield printable(f"Wrote {args.png}")
