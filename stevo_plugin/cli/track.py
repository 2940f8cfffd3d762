"""`stevo track`: judge the checkpoints of a training run, and keep their curve."""

import argparse
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import count

from filelock import Timeout

from stevo_plugin.argument_parser import number
from stevo_plugin.cli.arguments import JUDGE_OPTIONS, add_options, as_written, given_options, say
from stevo_plugin.clock import Clock
from stevo_plugin.errors import ExitCode, SetupError, StorageError, failure_text
from stevo_plugin.evaluation.settings import read_settings
from stevo_plugin.interrupts import sigterm_as_interrupt
from stevo_plugin.reporting.curve import curve_blocks, point_line
from stevo_plugin.reporting.curve_findings import curve_finding_text, curve_problem_text
from stevo_plugin.runs.layout import CURVE_PAGE
from stevo_plugin.scoring.curve import Curve
from stevo_plugin.scoring.curve_findings import VideosPassedOver
from stevo_plugin.storage import file_name, leased
from stevo_plugin.tables import as_lines
from stevo_plugin.text import printable
from stevo_plugin.tracking.curve_files import CURVE_CSV
from stevo_plugin.tracking.series import Series, TrackOptions
from stevo_plugin.tracking.trackers import Tracker, make_tracker
from stevo_plugin.user_files import local_path

_RUNNING = ("budget", "concurrency", "rpm", "attempts", "wait", "offline", "estimate", "predictions")
_OPTIONS = tuple(dict.fromkeys((*JUDGE_OPTIONS, *_RUNNING, "download-urls", "overwrite")))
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
    parser.add_argument(
        "--metric", help="the metric that picks the best checkpoint (default: state_progress)"
    )
    parser.add_argument(
        "--copy-videos",
        action="store_true",
        help="copy the videos into runs/NAME, so that it can be shared whole",
    )
    parser.add_argument(
        "--allow-protocol-change",
        action="store_true",
        help="put checkpoints on one curve although their manifests name different models or settings",
    )
    add_options(parser, _OPTIONS)


def run(args: argparse.Namespace, clock: Clock | None = None) -> int:
    clock, settings = clock or Clock(), read_settings(given_options(args, _OPTIONS))
    options = _track_options(args)
    if settings.estimate and options.watch:
        raise SetupError("--estimate is about the checkpoints that are there already. Leave out --watch.")
    trackers = [make_tracker(spec, settings.run_dir / options.name) for spec in dict.fromkeys(args.log)]
    publisher = _CurvePublisher(trackers, watch=options.watch)
    series = Series(
        options, settings, clock=clock, say=_say_lines, publish=publisher.show, warn=publisher.warn
    )
    if settings.estimate:
        _say_lines(series.estimate())
        return ExitCode.OK
    interrupted = False
    with sigterm_as_interrupt():
        try:
            if options.watch:
                _watch(series, clock, args.outputs, args.poll)
            else:
                _update_alone(series, clock)
        except KeyboardInterrupt:
            interrupted = True
        finally:
            publisher.finish(series.curve)
    if series.curve is None:
        return ExitCode.INTERRUPTED
    print("", *map(as_written, as_lines(curve_blocks(series.curve))), sep="\n")
    if series.sessions.halted:
        say(f"Stopped early: {series.sessions.halted}")
    say(f"This command: {series.sessions.usage}.")
    say(f"The curve: {series.folder / CURVE_PAGE}, and {CURVE_CSV} beside it")
    if options.copy_videos:
        say(f"To share it with its videos, send the folder {series.folder}")
    if interrupted and not options.watch:
        return ExitCode.INTERRUPTED
    return ExitCode.OK if series.curve.complete else ExitCode.INCOMPLETE


def _track_options(args: argparse.Namespace) -> TrackOptions:
    if file_name(args.name) != args.name:
        raise SetupError(f"--name {args.name!r} must be a plain folder name. --run-dir says where it goes.")
    for pattern in args.outputs:
        local_path(pattern, "One of OUTPUTS")
    return TrackOptions(
        args.outputs,
        args.name,
        watch=args.watch,
        settle=args.settle or (_SETTLE_IN_A_WATCH if args.watch else _SETTLE_ONCE),
        metric=args.metric,
        copy_videos=args.copy_videos,
        allow_other_models=args.allow_protocol_change,
    )


def _watch(series: Series, clock: Clock, outputs: Sequence[str], poll: float) -> None:
    say(f"stevo: watching {' '.join(outputs)}. Ctrl-C stops, and the same command resumes.")
    _update_alone(series, clock)
    while not series.sessions.halted:
        clock.sleep(poll)
        _update_alone(series, clock)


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
                say(f"stevo: waiting for another `stevo track` to finish in {series.folder}")
            clock.sleep(1)
        series.update()


def _say_lines(lines: Iterable[str]) -> None:
    say(*lines)


class _CurvePublisher:
    """Tells the terminal and the trackers of each change to the curve."""

    def __init__(self, trackers: Sequence[Tracker], *, watch: bool) -> None:
        self._trackers, self._watch = trackers, watch
        self._shown: dict[int, str] | None = None
        self._warned: set[str] = set()

    def show(self, curve: Curve) -> None:
        lines = {point.step: point_line(curve, point) for point in curve.points}
        if self._shown is not None:
            _say_lines(line for step, line in lines.items() if line != self._shown.get(step))
        self._shown = lines
        for problem in curve.problems:
            self.warn(curve_problem_text(problem))
        for finding in curve.findings if self._watch else ():
            if isinstance(finding, VideosPassedOver):  # the watch would wait for them in silence
                self.warn(curve_finding_text(finding), topic=finding.place)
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

    def warn(self, text: str, *, topic: str | None = None) -> None:
        """Once for each text, or for each topic."""
        if (key := topic or text) not in self._warned:
            self._warned.add(key)
            print(f"WARNING: {printable(as_written(text))}", file=sys.stderr, flush=True)
