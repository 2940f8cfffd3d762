"""`stevo plan`: what a gate needs to catch a drop, or what a budget can catch. It needs no video or key."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from stevo_plugin.argument_parser import number
from stevo_plugin.cli.arguments import add_options, given_options
from stevo_plugin.criteria.prompts import Rubrics
from stevo_plugin.criteria.protocols import METRICS, PROTOCOLS
from stevo_plugin.errors import ExitCode, SetupError
from stevo_plugin.evaluation.settings import EnsembleFactory, read_settings
from stevo_plugin.gate.known_baseline import like_published, like_runs, published_model
from stevo_plugin.gate.plan import SeedPlanner, plan_gate
from stevo_plugin.gate.spec import Target, parse_rate, parse_rates, parse_targets
from stevo_plugin.judges.prices import Prices
from stevo_plugin.option_values import read_options
from stevo_plugin.options import JudgeOptions, options_in
from stevo_plugin.refusals.seeds import check_seeds
from stevo_plugin.reporting.plan import PriceBasis, plan_blocks, plan_json
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.judged_with import judge_options
from stevo_plugin.runs.run import Run
from stevo_plugin.tables import as_json, as_lines
from stevo_plugin.video.info import VideoInfo
from stevo_plugin.voting.forecast import TokenForecast
from stevo_plugin.voting.store import VoteStore
from stevo_plugin.voting.video_cost import VideoCost

_OPTIONS = (*options_in(JudgeOptions), "protocol", "rubrics", "sample", "gate-metrics", "prices", "cache-dir")
_FPS = 24


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--baseline",
        "--stevo-baseline",
        nargs="+",
        type=Path,
        metavar="RUN",
        help="its run, or its seeds' runs",
    )
    source.add_argument(
        "--like", metavar="MODEL", help="a published model with similar rates, such as LingBot"
    )
    add = parser.add_argument
    add(
        "--detect",
        action="append",
        default=[],
        metavar="METRIC=DROP",
        help="such as coherence=0.1; repeatable",
    )
    add("--budget", "--stevo-budget", metavar="USD", help="show what this much judging can catch")
    add("--power", default="0.9", metavar="RATE", help="how often to catch the drop (default: 0.9)")
    add(
        "--video-seconds",
        type=number("positive"),
        default=8,
        metavar="N",
        help="a video's length (default: 8)",
    )
    add("--daily-calls", type=number("count"), metavar="N", help="your key's quota (default: a new key's)")
    add("--format", choices=("table", "json"), default="table")
    group = parser.add_argument_group(
        "judge and gate", "As for pytest. The judge's default is the baseline's."
    )
    add_options(group, _OPTIONS)


def run(args: argparse.Namespace) -> int:
    if not args.detect and args.budget is None:
        raise SetupError("Give a drop to catch, such as --detect coherence=0.1, or a --budget in dollars.")
    runs = [load_run(path) for path in args.baseline or ()]
    check_seeds(runs)
    given = given_options(args, (*_OPTIONS, "budget"))
    values = read_options(given)
    known = [*METRICS, *(runs[0].extra_criteria if runs else ())]
    drops = parse_rates("--detect", args.detect, known)
    if 0 in drops.values():
        raise SetupError("--detect needs a drop above 0: 0.1 is ten points.")
    gated = None if values["gate-metrics"] is None else parse_targets(values["gate-metrics"], known)
    if runs:
        baseline = like_runs(runs, [*drops, *(gated or ())], values["sample"])
    else:
        protocol = PROTOCOLS[values["protocol"] or "paper"]
        baseline = like_published(published_model(args.like), protocol, values["sample"])
    planner = SeedPlanner(baseline, _gated(drops, gated, baseline.default_metrics), _power(args.power))
    cost, basis = _video_cost(args, given, runs)
    plan = plan_gate(planner, cost, drops, values["budget"])
    if args.format == "json":
        print(as_json(plan_json(plan, basis)), end="")
    else:
        print(*as_lines(plan_blocks(plan, basis)), sep="\n")
    return ExitCode.OK


def _gated(
    drops: Mapping[Target, float], named: Sequence[Target] | None, defaults: Sequence[Target]
) -> list[Target] | None:
    """None for the default gate. A gate can catch only a drop that it watches."""
    if named is None and all(target in defaults for target in drops):
        return None
    return list(dict.fromkeys([*(named or ()), *drops]))


def _power(text: str) -> float:
    power = parse_rate(f"--power={text}", text.strip())
    if not 0.5 <= power < 1:
        raise SetupError(f"--power={text} must be from 0.5 to below 1. The default is 0.9.")
    return power


def _video_cost(
    args: argparse.Namespace, given: Mapping[str, Any], runs: Sequence[Run]
) -> tuple[VideoCost, PriceBasis]:
    settings = read_settings(_with_baselines_judge(given, runs[0]) if runs else given)
    if runs:  # a gate compares only what the baseline has
        settings = replace(settings, criteria=tuple(runs[0].active), extra_criteria=runs[0].extra_criteria)
    factory, prices = EnsembleFactory(settings), Prices.load(settings.prices)
    ensembles = {settings.criterion(name): factory.ensemble(name) for name in settings.criteria}
    seconds = args.video_seconds
    frames = max(1, round(seconds * _FPS))
    video = VideoInfo("mp4", "h264", "yuv420p", 1280, 720, 0, frames, seconds, (frames - 1) / _FPS, False, 0)
    cost = VideoCost(
        ensembles,
        video,
        Rubrics(settings.rubrics),
        TokenForecast(VoteStore(settings.store)),
        prices,
        all_votes=settings.all_votes,
        daily_calls=args.daily_calls,
    )
    judges = {judge.name: judge for ensemble in ensembles.values() for judge in ensemble.judges}
    quota = args.daily_calls or min(
        filter(None, (each.daily_calls for each in judges.values())), default=None
    )
    return cost, PriceBasis(
        list(judges), seconds, prices.as_of, quota, settings.judge_settings.tier == "batch"
    )


def _with_baselines_judge(given: Mapping[str, Any], baseline: Run) -> dict[str, Any]:
    """A gate refuses a candidate that is judged differently, so the baseline gives the defaults."""
    defaults: dict[str, Any] = {"protocol": baseline.protocol_name}
    if not given["judge"]:
        defaults |= judge_options(baseline)
    return defaults | {name: value for name, value in given.items() if value is not None}
