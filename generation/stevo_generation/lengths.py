"""A video can be valid and still end before the reveal. This tells which seem to."""

from collections.abc import Sequence
from statistics import median_high

from generation.stevo_generation.folder import cut_short
from generation.stevo_generation.models import ApiModel, Model
from generation.stevo_generation.orders import Order
from generation.stevo_generation.plan import Plan
from generation.stevo_generation.records import Video

# Models round a length to what they can make, so only a large difference is worth a word.
_FAR_SHORTER = 0.5


def shortfall(video: Video, order: Order, model: Model) -> str | None:
    """How the video falls far short of the length that was ordered, if one was."""
    frames = order.pose.frames if order.pose else model.frames if isinstance(model, ApiModel) else None
    if frames:
        return f"{video.frames} of {frames} frames" if video.frames <= frames * _FAR_SHORTER else None
    if isinstance(model, ApiModel) and video.seconds <= model.seconds * _FAR_SHORTER:
        return f"{video.seconds:g} of {model.seconds} s"
    return None


def short_videos(plan: Plan) -> list[str]:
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


def why_cut_short(video: Video, order: Order, alike: Sequence[Video]) -> str | None:
    """For a video whose process did not end well. `alike` has the same settings and pose, and includes it."""
    if vouched := [each.frames for each in alike if each.vouched]:
        return cut_short(video.frames, min(vouched)) if video.frames < min(vouched) else None
    # A model may not make as many frames as a pose has, and a second video of this length shows that.
    alone = sum(each.frames == video.frames for each in alike) == 1
    if order.pose and alone and video.frames < order.pose.frames:
        return f"It seems cut short: {video.frames} frames, where its pose has {order.pose.frames}."
    return None
