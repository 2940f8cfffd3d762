"""`stevo check`: all that can be learnt about an outputs folder without a judge, and a live check of one."""

import argparse
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from operator import itemgetter
from pathlib import Path

from stevo_plugin.benchmark.submission import Case
from stevo_plugin.cli.arguments import JUDGE_OPTIONS, add_options, given_options, say
from stevo_plugin.cli.check_tasks import check_tasks, frame_problem
from stevo_plugin.errors import ExitCode, SetupError, VideoError
from stevo_plugin.evaluation.job import load_job
from stevo_plugin.evaluation.judge_checks import judges_of
from stevo_plugin.evaluation.live_batch_check import check_by_batch
from stevo_plugin.evaluation.live_check import check_live
from stevo_plugin.evaluation.live_exam import USUAL_VIDEO
from stevo_plugin.evaluation.session import estimate_job
from stevo_plugin.evaluation.settings import Settings, new_ensembles, read_settings
from stevo_plugin.judges import Judge, Video, make_judge
from stevo_plugin.judges.batches import is_batched
from stevo_plugin.judges.prices import Prices
from stevo_plugin.judges.sampling import RATES, shows_hiding
from stevo_plugin.judges.service import shown_address
from stevo_plugin.reporting.inputs import input_text
from stevo_plugin.reporting.notices import notice_text
from stevo_plugin.reporting.submission import submission_finding_text
from stevo_plugin.runs.input_findings import OnePicture
from stevo_plugin.scoring.notices import by_rule_notices, same_video_notices
from stevo_plugin.text import printable, some
from stevo_plugin.video.signals.analysis import analyze
from stevo_plugin.video.signals.findings import HiddenWindow, Signals
from stevo_plugin.voting import Ensemble
from stevo_plugin.voting.estimate import check_videos
from stevo_plugin.voting.media_cache import MediaCache

_MOST_NAMED = 10
_OPTIONS = (*JUDGE_OPTIONS, "wait")

_Hidden = tuple[Video, HiddenWindow]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "outputs",
        type=Path,
        nargs="?",
        help="the folder of videos; without it, --tasks checks the tasks alone",
    )
    parser.add_argument("--live", action="store_true", help="prove the judge's set-up with a few paid calls")
    add_options(parser, _OPTIONS)


def run(args: argparse.Namespace) -> int:
    only_tasks = args.outputs is None and not args.live
    if only_tasks and args.tasks is None:
        raise SetupError(
            "Name the outputs folder to check. With none, --tasks DIR checks the tasks, and --live the judge."
        )
    settings = read_settings(given_options(args, _OPTIONS) | {"outputs": args.outputs, "estimate": True})
    if only_tasks:
        lines, usable = check_tasks(settings)
        say(*lines)
        return ExitCode.OK if usable else ExitCode.INCOMPLETE
    ensembles = new_ensembles(settings)
    judges = judges_of(ensembles)
    videos, ready = _check_outputs(settings, ensembles, judges) if args.outputs else ([], True)
    if args.live:
        if not _check_judges(judges, settings, videos):
            ready = False
    else:
        say(*dict.fromkeys(filter(None, (judge.missing_setup() for judge in judges))))
    return ExitCode.OK if ready else ExitCode.INCOMPLETE


def _check_judges(judges: Sequence[Judge], settings: Settings, videos: Sequence[Video]) -> bool:
    """Each is tried on a clip like the video that would be its largest call."""
    passed, prices = True, Prices.load(settings.prices)
    for judge in _server_by_server(judges):
        sizes = [
            ((judge.media_tokens(each) or 0, each.info.width * each.info.height), each) for each in videos
        ]
        like = max(sizes, key=itemgetter(0))[1].info if videos else USUAL_VIDEO
        if is_batched(judge):
            result = check_by_batch(judge, prices, like, settings, say)
        else:
            result = check_live(judge, prices, like)
        say(*result.lines())
        if not result.ok:
            passed = False
    return passed


def _server_by_server(judges: Sequence[Judge]) -> Iterator[Judge]:
    """A judge with several servers is checked on each, since any one of them can be set up wrongly."""
    for judge in judges:
        if judge.server_count == 1:
            yield judge
            continue
        for url in judge.settings.servers:
            say(f"At {shown_address(url)}:")
            yield make_judge(judge.name, replace(judge.settings, servers=(url,)))


