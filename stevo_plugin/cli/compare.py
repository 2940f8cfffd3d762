"""`stevo compare`: rank runs, with intervals and paired differences."""

import argparse
from collections import Counter
from pathlib import Path

from stevo_plugin.errors import ExitCode, SetupError
from stevo_plugin.gate.spec import parse_target
from stevo_plugin.refusals.seeds import check_seeds
from stevo_plugin.reporting.leaderboard import (
    LEADERBOARD_COLUMNS,
    leaderboard_blocks,
    leaderboard_json,
    leaderboard_rows,
)
from stevo_plugin.reporting.paper_table import as_latex
from stevo_plugin.reporting.published_table import published_latex
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.run import Run
from stevo_plugin.runs.staleness import mark_stale_together
from stevo_plugin.scoring.leaderboard import Leaderboard
from stevo_plugin.scoring.released_tasks import are_of_released_tasks
from stevo_plugin.tables import as_csv, as_json, as_lines, as_markdown
from stevo_plugin.user_files import local_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="*", type=Path, metavar="RUN", help="a run folder or its summary.json")
    parser.add_argument(
        "--seeds",
        nargs="+",
        action="append",
        default=[],
        metavar=("NAME", "RUN"),
        help="count these runs as one model, called NAME; repeatable",
    )
    parser.add_argument(
        "--metric", metavar="METRIC", help="rank by this (task_success); METRIC@CATEGORY names one category"
    )
    parser.add_argument("--by", choices=("category",), help="one table of the metric in each category")
    parser.add_argument("--format", choices=("table", "markdown", "csv", "json", "latex"), default="table")
    parser.add_argument("--judge", metavar="SLUG", help="which judge, where folders hold several")
    published = parser.add_mutually_exclusive_group().add_argument
    published(
        "--published",
        action="store_true",
        help="give the published figures in LaTeX too, and beside other tasks",
    )
    published("--no-published", action="store_true", help="leave out the published figures")
    parser.add_argument(
        "--allow-protocol-change", action="store_true", help="rank runs together although protocols differ"
    )


def run(args: argparse.Namespace) -> int:
    board = _board(args)
    of_benchmark = are_of_released_tasks(board.runs_of(board.ranked))
    published = args.published or (of_benchmark and not args.no_published)
    by_category = args.by == "category"
    if args.published and (by_category or board.category):
        raise SetupError("No figures by category are published. Leave out --published, or the category.")
    if args.format == "json":
        text = as_json(leaderboard_json(board, published=published, by_category=by_category))
    elif args.format == "csv":
        text = as_csv(
            LEADERBOARD_COLUMNS, leaderboard_rows(board, published=published, by_category=by_category)
        )
    elif args.format == "latex":
        text = published_latex(board) if args.published else as_latex(board, by_category=by_category)
    elif args.format == "markdown":
        text = as_markdown(leaderboard_blocks(board, published=published, by_category=by_category))
    else:
        blocks = leaderboard_blocks(board, published=published, by_category=by_category, narrow=True)
        text = "\n".join([*as_lines(blocks), ""])
    print(text, end="")
    return ExitCode.OK


def _board(args: argparse.Namespace) -> Leaderboard:
    models = _models(args)
    if args.metric is None:
        return Leaderboard(models, None, together=args.allow_protocol_change)
    runs = [run for seeds in models.values() for run in seeds]
    target = parse_target("--metric", args.metric, {name: None for run in runs for name in run.metrics})
    if not any(target.covers(task) for run in runs for task in run.expected):
        raise SetupError(f"--metric {target}: none of these runs has a task in that category.")
    return Leaderboard(models, target.metric, target.category, together=args.allow_protocol_change)


def _models(args: argparse.Namespace) -> dict[str, list[Run]]:
    singles = [_load([path], args.judge) for path in args.runs]
    # Most maps are called output_map.json, so runs often share a name and only their paths differ.
    names = Counter(seeds[0].name for seeds in singles)
    models = [
        (seeds[0].name if names[seeds[0].name] == 1 else str(path), seeds)
        for path, seeds in zip(args.runs, singles, strict=True)
    ]
    for name, *paths in args.seeds:
        if not paths or (Path(name).name != name and Path(name).exists()):
            raise SetupError(
                f"--seeds takes a name and then the runs, as in --seeds mine RUN RUN. Got {name!r}."
            )
        models.append((name, _load([local_path(path, "A run of --seeds") for path in paths], args.judge)))
    if not models:
        raise SetupError("Give the runs to compare: stevo compare RUN RUN, or --seeds NAME RUN RUN.")
    name, count = Counter(name for name, _ in models).most_common(1)[0]
    if count > 1:
        raise SetupError(f"{name} is given {count} times. Give each model once, under a name of its own.")
    mark_stale_together([run for _, seeds in models for run in seeds])
    return dict(models)


def _load(paths: list[Path], judge: str | None) -> list[Run]:
    runs = [load_run(path).judged_by(judge) if judge else load_run(path) for path in paths]
    check_seeds(runs)
    return runs
