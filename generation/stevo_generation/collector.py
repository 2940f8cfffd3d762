"""Takes the runners' videos and failures into the outputs folder, and tells which videos seem cut short."""

import glob
import re
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from statistics import median_high

from generation.stevo_generation.folder import cut_short
from generation.stevo_generation.models import ApiModel, FunctionModel, Model
from generation.stevo_generation.plan import Action, GenerationPlan, Order
from generation.stevo_generation.progress import ProgressLines
from generation.stevo_generation.records import Failure, HostedJob, Record, VideoFile, now
from stevo_plugin.benchmark.output_map import VIDEO_SUFFIXES
from stevo_plugin.benchmark.task import scene_of
from stevo_plugin.digests import sha256_on_disk
from stevo_plugin.errors import VideoError
from stevo_plugin.redaction import redact
from stevo_plugin.storage import staged
from stevo_plugin.text import one_line, some

NOT_WRITTEN = "No video was written at the output path."
_LONGEST_REASON = 1200
_FAILURES_KEPT = 10
# A scene's tasks share a frame, so one bad frame can fail several in a row.
_SCENES_FAILING_ALIKE = 3
# Models round a length to what they can make, so only a large difference is worth a word.
_FAR_SHORTER = 0.5


class VideoCollector:
    """A video goes from its incoming path into the folder, then into its record, then into the map.

    The incoming file and the job's id are given up last, so a kill between any two steps loses nothing.
    """

    def __init__(self, plan: GenerationPlan, progress: ProgressLines) -> None:
        self.plan = plan
        self.folder = plan.folder
        self.progress = progress
        self._secrets = plan.folder.model.secrets()
        self.failures: dict[str, str] = {}
        self.made: set[str] = set()
        self._finished: set[str] = set()

    def cleared_incoming(self, order: Order) -> Path:
        path = self.plan.incoming(order)
        self.set_aside(order)
        with staged(path):  # makes its folder
            return path

    def written(self, order: Order) -> Path:
        """The incoming path or, from a script that adds the suffix to the name that it is given, that one."""
        path = self.plan.incoming(order)
        suffixed = path.with_name(f"{path.name}.mp4")
        return suffixed if suffixed.is_file() and not path.exists() else path

    def take_renamed(self, order: Order) -> None:
        """For a process that ended well: its one video under a name of its own making is the video."""
        if (path := self.plan.incoming(order)).exists():
            return
        videos = [each for each in self._leftovers(order) if each.suffix.lower() in VIDEO_SUFFIXES]
        if len(videos) == 1 and videos[0].is_file():
            with staged(path):
                videos[0].replace(path)

    def settle(self, order: Order) -> bool:
        """Take in what an earlier run left for a claimed order. True if a runner has more to do."""
        record = self.folder.record(order.id)
        if record.job is None and (left := self.written(order)).exists():
            try:
                self.accept(order, interrupted=True, outcome="recovered from an earlier run")
                left.unlink()
            except VideoError:
                self.set_aside(order)
            record = self.folder.record(order.id)
        found = self.plan.whole_video(record)
        if found != record.video or (found is None and order.id in self.folder.read_map()):
            with self.folder.changing(order.id) as changed:
                changed.video = found
                if found and _advised_by_hand(changed, self.plan.overwrite_of(order)):
                    changed.video = found.model_copy(update={"overwrite": self.plan.overwrite_of(order)})
                    changed.job = None
        step = self.plan.step(order)
        if step is Action.KEEP:
            self._finish(order, "already there" if found == record.video else "adopted")
        elif step is Action.REPLACE and not self.plan.options.overwrite:
            self.give_up(
                order,
                f"An overwrite has not yet replaced this video. Add {self.plan.flag('overwrite')} to finish "
                f"it, or delete {self.folder.overwrite_path} and run again to keep the old videos.",
            )
        return order.id not in self._finished

    def accept(
        self, order: Order, job: HostedJob | None = None, *, interrupted: bool = False, outcome: str = "done"
    ) -> None:
        """Publish the incoming video, or raise VideoError if judging would not take it."""
        source = self.written(order)
        if source.is_dir():
            raise VideoError("It made a folder at the output path, which is to be the video file itself.")
        if not source.is_file():
            raise VideoError(NOT_WRITTEN)
        # An encoder whose input stops still closes a valid file, which would lack the reveal.
        fewest_frames = (
            min((each.frames for each in self._videos_like(order)), default=0) if interrupted else 0
        )
        video = self.folder.install(order.id, source, fewest_frames=fewest_frames)
        video.recipe, video.job_id = (job.recipe, job.id) if job else (order.recipe, None)
        video.overwrite, video.vouched = self.plan.overwrite_of(order), not interrupted
        video.benchmark_prompt = order.benchmark_prompt if video.recipe == order.recipe else None
        with self.folder.changing(order.id) as record:
            record.video, record.job = video, None
        self.made.add(order.id)
        self.plan.publish(in_full=False)
        short = shortfall(video, order, self.folder.model)
        self._finish(order, f"{outcome}, but SHORT: {short}" if short else outcome, made=outcome == "done")

    def vouch_for(self, order: Order) -> None:
        with self.folder.changing(order.id) as record:
            if record.video:
                record.video.vouched = True

    def withdraw_if_cut_short(self, order: Order) -> None:
        """An interrupted first video had no others to be compared with when it was taken in."""
        video = self.folder.record(order.id).video
        if (
            video is None
            or video.vouched
            or video.recipe != order.recipe
            or not self.plan.is_delivered(order)
        ):
            return
        if reason := why_cut_short(video, order, self._videos_like(order)):
            kept = self.set_aside(order, self.folder.video_path(order.id))
            with self.folder.changing(order.id) as record:
                record.video = None
            self._finished.add(order.id)  # it is not among this run's count of videos to make
            self.made.discard(order.id)
            self.fail(order, f"{reason} {kept}")

    def set_aside(self, order: Order, path: Path | None = None) -> str:
        """Keep doubtful files, by default the incoming ones, unscored. Gives a sentence about any."""
        kept = [str(self._reject(order, each)) for each in ([path] if path else self._leftovers(order))]
        if not kept:
            return ""
        advice = f"if it is right, save it as {self.folder.video_path(order.id)} and run again"
        return f"Its file is kept as {some(kept, 2)}: {advice}."

    def make_each(self, orders: Sequence[Order], make: Callable[[Order], str | None]) -> None:
        """Make the videos in turn. `make` gives what went wrong. A fault that recurs ends the run."""
        fault, scenes, halted = "", set[str](), ""
        for order in orders:
            if halted:
                self.give_up(order, halted)
            elif (problem := make(order)) is None:
                scenes.clear()
            else:
                log = self.folder.log_path(order.id)
                self.fail(order, f"{problem} {self.set_aside(order)} {f'See {log}' if log.exists() else ''}")
                # Ids, sizes and times differ between failures that have one cause.
                kind = re.sub(rf"\b{re.escape(order.id)}\b|\w*\d\w*", "", problem)
                fault, scenes = kind, (scenes if kind == fault else set()) | {scene_of(order.id)}
                if len(scenes) >= _SCENES_FAILING_ALIKE:
                    halted = (
                        f"Not tried, since {len(scenes)} scenes in a row failed in the same way. {problem}"
                    )

    def note_failure(self, order: Order, reason: str, *, drop_job: bool = False) -> None:
        with self.folder.changing(order.id) as record:
            failure = Failure(
                time=now(), reason=self.clean(reason), job_id=record.job.id if record.job else None
            )
            record.failures = [*record.failures, failure][-_FAILURES_KEPT:]
            record.job = None if drop_job else record.job

    def fail(self, order: Order, reason: str, *, drop_job: bool = False) -> None:
        self.note_failure(order, reason, drop_job=drop_job)
        self.give_up(order, reason)

    def give_up(self, order: Order, reason: str) -> None:
        """For an order that was not tried, and so has nothing to record."""
        self.failures[order.id] = self.clean(reason)
        self._finish(order, f"FAILED: {one_line(self.failures[order.id], 160)}")

    def redact(self, text: str) -> str:
        return redact(text, *self._secrets)

    def clean(self, text: str) -> str:
        return one_line(self.redact(text), _LONGEST_REASON)

    def _leftovers(self, order: Order) -> list[Path]:
        """What is at the incoming path, and under names made from it."""
        stem = self.plan.incoming(order).stem
        return sorted(self.folder.incoming.glob(f"*{glob.escape(stem)}*"), key=lambda path: len(path.name))

    def _reject(self, order: Order, doubtful: Path) -> Path:
        """An earlier file is never replaced: it may be the better one."""
        suffix = "" if doubtful.is_dir() else doubtful.suffix
        names = (f"{order.id}{f'.{n}' if n > 1 or not suffix else ''}{suffix}" for n in count(1))
        sha256 = sha256_on_disk(doubtful)
        places = (self.folder.path / "rejected" / name for name in names)
        kept = next(
            each for each in places if not each.exists() or (sha256 and sha256_on_disk(each) == sha256)
        )
        with staged(kept):
            doubtful.replace(kept)
        return kept

    def _videos_like(self, order: Order) -> list[VideoFile]:
        """Those of the same settings and pose. The old ones count until an --overwrite has made one."""
        kind = (order.recipe.settings, order.recipe.pose)
        videos = [record.video for record in self.folder.known.copy().values() if record.video]
        alike = [each for each in videos if each.recipe and (each.recipe.settings, each.recipe.pose) == kind]
        return [each for each in alike if each.overwrite == self.plan.overwrite_of(order) != ""] or alike

    def _finish(self, order: Order, outcome: str, *, made: bool = False) -> None:
        if order.id not in self._finished:
            self._finished.add(order.id)
            self.progress.finished(order.id, outcome, made=made)