def _check_outputs(
    settings: Settings, ensembles: Mapping[str, Ensemble], judges: Sequence[Judge]
) -> tuple[list[Video], bool]:
    """The videos that can be judged, and whether all can."""
    job = load_job(settings)
    submission, cases = job.targets[0].submission, list(job.targets[0].cases.values())
    say(f"Camera mode is {'on' if submission.camera else 'off'} ({submission.camera_reason}).")

    entries = [case for case in cases if not case.missing]
    media = MediaCache(settings.store)
    checked = check_videos((case.video for case in entries if case.video), media)
    problems = {case.id: problem for case in entries if (problem := _problem(case, checked, media))}
    videos = {case.id: v for case in entries if case.video and isinstance(v := checked[case.video], Video)}
    stills = tuple(task_id for task_id, video in videos.items() if video.info.one_picture)
    control = settings.criterion("control")
    in_view = [c.id for c in entries if c.task and control.facts(c)["requested_occlusion"] == "none"]
    notices = (
        *map(submission_finding_text, submission.findings),
        *map(notice_text, same_video_notices({task_id: video.sha256 for task_id, video in videos.items()})),
        *([input_text(OnePicture(stills))] if stills else []),
        *map(notice_text, by_rule_notices(in_view, by_authors=control.as_reference)),
    )
    say(*(f"Notice: {notice}" for notice in notices))
    hidden = _show_windows(videos)

    say("", *(f"ERROR {task_id}: {problem}" for task_id, problem in problems.items()))
    warnings_for = _reference_sampling_warnings if settings.reference else _sampling_warnings
    say(*dict.fromkeys(warning for judge in judges for warning in warnings_for(hidden, judge)))
    say(*_short_video_warnings(videos, judges))
    say(
        _coverage(cases, len(entries) - len(problems)),
        f"Judge: {' + '.join(judge.name for judge in judges)}.",
        *estimate_job(job, ensembles).lines(),
    )
    return list(videos.values()), not problems


def _short_video_warnings(videos: Mapping[str, Video], judges: Sequence[Judge]) -> Iterator[str]:
    for judge in judges:
        if short := [task_id for task_id, video in videos.items() if judge.is_too_short(video)]:
            yield (
                f"WARNING: {judge.name} may sample no frame of {some(short, _MOST_NAMED)}, and its votes "
                "would then not count. Raise --stevo-fps, or make longer videos."
            )


def _problem(case: Case, checked: Mapping[Path, Video | VideoError], media: MediaCache) -> str | None:
    if case.video is None or case.task is None:
        return case.problem
    video = checked[case.video]
    if isinstance(video, VideoError):
        return str(video)
    try:
        media.refuse_panes(video, case.task.frame)
    except VideoError as error:
        return str(error)
    return frame_problem(case.task)


def _show_windows(videos: Mapping[str, Video]) -> dict[str, _Hidden]:
    print("\nWhen each scene is hidden (a screening estimate from pixels):")
    width, hidden = max(map(len, videos), default=0), {}
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        analyses = pool.map(analyze, (video.path for video in videos.values()))
        for (task_id, video), signals in zip(videos.items(), analyses, strict=True):
            window = video.measurement.hiding
            print(
                f"  {printable(task_id):{width}}  {video.info.duration:5.1f} s  {_describe(window, signals)}",
                flush=True,
            )
            if window:
                hidden[task_id] = video, window
    return hidden


def _describe(window: HiddenWindow | None, signals: Signals) -> str:
    parts = [f"{window.how} from {window.start:.1f} to {window.end:.1f} s" if window else "never hidden"]
    if window and not window.returned:
        parts.append("not shown again")
    if signals.frozen:
        parts.append("frozen")
    return ", ".join(parts + [f"cut at {time:.1f} s" for time in signals.cuts[:3]])


def _sampling_warnings(hidden: Mapping[str, _Hidden], judge: Judge) -> Iterator[str]:
    """For the hidings that the judge will miss, at a rate that the user has set."""
    missed = {
        task_id: (video, window)
        for task_id, (video, window) in hidden.items()
        if not _sees(judge, video, window) and not judge.sampling_for_hiding(video)
    }
    if not missed:
        return
    denser = {rate: make_judge(judge.name, replace(judge.settings, fps=rate)) for rate in RATES}
    for task_id, (video, window) in missed.items():
        # A service may start its sampling anywhere, so prefer a rate whose step fits inside the window.
        catching = [rate for rate, each in denser.items() if _sees(each, video, window)]
        sure = [rate for rate in catching if rate * (window.end - window.start) >= 1] or catching[-1:]
        fix = f"--stevo-fps={sure[0]} would catch it" if sure else "no --stevo-fps would catch it"
        yield (
            f"WARNING {task_id}: hidden only from {window.start:.1f} to {window.end:.1f} s, "
            f"between the frames that the judge samples; {fix}."
        )


def _reference_sampling_warnings(hidden: Mapping[str, _Hidden], judge: Judge) -> Iterator[str]:
    if missed := [task_id for task_id, each in hidden.items() if not _sees(judge, *each)]:
        yield (
            f"WARNING: the judge's frames may miss the hiding in {some(missed, _MOST_NAMED)}. "
            "The reference's would too, so under --stevo-reference it is shown no others."
        )


def _sees(judge: Judge, video: Video, window: HiddenWindow) -> bool:
    times = judge.sample_times(video.info)
    return times is None or shows_hiding(times, window)


def _coverage(cases: Sequence[Case], ready: int) -> str:
    missing = [case.id for case in cases if case.missing]
    lacking = f" No video for: {some(missing, _MOST_NAMED)}." if missing else ""
    expected = sum(case.task is not None for case in cases)
    return f"Coverage: {ready} of {expected} tasks are ready to judge.{lacking}"
