"""Takes the runners' videos and failures into the outputs folder."""

import glob
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from generation.stevo_generation.folder import OutputsFolder
from generation.stevo_generation.lengths import shortfall, why_cut_short
from generation.stevo_generation.orders import Order
from generation.stevo_generation.plan import Action, GenerationPlan
from generation.stevo_generation.progress import ProgressLines
from generation.stevo_generation.records import (
    Failure,
    FailureKind,
    HostedJob,
    PixelRange,
    Record,
    VideoFile,
    now,
)
from generation.stevo_generation.seeds import SeedCheck, SeedIgnored
from stevo_plugin.benchmark.output_map import VIDEO_SUFFIXES
from stevo_plugin.digests import sha256_on_disk
from stevo_plugin.errors import VideoError
from stevo_plugin.redaction import redact
from stevo_plugin.storage import staged
from stevo_plugin.text import one_line, some

NOT_WRITTEN = "No video was written at the output path."
MISREAD = (
    "It was saved too dark, before another video showed that the model's floats run from -1 to 1. "
    "The next run that includes it makes it again."
)
_LONGEST_REASON = 1200
_FAILURES_KEPT = 10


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
        self._seeds = SeedCheck(plan)
        self._seed_is_ignored = False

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
        self._recover_incoming(order)
        if self.plan.unseeded and self.plan.step(order) is Action.REUSE:
            self._reuse(order)
        record = self.folder.record(order.id)
        found = self.plan.whole_video(record)
        mapped_in_error = found is None and order.id in self.folder.read_map()
        if found != record.video or mapped_in_error:
            self._record_found(order, found)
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

    def _recover_incoming(self, order: Order) -> None:
        left = self.written(order)
        if self.folder.record(order.id).job or not left.exists():
            return
        try:
            self.accept(order, interrupted=True, recovered=True)
            left.unlink(missing_ok=True)
        except VideoError:
            self.set_aside(order)

    def _record_found(self, order: Order, found: VideoFile | None) -> None:
        overwrite = self.plan.overwrite_of(order)
        with self.folder.changing(order.id) as record:
            record.video = found
            if found and _advised_by_hand(record, overwrite):
                record.video = found.model_copy(update={"overwrite": overwrite})
                record.job = None

    def accept(
        self,
        order: Order,
        job: HostedJob | None = None,
        *,
        interrupted: bool = False,
        recovered: bool = False,
        pixel_range: PixelRange | None = None,
    ) -> None:
        """Publish the incoming video, or raise VideoError if judging would not take it."""
        source = self.written(order)
        if source.is_dir():
            raise VideoError("It made a folder at the output path, which is to be the video file itself.")
        if not source.is_file():
            raise VideoError(NOT_WRITTEN)
        if other_seed := self._seeds.seed_with_same_video(order, source):
            self._refuse_copy(order, other_seed)
            return
        # An encoder whose input stops still closes a valid file, which would lack the reveal.
        fewest_frames = 0
        if interrupted:
            fewest_frames = min((each.frames for each in self._videos_like(order)), default=0)
        video = self.folder.install(order.id, source, fewest_frames=fewest_frames)
        video.recipe = job.recipe if job else order.recipe
        video.job_id = job.id if job else None
        video.overwrite = self.plan.overwrite_of(order)
        video.vouched = not interrupted
        video.pixel_range = pixel_range
        video.benchmark_prompt = order.benchmark_prompt if video.recipe == order.recipe else None
        with self.folder.changing(order.id) as record:
            record.video, record.job = video, None
        self.made.add(order.id)
        self.plan.publish(in_full=False)
        outcome = "recovered from an earlier run" if recovered else "done"
        if short := shortfall(video, order, self.folder.model):
            outcome += f", but SHORT: {short}"
        self._finish(order, outcome, made=not recovered)

    def _refuse_copy(self, order: Order, other_seed: OutputsFolder) -> None:
        """Stops the run. Videos that arrive while it ends are only set aside."""
        reason = (
            f"The model seems to ignore its seed: {order.id} is the same video under seeds {other_seed.seed} "
            f"and {self.folder.seed}. Have it use the seed (`request.seed`, or a script's `seed_flag`), and "
            "run the same command again."
        )
        if (video := other_seed.record(order.id).video) and video.reused_from:
            reason += f" If its own default seed is {self.folder.seed}, choose another in its place."
        self.fail(order, f"{reason} {self.set_aside(order)}", drop_job=True, kind="seed_ignored")
        if not self._seed_is_ignored:
            self._seed_is_ignored = True
            raise SeedIgnored(reason)

    def _reuse(self, order: Order) -> None:
        unseeded, video = self.plan.unseeded, self.plan.reusable(order)
        if unseeded is None or video is None:
            return
        self.folder.install(order.id, unseeded.video_path(order.id))
        recipe = order.recipe if video.recipe else None
        with self.folder.changing(order.id) as record:
            record.video = video.model_copy(
                update={"recipe": recipe, "overwrite": "", "reused_from": unseeded.path.name}
            )
        self._finish(order, f"reused from {unseeded.path.name}")

    def withdraw_misread(self, order_id: str) -> None:
        """The video is open again, and its file is kept unscored."""
        if (path := self.folder.video_path(order_id)).exists():
            self._reject(order_id, path)
        with self.folder.changing(order_id) as record:
            record.video = None
            record.failures.append(Failure(time=now(), reason=MISREAD))
        self._seeds = SeedCheck(self.plan)  # a misread video's difference proved nothing
        self._finished.discard(order_id)
        self.made.discard(order_id)

    def vouch_for(self, order: Order) -> None:
        with self.folder.changing(order.id) as record:
            if record.video:
                record.video.vouched = True

    def withdraw_if_cut_short(self, order: Order) -> None:
        """An interrupted first video had no others to be compared with when it was taken in."""
        video = self.folder.record(order.id).video
        if video is None or video.vouched or not self.plan.is_delivered(order):
            return
        if video.recipe is None or video.recipe.differences(order.recipe):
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
        kept = [str(self._reject(order.id, each)) for each in ([path] if path else self._leftovers(order))]
        if not kept:
            return ""
        advice = f"if it is right, save it as {self.folder.video_path(order.id)} and run again"
        return f"Its file is kept as {some(kept, 2)}: {advice}."

    def note_failure(
        self, order: Order, reason: str, *, drop_job: bool = False, kind: FailureKind | None = None
    ) -> None:
        with self.folder.changing(order.id) as record:
            job_id = record.job.id if record.job else None
            failure = Failure(time=now(), reason=self.clean(reason), job_id=job_id, kind=kind)
            record.failures = [*record.failures, failure][-_FAILURES_KEPT:]
            if drop_job:
                record.job = None

    def fail(
        self, order: Order, reason: str, *, drop_job: bool = False, kind: FailureKind | None = None
    ) -> None:
        self.note_failure(order, reason, drop_job=drop_job, kind=kind)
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

    def _reject(self, order_id: str, doubtful: Path) -> Path:
        """An earlier file is never replaced: it may be the better one."""
        sha256 = sha256_on_disk(doubtful)
        for name in _rejected_names(order_id, "" if doubtful.is_dir() else doubtful.suffix):
            kept = self.folder.path / "rejected" / name
            if not kept.exists() or (sha256 and sha256_on_disk(kept) == sha256):
                break
        with staged(kept):
            doubtful.replace(kept)
        return kept

    def _videos_like(self, order: Order) -> list[VideoFile]:
        """Those of the same settings and pose. The old ones count until an --overwrite has made one."""
        kind = (order.recipe.settings, order.recipe.pose)
        videos = [record.video for record in self.folder.known.copy().values() if record.video]
        alike = [each for each in videos if each.recipe and (each.recipe.settings, each.recipe.pose) == kind]
        overwrite = self.plan.overwrite_of(order)
        if overwrite and (new := [each for each in alike if each.overwrite == overwrite]):
            return new
        return alike

    def _finish(self, order: Order, outcome: str, *, made: bool = False) -> None:
        if order.id not in self._finished:
            self._finished.add(order.id)
            self.progress.finished(order.id, outcome, made=made)


def _rejected_names(order_id: str, suffix: str) -> Iterator[str]:
    yield f"{order_id}{suffix or '.1'}"
    for number in count(2):
        yield f"{order_id}.{number}{suffix}"


def _advised_by_hand(record: Record, overwrite_started: str) -> bool:
    """A failure told the user to put a video in place, so a file that has appeared since is the new one."""
    if job := record.job:
        return job.id is None or any(each.job_id == job.id for each in record.failures)
    started = overwrite_started.partition(".")[0]
    return any(each.time >= started for each in record.failures)
