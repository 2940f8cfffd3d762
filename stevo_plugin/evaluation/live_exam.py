"""The two questions of a live check, about a made-up image and clip whose content is known.

The clip shows a random number at its start, its middle and its end, so only a judge that saw all of it can
answer. It is as long and as large as a real video, and its question as long as a real rubric.
"""

import math
import random
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import PIL.Image

from stevo_plugin.criteria.criterion import TEXT, Question
from stevo_plugin.digests import file_sha256
from stevo_plugin.errors import SetupError
from stevo_plugin.judges import Image, Judge, Request, Video
from stevo_plugin.judges.number_cards import grainy_background, with_number
from stevo_plugin.records import read_record
from stevo_plugin.storage import write_json
from stevo_plugin.video.check import check_video
from stevo_plugin.video.info import VideoInfo

USUAL_VIDEO = VideoInfo("mp4", "h264", "yuv420p", 1280, 720, 0, 192, 8.0, 191 / 24, False, 0)
CLIP_PARTS = ("start", "middle", "end")

# No built-in judge is sent more than these.
_LONGEST_SIDE, _MOST_FRAMES = 1536, 600
_SHORTEST_SHOWING = 0.5
_VERSION = 1

IMAGE_QUESTION = Question(name="number", rubric="", evidence={}, answer=TEXT)
_IMAGE_PROMPT = "What number is written in the image?"
# It has each kind of field that the built-in questions have.
CLIP_QUESTION = Question(
    name="moves",
    rubric="",
    evidence={"numbers": TEXT, "background": TEXT | {"enum": ["plain", "patterned"]}},
)
# Small models manage one list, but not a field for each number.
_CLIP_PROMPT = (
    "This sentence is padding, which makes the question as long as a real one. " * 45
    + "\n\nList all three numbers that the video shows, in order."
)


@dataclass(frozen=True)
class Exam:
    id: str
    image: Image
    in_image: str
    clip: Video
    in_clip: list[str]

    @classmethod
    def write(cls, folder: Path, judge: Judge, like: VideoInfo) -> "Exam":
        """A new one, whose clip has the size and length of `like`."""
        like = _within_limits(like)
        in_image, *in_clip = map(str, random.SystemRandom().sample(range(12, 99), 1 + len(CLIP_PARTS)))
        record = {"schema_version": _VERSION, "id": uuid.uuid4().hex, "image": in_image, "clip": in_clip}
        write_json(folder / "numbers.json", record)
        with_number(grainy_background(like.width, like.height), in_image).convert("RGB").save(
            folder / "image.png", compress_level=1
        )
        _write_clip(folder / "clip.mp4", like, times_seen(judge, like), in_clip)
        return cls.read(folder)

    @classmethod
    def read(cls, folder: Path) -> "Exam":
        numbers = read_record(folder / "numbers.json", _VERSION, fix=f"Delete {folder}.")
        if numbers is None:
            raise SetupError(f"The live check in {folder} is incomplete. Delete that folder.")
        image, clip = folder / "image.png", folder / "clip.mp4"
        return cls(
            numbers["id"],
            Image(path=image, sha256=file_sha256(image)),
            numbers["image"],
            Video(path=clip, sha256=file_sha256(clip), info=check_video(clip)),
            numbers["clip"],
        )

    @property
    def image_request(self) -> Request:
        return _request(IMAGE_QUESTION, _IMAGE_PROMPT, self.image)

    @property
    def clip_request(self) -> Request:
        return _request(CLIP_QUESTION, _CLIP_PROMPT, self.clip)


def _request(question: Question, prompt: str, media: Video | Image) -> Request:
    return Request(question=question.name, prompt=prompt, schema=question.schema, media=media)


def times_seen(judge: Judge, like: VideoInfo) -> list[float]:
    """The moments of such a clip at which the judge sees a new frame."""
    like = _within_limits(like)
    times = judge.sample_times(like) or [like.duration * eighth / 8 for eighth in range(8)]
    return times[:: math.ceil(len(times) / like.frames)]  # A rate above the video's own repeats frames.


def _within_limits(like: VideoInfo) -> VideoInfo:
    scale = min(1, _LONGEST_SIDE / max(like.width, like.height))
    # H.264 needs even sides, and a number needs room.
    width, height = (max(64, 2 * round(side * scale / 2)) for side in (like.width, like.height))
    frames = min(like.frames, _MOST_FRAMES)
    return replace(
        like, width=width, height=height, frames=frames, last_time=like.duration * (1 - 1 / frames)
    )


def _showings(like: VideoInfo, times: Sequence[float], numbers: Sequence[str]) -> Mapping[int, str]:
    """The number on each frame that has one. It lasts a whole step, wherever in it the service samples."""
    rate, step = like.frames / like.duration, times[1] - times[0]
    length = max(step, min(_SHORTEST_SHOWING, like.duration / 6))
    middle = times[(len(times) - 1) // 2]
    # A service may leave out a last step that is not whole, so the end begins a step earlier.
    end = max(min(times[-2], like.duration - length), middle + step * 3 / 4)
    spans = ((0, length), (middle, middle + length), (end, like.duration))
    return {
        index: number
        for (start, stop), number in zip(spans, numbers, strict=True)
        for index in range(round(start * rate), round(stop * rate))
    }


def _write_clip(path: Path, like: VideoInfo, times: Sequence[float], numbers: Sequence[str]) -> None:
    background = np.asarray(grainy_background(like.width, like.height))
    shown = _showings(like, times, numbers)
    rate = Fraction(like.frames / like.duration).limit_denominator(1001)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=rate, options={"preset": "ultrafast"})
        stream.width, stream.height, stream.pix_fmt = like.width, like.height, "yuv420p"
        for index in range(like.frames):
            # It moves, so that no frame can be merged with another or found in a cache.
            picture = PIL.Image.fromarray(np.roll(background, 2 * index, axis=1))
            if index in shown:
                picture = with_number(picture.copy(), shown[index])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(picture), format="gray")))
        container.mux(stream.encode())
