"""`stevo compare`: rank runs, with intervals and paired differences."""

import argparse
from collections import Counter
from pathlib import Path

from stevo_plugin.criteria.protocols import METRICS
from stevo_plugin.errors import ExitCode, SetupError
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.rates import Scores
from stevo_plugin.scoring.comparability import check_seeds
from stevo_plugin.scoring.leaderboard import PUBLISHED, Leaderboard
from stevo_plugin.scoring.leaderboard_formats import (
    LEADERBOARD_COLUMNS,
    leaderboard_blocks,
    leaderboard_json,
    leaderboard_rows,
)
from stevo_plugin.tables import as_csv, as_json, as_lines, as_markdown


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
    parser.add_argument("--metric", choices=METRICS, metavar="METRIC", help="rank by this (task_success)")
    parser.add_argument("--format", choices=("table", "markdown", "csv", "json"), default="table")
    parser.add_argument("--judge", metavar="SLUG", help="which judge, where folders hold several")
    parser.add_argument("--no-published", action="store_true", help="leave out the published figures")
    parser.add_argument(
        "--allow-protocol-change", action="store_true", help="rank runs together although protocols differ"
    )


def run(args: argparse.Namespace) -> int:
    board = Leaderboard(_models(args), args.metric, together=args.allow_protocol_change)
    published = () if args.no_published else PUBLISHED
    if args.format == "json":
        print(as_json(leaderboard_json(board, published)), end="")
    elif args.format == "csv":
        print(as_csv(LEADERBOARD_COLUMNS, leaderboard_rows(board, published)), end="")
    elif args.format == "markdown":
        print(as_markdown(leaderboard_blocks(board, published)), end="")
    else:
        print(*as_lines(leaderboard_blocks(board, published)), sep="\n")
    return ExitCode.OK


def _models(args: argparse.Namespace) -> dict[str, Scores]:
    singles = [_load([path], args.judge) for path in args.runs]
    # Most maps are called output_map.json, so runs often share a name and only their paths differ.
    names = Counter(seeds.name for seeds in singles)
    models = [
        (seeds.name if names[seeds.name] == 1 else str(path), seeds)
        for path, seeds in zip(args.runs, singles, strict=True)
    ]
    for name, *paths in args.seeds:
        if not paths or (Path(name).name != name and Path(name).exists()):
            raise SetupError(
                f"--seeds takes a name and then the runs, as in --seeds mine RUN RUN. Got {name!r}."
            )
        models.append((name, _load([Path(path) for path in paths], args.judge)))
    if not models:
        raise SetupError("Give the runs to compare: stevo compare RUN RUN, or --seeds NAME RUN RUN.")
    name, count = Counter(name for name, _ in models).most_common(1)[0]
    if count > 1:
        raise SetupError(f"{name} is given {count} times. Give each model once, under a name of its own.")
    return dict(models)


def _load(paths: list[Path], judge: str | None) -> Scores:
    runs = [load_run(path).judged_by(judge) if judge else load_run(path) for path in paths]
    check_seeds(runs)
    return Scores(runs)
