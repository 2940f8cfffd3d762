"""`stevo calibrate`: how often a judge is right on videos whose answers are known by construction."""

import argparse
import math
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from stevo_plugin.cli.isolated import log_lines, run_isolated
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.errors import ExitCode, SetupError
from stevo_plugin.judges import Tokens
from stevo_plugin.judges.prices import Prices
from stevo_plugin.probes.grading import (
    JudgeSetup,
    Scorecard,
    calibration_blocks,
    calibration_json,
    judge_setups,
    marks_of,
)
from stevo_plugin.probes.probe_set import ProbeSet, write_probe_set
from stevo_plugin.probes.rendering import Source
from stevo_plugin.probes.sources import SCENES, Clip, SimulatedScene, find_clips
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.layout import STORE
from stevo_plugin.storage import write_json
from stevo_plugin.tables import as_lines
from stevo_plugin.text import counted, printable
from stevo_plugin.video.signals.analysis import analyze

_PASSED_ON = ("tier", "rubrics", "prices", "concurrency", "rpm")
_RECORDED = ("protocol", "seed", "full", "rubrics", "tier")
_LOG_TAIL = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "what to compare (repeat any: each combination gets a column)"
    ).add_argument
    add("--judge", action="append", required=True, metavar="PROVIDER:MODEL", help="as --stevo-judge")
    add("--fps", action="append", default=[], type=_positive, help="as --stevo-fps")
    add("--resolution", action="append", default=[], help="as --stevo-resolution")
    add("--thinking", action="append", default=[], help="as --stevo-thinking")
    add("--ensemble-size", action="append", default=[], type=_count, metavar="N", help="votes (default: 3)")

    add = parser.add_argument_group("the probes").add_argument
    add("--clips", action="extend", nargs="+", default=[], type=Path, help="real videos, or folders of them")
    add("--scenes", metavar="LIST", help="simulated scenes (default: all, or with --clips none)")
    add("--seed", type=int, default=0, help="varies layout, colours, timing and blockers (default: 0)")
    add("--full", action="store_true", help="each fault under all three kinds of hiding, not one")
    add("--protocol", choices=list(PROTOCOLS), default="paper", help="as --stevo-protocol")
    add("--criteria", metavar="LIST", help="as --stevo-criteria")

    add = parser.add_argument_group("cost and results").add_argument
    add("--estimate", action="store_true", help="print the calls and the cost, and exit")
    add("--budget", type=_dollars, metavar="USD", help="stop before passing this cost, over all judges")
    for name in _PASSED_ON:
        add(f"--{name}", help=f"as --stevo-{name}")
    add(
        "--dir", type=Path, default=Path("stevo-calibration"), help="for probes, votes and runs (%(default)s)"
    )
    add("--json", type=Path, metavar="FILE", help="the results (default: DIR/calibration.json)")


def run(args: argparse.Namespace) -> int:
    setups = judge_setups(
        args.judge,
        fps=args.fps,
        resolutions=args.resolution,
        thinking=args.thinking,
        sizes=args.ensemble_size,
    )
    if not args.estimate:
        _check_ready(args, setups)
    criteria, sources = _criteria(args), _sources(args)
    probe_set = write_probe_set(
        args.dir,
        seed=args.seed,
        sources=sources,
        full=args.full,
        on_render=lambda source: _say(f"Rendering the probes of {source.name}"),
    )
    _say(
        f"{counted(len(probe_set.probes), 'probe')} of {counted(len(sources), 'scene')} in {probe_set.folder}"
    )
    return (_estimate if args.estimate else _calibrate)(args, setups, probe_set, criteria)


def _check_ready(args: argparse.Namespace, setups: Sequence[JudgeSetup]) -> None:
    """pytest would find these too, but only after the judges before had been paid."""
    prices = Prices.load(args.prices and Path(args.prices).expanduser())
    for judge in (setup.judge for setup in setups):
        if missing := judge.missing_setup():
            raise SetupError(missing)
        if args.budget is not None and prices.cost(judge, Tokens()) is None:
            raise SetupError(f"--budget needs the price of {judge.name}. Give it with --prices FILE.")


def _calibrate(
    args: argparse.Namespace, setups: Sequence[JudgeSetup], probe_set: ProbeSet, criteria: Sequence[str]
) -> int:
    questions = [question for criterion in criteria for question in CRITERIA[criterion].verdict_names]
    cards: list[Scorecard] = []
    exit_code = ExitCode.OK
    for setup in setups:
        log = probe_set.folder / "logs" / f"{setup.run_name}.log"
        _say(f"Judging with {setup.label} (pytest's output: {log})")
        arguments = [*_arguments(args, setup, probe_set, criteria), *_budget_left(args.budget, cards)]
        code = run_isolated(arguments, log)
        if code not in (ExitCode.OK, ExitCode.INCOMPLETE):
            exit_code = _failure(code, log)
            break
        exit_code = max(exit_code, ExitCode(code))
        judged = load_run(_run_dir(args, probe_set) / setup.run_name)
        cards.append(Scorecard(setup, judged, marks_of(judged, probe_set.probes, questions)))
    if any(mark.error for card in cards for mark in card.marks):
        exit_code = exit_code or ExitCode.INCOMPLETE
    _present(args, probe_set, criteria, cards, complete=exit_code == ExitCode.OK)
    return exit_code


