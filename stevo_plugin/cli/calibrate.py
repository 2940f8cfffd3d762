"""`stevo calibrate`: how often a judge is right on videos whose answers are known by construction."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stevo_plugin.cli.arguments import add_options, as_written, given_options, say
from stevo_plugin.cli.main import show_error
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.errors import ExitCode, SetupError, StevoError
from stevo_plugin.evaluation.ending import Ending
from stevo_plugin.evaluation.job import ItemKey, load_job
from stevo_plugin.evaluation.session import run_session
from stevo_plugin.evaluation.settings import EnsembleFactory, check_asks_as_reference, read_settings
from stevo_plugin.judges import Tokens
from stevo_plugin.judges.prices import Prices
from stevo_plugin.option_values import read_options
from stevo_plugin.options import keyword_of
from stevo_plugin.probes.clips import Clip, find_clips
from stevo_plugin.probes.grade_tables import calibration_blocks
from stevo_plugin.probes.grading import diagnosis_marks_of, marks_of
from stevo_plugin.probes.judge_setups import JudgeSetup, judge_setups
from stevo_plugin.probes.probe_set import ProbeSet, write_probe_set
from stevo_plugin.probes.rendering import Source
from stevo_plugin.probes.scorecard import Scorecard, calibration_json
from stevo_plugin.probes.sources import SCENES, SimulatedScene
from stevo_plugin.runs.layout import STORE
from stevo_plugin.storage import write_json
from stevo_plugin.tables import as_lines
from stevo_plugin.text import counted, printable
from stevo_plugin.video.signals.analysis import analyze
from stevo_plugin.voting.messages import RESUME

_FOLDER = Path("stevo-calibration")
_COMPARED = ("judge", "fps", "resolution", "thinking", "ensemble-size")
_PASSED_ON = (
    "tier",
    "reference",
    "rubrics",
    "prices",
    "concurrency",
    "rpm",
    "frames",
    "reply-limit",
    "timeout",
    "server",
)
_RECORDED = ("protocol", "seed", "full", "reference", "rubrics", "tier", "diagnose")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    compared = parser.add_argument_group("what to compare (repeat any for more columns)")
    add_options(compared, _COMPARED, repeatable=True)

    probes = parser.add_argument_group("the probes")
    add = probes.add_argument
    add("--clips", action="extend", nargs="+", default=[], type=Path, help="real videos, or folders of them")
    add("--scenes", metavar="LIST", help="simulated scenes (default: all, or with --clips none)")
    add("--seed", type=int, default=0, help="varies layout, colours, timing and blockers (default: 0)")
    add("--full", action="store_true", help="each fault under all three kinds of hiding, not one")
    add("--diagnose", action="store_true", help="mark the diagnosis too, on probes of every failure mode")
    add_options(probes, ("protocol", "criteria"))

    results = parser.add_argument_group("cost and results (the budget covers all judges)")
    add_options(results, ("estimate", "budget", *_PASSED_ON))
    add = results.add_argument
    add("--dir", type=Path, default=_FOLDER, help="for probes, votes and runs (default: %(default)s)")
    add("--json", type=Path, metavar="FILE", help="the results (default: DIR/calibration.json)")


def _each_value(args: argparse.Namespace, name: str) -> list[Any]:
    """The checked values of an option that only this command lets you repeat."""
    return [read_options({name: text})[name] for text in getattr(args, keyword_of(name)) or ()]


def run(args: argparse.Namespace) -> int:
    values = read_options(given_options(args, ("judge", "protocol", "budget", *_PASSED_ON)))
    if not values["judge"]:
        raise SetupError("Name the judge to measure with --judge PROVIDER:MODEL.")
    args.protocol = values["protocol"] or "paper"
    args.budget = values["budget"]
    setups = judge_setups(
        values["judge"],
        fps=_each_value(args, "fps"),
        resolutions=_each_value(args, "resolution"),
        thinking=_each_value(args, "thinking"),
        sizes=_each_value(args, "ensemble-size"),
    )
    if read_settings(given_options(args, ("protocol", "reference", "rubrics"))).reference:
        for setup in setups:
            check_asks_as_reference(setup.judge)
    if not args.estimate:
        _check_ready(args, setups)
    criteria, sources = _criteria(args), _sources(args)
    probe_set = write_probe_set(
        args.dir,
        seed=args.seed,
        sources=sources,
        full=args.full,
        extended=args.diagnose,
        on_render=lambda source: say(f"Rendering the probes of {source.name}"),
    )
    say(
        f"{counted(len(probe_set.probes), 'probe')} of {counted(len(sources), 'scene')} in {probe_set.folder}"
    )
    if args.estimate:
        return _estimate(args, setups, probe_set, criteria)
    return _calibrate(args, setups, probe_set, criteria)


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
        say(f"Judging with {setup.label}")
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
            print(printable(as_written(problem)), file=sys.stderr)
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
        say(f"Results: {results}")


def _estimate(
    args: argparse.Namespace, setups: Sequence[JudgeSetup], probe_set: ProbeSet, criteria: Sequence[str]
) -> int:
    for setup in setups:
        lines = _session(args, setup, probe_set, criteria, estimate=True).estimate
        say(f"{setup.label}:")
        print(*(f"  {printable(as_written(line))}" for line in lines), sep="\n")
    return ExitCode.OK


def _session(
    args: argparse.Namespace, setup: JudgeSetup, probe_set: ProbeSet, criteria: Sequence[str], **more: object
) -> Ending:
    runs = f"runs-{args.protocol}-reference" if args.reference else f"runs-{args.protocol}"
    options = {
        "outputs": probe_set.outputs,
        "tasks": probe_set.tasks,
        "run-dir": probe_set.folder / runs,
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
            say(f"Warning: {clip.path} seems {doubt}. If so, its answers are wrong: leave it out.")
    if clips:
        say(
            "The answers hold if each clip is one real, unedited shot of a visible process that goes one way."
        )
    return [*(SimulatedScene(SCENES[name], args.seed) for name in names), *clips.values()]


def _chosen(text: str | None, known: Sequence[str], option: str) -> list[str]:
    names = set(known if text in (None, "all") else map(str.strip, str(text).split(",")))
    if unknown := sorted(names.difference(known)):
        raise SetupError(f"{option} has no {unknown[0]!r}. Choose from: {', '.join(known)}.")
    return [name for name in known if name in names]
