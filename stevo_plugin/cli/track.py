"""`stevo track`: judge the checkpoints of a training run, and keep their curve."""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import count

from filelock import Timeout

from stevo_plugin.argument_parser import number
from stevo_plugin.cli.arguments import JUDGE_OPTIONS, add_options, as_written, given_options
from stevo_plugin.clock import Clock
from stevo_plugin.errors import ExitCode, SetupError, StorageError, failure_text
from stevo_plugin.evaluation.settings import read_settings
from stevo_plugin.interrupts import sigterm_as_interrupt
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.scoring.trend import Curve, Point
from stevo_plugin.storage import file_name, leased
from stevo_plugin.tables import Block, Table, as_lines, p_text, percent_with_interval
from stevo_plugin.text import counted, printable
from stevo_plugin.tracking.series import TREND_CSV, TREND_PAGE, Series
from stevo_plugin.tracking.trackers import Tracker, make_tracker
from stevo_plugin.user_files import local_path

_RUNNING = ("budget", "concurrency", "rpm", "attempts", "wait", "offline", "estimate", "predictions")
_OPTIONS = tuple(dict.fromkeys((*JUDGE_OPTIONS, *_RUNNING, "download-urls")))
_SETTLE_IN_A_WATCH, _SETTLE_ONCE = 30, 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "outputs",
        nargs="+",
        metavar="OUTPUTS",
        help="checkpoint folders, the folder above them, or a quoted glob",
    )
    parser.add_argument("--name", required=True, help="the curve's name: it is kept in runs/NAME")
    parser.add_argument("--watch", action="store_true", help="keep judging checkpoints as they are finished")
    parser.add_argument(
        "--log", action="append", default=[], metavar="TRACKER", help="wandb or tensorboard:DIR; repeatable"
    )
    parser.add_argument(
        "--poll",
        type=number("positive"),
        default=10,
        metavar="SECONDS",
        help="with --watch, the pause between looks (default: 10)",
    )
    parser.add_argument(
        "--settle",
        type=number("positive"),
        metavar="SECONDS",
        help="how long videos that match no manifest must stay unchanged (default: 1, or 30 with --watch)",
    )
    add_options(parser, _OPTIONS)


def run(args: argparse.Namespace, clock: Clock | None = None) -> int:
    clock, settings = clock or Clock(), read_settings(given_options(args, _OPTIONS))
    if file_name(args.name) != args.name:
        raise SetupError(f"--name {args.name!r} must be a plain folder name. --run-dir says where it goes.")
    for pattern in args.outputs:
        local_path(pattern, "One of OUTPUTS")
    if settings.estimate and args.watch:
        raise SetupError("--estimate is about the checkpoints that are there already. Leave out --watch.")
    publisher = _CurvePublisher(
        [make_tracker(spec, settings.run_dir / args.name) for spec in dict.fromkeys(args.log)]
    )
    series = Series(
        args.outputs,
        args.name,
        settings,
        clock=clock,
        say=_say,
        publish=publisher.show,
        warn=publisher.warn,
        settle=args.settle or (_SETTLE_IN_A_WATCH if args.watch else _SETTLE_ONCE),
        watch=args.watch,
    )
    if settings.estimate:
        _say(series.estimate())
        return ExitCode.OK
    interrupted = False
    with sigterm_as_interrupt():
        try:
            if args.watch:
                _say(
                    [f"stevo: watching {' '.join(args.outputs)}. Ctrl-C stops, and the same command resumes."]
                )
            _update_alone(series, clock)
            while args.watch and not series.halted:
                clock.sleep(args.poll)
                _update_alone(series, clock)
        except KeyboardInterrupt:
            interrupted = True
        finally:
            publisher.finish(series.curve)
    if series.curve is None:
        return ExitCode.INTERRUPTED
    print("", *as_lines(_summary(series.curve)), sep="\n")
    if series.halted:
        _say([f"Stopped early: {series.halted}"])
    _say([f"This command: {series.usage}."])
    _say([f"The curve: {series.folder / TREND_PAGE}, and {TREND_CSV} beside it"])
    if interrupted and not args.watch:
        return ExitCode.INTERRUPTED
    return ExitCode.OK if series.curve.complete else ExitCode.INCOMPLETE


def _update_alone(series: Series, clock: Clock) -> None:
    """A trainer may start one command for each checkpoint. They take turns."""
    with ExitStack() as held:
        for attempt in count():
            try:
                held.enter_context(leased(series.folder / ".track.lock", wait=0, flag="--run-dir"))
                break
            except StorageError as error:
                if not isinstance(error.__cause__, Timeout):
                    raise
            if not attempt:
                _say([f"stevo: waiting for another `stevo track` to finish in {series.folder}"])
            clock.sleep(1)
        series.update()


def _say(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(as_written(line)), flush=True)


class _CurvePublisher:
    """Tells the terminal and the trackers of each change to the curve."""

    def __init__(self, trackers: Sequence[Tracker]) -> None:
        self._trackers = trackers
        self._shown: dict[int, str] | None = None
        self._warned: set[str] = set()

    def show(self, curve: Curve) -> None:
        lines = {point.step: _point_line(curve, point) for point in curve.points}
        if self._shown is not None:
            _say(line for step, line in lines.items() if line != self._shown.get(step))
        self._shown = lines
        for problem in curve.problems:
            self.warn(problem)
        for tracker in self._trackers:
            self._attempt(tracker, partial(tracker.log, curve, final=False))

    def finish(self, curve: Curve | None) -> None:
        for tracker in self._trackers:
            if curve:
                self._attempt(tracker, partial(tracker.log, curve, final=True))
            self._attempt(tracker, tracker.close)

    def _attempt(self, tracker: Tracker, action: Callable[[], None]) -> None:
        try:
            action()
        except Exception as error:  # whatever the library raises, judging goes on
            self.warn(
                f"Logging to {tracker.name} failed: {failure_text(error)} The results are kept, and the "
                "same command logs what is missing."
            )

    def warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            print(f"WARNING: {printable(as_written(text))}", file=sys.stderr, flush=True)


def _point_line(curve: Curve, point: Point) -> str:
    if point.gap:
        return f"stevo: step {point.step}: {point.gap.status}. {point.gap.reason}"
    return f"stevo: step {point.step}: {curve.metrics[0].name} {_rate(point, curve.metrics[0].name)}"


def _rate(point: Point, metric: str) -> str:
    return percent_with_interval(point.rates[metric].rate, point.rates[metric].ci95)


def _summary(curve: Curve) -> Iterator[Block]:
    counts = f"{len(curve.judged)} of {counted(len(curve.points), 'checkpoint')} judged"
    if curve.judged:
        ends = list(dict.fromkeys([curve.judged[0], curve.judged[-1]]))
        rows = [[metric.name, *(_rate(point, metric.name) for point in ends)] for metric in curve.metrics]
        for row, trend in zip(rows, curve.trends.values(), strict=False):
            row += [trend.direction, p_text(trend.p_value)]
        header = ["metric", *(f"step {point.step}" for point in ends), *["trend", "p"] * bool(curve.trends)]
        tasks = counted(len(curve.tasks), "task")
        yield Table(
            f"{curve.name}: {counts}, on {tasks}. Rates in percent, with 95% intervals.", header, rows
        )
    else:
        yield f"{curve.name}: {counts}."
    if curve.screening:
        yield SCREENING_NOTICE
    yield from (f"Notice: {notice}" for notice in curve.notices)
    yield from (f"Gap at step {step} ({gap.status}): {gap.reason}" for step, gap in curve.gaps)
    yield from (f"Not on the curve: {problem}" for problem in curve.problems)
