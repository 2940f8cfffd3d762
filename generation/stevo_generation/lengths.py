"""Tells which videos are far shorter than was ordered, or seem cut short."""

from collections.abc import Sequence
from statistics import median_high

from generation.stevo_generation.folder import cut_short
from generation.stevo_generation.models import ApiModel, FunctionModel, Model
from generation.stevo_generation.orders import Order
from generation.stevo_generation.plan import GenerationPlan
from generation.stevo_generation.records import VideoFile

# Models round a length to what they can make, so only a large difference is worth a word.
_FAR_SHORTER = 0.5


def frames_ordered(order: Order, model: Model) -> int | None:
    if order.pose:
        return order.pose.frames
    return model.num_frames if isinstance(model, ApiModel | FunctionModel) else None


def shortfall(video: VideoFile, order: Order, model: Model) -> str | None:
    """How the video falls far short of the length that was ordered, or of any video's."""
    if video.frames == 1:
        return "one picture, which is judged as a frozen video"
    if order.pose is None and order.task.hidden_for and video.seconds <= order.task.hidden_for:
        return f"{video.seconds:g} s, for a hiding of {order.task.hidden_for:g} s"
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
    # A timed twin is measured against those of its own length.
    asked = {order.id: order.task.hidden_for for order in plan.orders}
    frames: dict[float | None, list[int]] = {}
    for task_id, each in videos.items():
        frames.setdefault(asked.get(task_id), []).append(each.frames)
    usual_frames = {seconds: median_high(counts) for seconds, counts in frames.items()}
    found = []
    for order in plan.orders:
        if (video := videos.get(order.id)) is None:
            continue
        usual = usual_frames[order.task.hidden_for]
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