def _present(
    args: argparse.Namespace,
    probe_set: ProbeSet,
    criteria: Sequence[str],
    cards: Sequence[Scorecard],
    *,
    complete: bool,
) -> None:
    results = args.json or args.dir / "calibration.json"
    settings = {"criteria": criteria, **{name: getattr(args, name) for name in _RECORDED}}
    try:
        if cards:
            print("", *as_lines(calibration_blocks(cards)), sep="\n")
    finally:  # even if the terminal is gone, so that an earlier result is not taken for this one
        write_json(results, calibration_json(probe_set, cards, settings, complete=complete))
    if cards:
        _say(f"Results: {results}")


def _estimate(
    args: argparse.Namespace, setups: Sequence[JudgeSetup], probe_set: ProbeSet, criteria: Sequence[str]
) -> int:
    log = probe_set.folder / "logs" / "estimate.log"
    for setup in setups:
        arguments = [*_arguments(args, setup, probe_set, criteria), "--stevo-estimate", "-qq"]
        if code := run_isolated(arguments, log):
            return _failure(code, log)
        _say(f"{setup.label}:")
        print(*(f"  {printable(line)}" for line in log_lines(log)), sep="\n")
    return ExitCode.OK


def _arguments(
    args: argparse.Namespace, setup: JudgeSetup, probe_set: ProbeSet, criteria: Sequence[str]
) -> Iterator[str]:
    options = {
        "outputs": probe_set.outputs.absolute(),
        "tasks": probe_set.tasks.absolute(),
        "run-dir": _run_dir(args, probe_set).absolute(),
        "run-name": setup.run_name,
        "cache-dir": args.dir.absolute() / STORE,
        "camera": "off",
        "protocol": args.protocol,
        "criteria": ",".join(criteria),
        **setup.options,
        **{name: getattr(args, name) for name in _PASSED_ON},
    }
    yield from (f"--stevo-{name}={value}" for name, value in options.items() if value is not None)
    yield "--stevo-allow-failures"
    for probe in probe_set.probes:
        for criterion in criteria:
            if probe.answers.keys().isdisjoint(CRITERIA[criterion].verdict_names):  # nothing to learn or pay
                yield f"--deselect=benchmark_tests/test_criteria.py::test_{criterion}[{probe.id}]"


def _run_dir(args: argparse.Namespace, probe_set: ProbeSet) -> Path:
    return probe_set.folder / f"runs-{args.protocol}"


def _budget_left(budget: float | None, cards: Sequence[Scorecard]) -> list[str]:
    if budget is None:
        return []
    costs = [card.run.latest_usage.cost_usd for card in cards]
    spent = sum(budget if cost is None else cost for cost in costs)
    return [f"--stevo-budget={max(0.0, budget - spent)}"]


def _failure(code: int, log: Path) -> ExitCode:
    if code == ExitCode.INTERRUPTED:
        print("Interrupted. The votes so far are kept: the same command goes on from here.", file=sys.stderr)
        return ExitCode.INTERRUPTED
    print(*map(printable, log_lines(log)[-_LOG_TAIL:]), sep="\n", file=sys.stderr)
    return ExitCode.USAGE if code == ExitCode.USAGE else ExitCode.INCOMPLETE


def _criteria(args: argparse.Namespace) -> list[str]:
    known = PROTOCOLS[args.protocol].criteria
    return _chosen(args.criteria, known, f"--criteria, under --protocol {args.protocol},")


def _sources(args: argparse.Namespace) -> list[Source]:
    names = [] if args.clips and args.scenes is None else _chosen(args.scenes, list(SCENES), "--scenes")
    # A copy of a clip is no second scene, and would narrow the intervals.
    clips = {clip.identity: clip for clip in (Clip(path, args.seed) for path in find_clips(args.clips))}
    for clip in clips.values():
        signals = analyze(clip.path)
        if signals.hidden or signals.cuts:
            doubt = "to be hidden for a while" if signals.hidden else "to have a cut"
            _say(f"Warning: {clip.path} seems {doubt}. If so, its answers are wrong: leave it out.")
    if clips:
        _say(
            "The answers hold if each clip is one real, unedited shot of a visible process that goes one way."
        )
    return [*(SimulatedScene(SCENES[name], args.seed) for name in names), *clips.values()]


def _chosen(text: str | None, known: Sequence[str], option: str) -> list[str]:
    names = set(known if text in (None, "all") else map(str.strip, str(text).split(",")))
    if unknown := sorted(names.difference(known)):
        raise SetupError(f"{option} has no {unknown[0]!r}. Choose from: {', '.join(known)}.")
    return [name for name in known if name in names]


def _dollars(text: str) -> float:
    try:
        if math.isfinite(amount := float(text)) and amount >= 0:
            return amount
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} must be a positive number, such as 2 or 0.5")


def _positive(text: str) -> float:
    if amount := _dollars(text):
        return amount
    raise argparse.ArgumentTypeError("must be more than 0")


def _count(text: str) -> int:
    if text.isdecimal() and int(text) > 0:
        return int(text)
    raise argparse.ArgumentTypeError(f"{text!r} must be a whole number from 1 up")


def _say(line: str) -> None:
    print(printable(line), flush=True)
