"""Whether a model's floats run from 0 to 1 or from -1 to 1. A pale video alone does not tell."""

import warnings
from collections.abc import Sequence

from stevo_plugin.errors import VideoError
from stevo_plugin.rewards.rollouts import ReadVideo
from stevo_plugin.rewards.task import Brief
from stevo_plugin.video.float_range import Range, range_by_first_frame
from stevo_plugin.video.in_memory import MemoryFrames

_STRAY = 0.02
"""How far below 0 resampling or rounding takes floats that run from 0 to 1."""
_ASSUMED = (
    "The rollouts' floats are read as 0 to 1, but nothing shows that they are not a pale scene from -1 to 1, "
    "which would be judged too dark. To be sure, give bytes."
)


class RangeAssumed(UserWarning):
    """Floats were read as 0 to 1 with nothing to prove it."""


class ModelRange:
    """What one video shows holds for the others, in that call and the later ones."""

    def __init__(self) -> None:
        self._known: Range | None = None
        self._has_warned = False

    def applied_to(self, videos: Sequence[ReadVideo], briefs: Sequence[Brief]) -> list[ReadVideo]:
        floats = [
            (video, brief)
            for video, brief in zip(videos, briefs, strict=True)
            if isinstance(video, MemoryFrames) and video.lowest is not None
        ]
        self._known = known = self._shown_by(floats) or self._known
        return [
            self._read(video, brief, known) if isinstance(video, MemoryFrames) else video
            for video, brief in zip(videos, briefs, strict=True)
        ]

    def _shown_by(self, floats: Sequence[tuple[MemoryFrames, Brief]]) -> Range | None:
        if any(video.signed for video, _ in floats):
            return "signed"
        # Once the range is known, one look is enough to notice another model.
        for video, brief in floats[:1] if self._known else floats:
            if shown := range_by_first_frame(video, brief.initial_frame):
                return shown
        if self._known is None and any(_was_clamped(video) for video, _ in floats):
            return "unsigned"
        return None

    def _read(self, video: MemoryFrames, brief: Brief, known: Range | None) -> ReadVideo:
        if video.lowest is None or video.signed or known == "unsigned" or _was_clamped(video):
            return video
        if known == "signed":
            # The video that showed this may have been one that diverged.
            is_unsigned = range_by_first_frame(video, brief.initial_frame) == "unsigned"
            return video if is_unsigned else video.as_signed()
        if video.lowest < -_STRAY:
            return VideoError(
                f"Its floats go down to {video.lowest:.2f}, so they may run from -1 to 1, or stray past 0 to "
                "1. Give bytes, or floats that are clamped to 0 to 1."
            )
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(_ASSUMED, RangeAssumed, stacklevel=1)
        return video


def _was_clamped(video: MemoryFrames) -> bool:
    return video.lowest == 0
