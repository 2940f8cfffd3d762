"""`stevo calibrate`: how often a judge is right on videos whose answers are known by construction."""

import argparse
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stevo_plugin.cli.arguments import OPTION_HELP, given_options
from stevo_plugin.cli.main import show_error
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.errors import ExitCode, SetupError, StevoError
from stevo_plugin.evaluation.job import ItemKey, load_job
from stevo_plugin.evaluation.recorder import Ending
from stevo_plugin.evaluation.session import run_session
from stevo_plugin.evaluation.settings import EnsembleFactory, read_settings
from stevo_plugin.judges import Tokens
from stevo_plugin.judges.prices import Prices
from stevo_plugin.probes.grading import (
    JudgeSetup,
    Scorecard,
    calibration_blocks,
    calibration_json,
    diagnosis_marks_of,
    judge_setups,
    marks_of,
)
from stevo_plugin.probes.probe_set import ProbeSet, write_probe_set
from stevo_plugin.probes.rendering import Source
from stevo_plugin.probes.sources import SCENES, Clip, SimulatedScene, find_clips
from stevo_plugin.runs.layout import STORE
from stevo_plugin.storage import write_json
from stevo_plugin.tables import as_lines
from stevo_plugin.text import counted, printable
from stevo_plugin.video.signals.analysis import analyze
from stevo_plugin.voting.governor import RESUME

_FOLDER = Path("stevo-calibration")
_PASSED_ON = ("tier", "rubrics", "prices", "concurrency", "rpm", "frames", "reply-limit", "timeout")
_RECORDED = ("protocol", "seed", "full", "rubrics", "tier", "diagnose")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what to compare (repeat any for more columns)").add_argument
    add("--judge", action="append", required=True, metavar="PROVIDER:MODEL", help="a judge to measure")
    add("--fps", action="append", default=[], type=_positive, **_help_of("fps"))
    add("--resolution", action="append", default=[], **_help_of("resolution"))
    add("--thinking", action="append", default=[], **_help_of("thinking"))
    add("--ensemble-size", action="append", default=[], type=_count, **_help_of("ensemble-size"))

    add = parser.add_argument_group("the probes").add_argument
    add("--clips", action="extend", nargs="+", default=[], type=Path, help="real videos, or folders of them")
    add("--scenes", metavar="LIST", help="simulated scenes (default: all, or with --clips none)")
    add("--seed", type=int, default=0, help="varies layout, colours, timing and blockers (default: 0)")
    add("--full", action="store_true", help="each fault under all three kinds of hiding, not one")
    add("--diagnose", action="store_true", help="mark the diagnosis too, on probes of every failure mode")
    add("--protocol", choices=list(PROTOCOLS), default="paper", **_help_of("protocol"))
    add("--criteria", **_help_of("criteria"))

    add = parser.add_argument_group("cost and results").add_argument
    add("--estimate", action="store_true", help="print the calls and the cost, and exit")
    add("--budget", type=_amount, metavar="USD", help="stop before passing this cost, over all judges")
    for name in _PASSED_ON:
        add(f"--{name}", **_help_of(name))
    add("--dir", type=Path, default=_FOLDER, help="for probes, votes and runs (default: %(default)s)")
    add("--json", type=Path, metavar="FILE", help="the results (default: DIR/calibration.json)")


def _help_of(option: str) -> dict[str, Any]:
    placeholder, purpose = OPTION_HELP[option]
    return {"metavar": placeholder, "help": purpose}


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
        extended=args.diagnose,
        on_render=lambda source: _say(f"Rendering the probes of {source.name}"),
    )
    _say(
        f"{counted(len(probe_set.probes), 'probe')} of {counted(len(sources), 'scene')} in {probe_set.folder}"
    )
    return (_estimate if args.estimate else _calibrate)(args, setups, probe_set, criteria)


def _check_ready(args: argparse.Namespace, setups: Sequence[JudgeSetup]) -> None:
    """Each session would find these too, but only after the judges before had been paid."""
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
        _say(f"Judging with {setup.label}")
        try:
            ending = _session(args, setup, probe_set, criteria, budget=_budget_left(args.budget, cards))
        except KeyboardInterrupt:
            print(f"Interrupted. {RESUME}", file=sys.stderr)
            exit_code = ExitCode.INTERRUPTED
            break
        except StevoError as error:
            exit_code = show_error(error)
            break
        for problem in filter(None, (ending.halted, ending.unfinished)):
            print(printable(problem), file=sys.stderr)
        exit_code = max(exit_code, ending.exit_code(allow_failures=True))
        if not ending.runs:
            break
        [judged] = ending.runs
        diagnoses = diagnosis_marks_of(judged, probe_set.probes) if args.diagnose else None
        cards.append(Scorecard(setup, judged, marks_of(judged, probe_set.probes, questions), diagnoses))
    if any(card.errors for card in cards):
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
    for setup in setups:
        lines = _session(args, setup, probe_set, criteria, estimate=True).estimate
        _say(f"{setup.label}:")
        print(*(f"  {printable(line)}" for line in lines), sep="\n")
    return ExitCode.OK


def _session(
    args: argparse.Namespace, setup: JudgeSetup, probe_set: ProbeSet, criteria: Sequence[str], **more: object
) -> Ending:
    options = {
        "outputs": probe_set.outputs,
        "tasks": probe_set.tasks,
        "run-dir": probe_set.folder / f"runs-{args.protocol}",
        "run-name": setup.run_name,
        "cache-dir": args.dir / STORE,
        "camera": "off",
        "protocol": args.protocol,
        "criteria": list(criteria),
        "diagnose": args.diagnose,
        **setup.options,
        **given_options(args, _PASSED_ON),
    }
    settings = read_settings(options | more)
    factory, probes = EnsembleFactory(settings), {probe.id: probe for probe in probe_set.probes}

    def has_known_answer(key: ItemKey) -> bool:
        probe, criterion = probes[key.task_id], CRITERIA[key.criterion]
        diagnosed = bool(args.diagnose and criterion.diagnosis and probe.failure_mode)
        return diagnosed or not probe.answers.keys().isdisjoint(criterion.verdict_names)

    ensembles = {name: factory.ensemble(name) for name in criteria}
    return run_session(load_job(settings), None, ensembles, keep=has_known_answer)


def _budget_left(budget: float | None, cards: Sequence[Scorecard]) -> float | None:
    if budget is None:
        return None
    costs = [card.run.latest_usage.cost_usd for card in cards]
    return max(0.0, budget - sum(budget if cost is None else cost for cost in costs))


def _criteria(args: argparse.Namespace) -> list[str]:
    known = PROTOCOLS[args.protocol].criteria
    chosen = _chosen(args.criteria, known, f"--criteria, under --protocol {args.protocol},")
    if args.diagnose and "state" not in chosen:
        raise SetupError("--diagnose is about the state criterion. Add state to --criteria.")
    return chosen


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


def _amount(text: str) -> float:
    try:
        if math.isfinite(amount := float(text)) and amount >= 0:
            return amount
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} must be a positive number, such as 2 or 0.5")


def _positive(text: str) -> float:
    if amount := _amount(text):
        return amount
    raise argparse.ArgumentTypeError("must be more than 0")


def _count(text: str) -> int:
    if text.isdecimal() and int(text) > 0:
        return int(text)
    raise argparse.ArgumentTypeError(f"{text!r} must be a whole number from 1 up")


def _say(line: str) -> None:
    print(printable(line), flush=True)