def _advised_by_hand(record: Record, overwrite_started: str) -> bool:
    """A failure told the user to put a video in place, so a file that has appeared since is the new one."""
    if job := record.job:
        return job.id is None or any(each.job_id == job.id for each in record.failures)
    started = overwrite_started.partition(".")[0]
    return any(each.time >= started for each in record.failures)


def frames_ordered(order: Order, model: Model) -> int | None:
    if order.pose:
        return order.pose.frames
    return model.num_frames if isinstance(model, ApiModel | FunctionModel) else None


def shortfall(video: VideoFile, order: Order, model: Model) -> str | None:
    """How the video falls far short of the length that was ordered, or of any video's."""
    if video.frames == 1:
        return "one picture, which is judged as a frozen video"
    frames = frames_ordered(order, model)
    if frames:
        return f"{video.frames} of {frames} frames" if video.frames <= frames * _FAR_SHORTER else None
    if isinstance(model, ApiModel) and video.seconds <= model.seconds * _FAR_SHORTER:
        return f"{video.seconds:g} of {model.seconds} s"
    return None


def short_videos(plan: GenerationPlan) -> list[str]:
    """Each id with its length. Where none was ordered, as of a local text model, the usual one counts."""
    model = plan.folder.model
    videos = {record.id: record.video for record in plan.folder.records() if record.video}
    usual = median_high([video.frames for video in videos.values()] or [0])
    found = []
    for order in plan.orders:
        if (video := videos.get(order.id)) is None:
            continue
        if short := shortfall(video, order, model):
            found.append(f"{order.id} ({short})")
        elif order.pose is None and video.frames <= usual * _FAR_SHORTER:
            found.append(f"{order.id} ({video.frames} of the usual {usual} frames)")
    return found


def why_cut_short(video: VideoFile, order: Order, alike: Sequence[VideoFile]) -> str | None:
    """For a video whose process did not end well. `alike` has the same settings and pose, and includes it."""
    if vouched := [each.frames for each in alike if each.vouched]:
        return cut_short(video.frames, min(vouched)) if video.frames < min(vouched) else None
    # A model may not make as many frames as a pose has, and a second video of this length shows that.
    alone = sum(each.frames == video.frames for each in alike) == 1
    if order.pose and alone and video.frames < order.pose.frames:
        return f"It seems cut short: {video.frames} frames, where its pose has {order.pose.frames}."
    return None
