"""Every form in which a model or a trainer hands over a video."""

import io
from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from stevo_plugin.errors import VideoError
from stevo_plugin.video.in_memory import read_returned_video

VIDEO = np.random.default_rng(0).integers(0, 256, (6, 16, 24, 3), dtype=np.uint8)
FRAMES_FIRST, CHANNELS_FIRST = VIDEO.transpose(0, 3, 1, 2).copy(), VIDEO.transpose(3, 0, 1, 2).copy()
SOUND = np.zeros((1, 2, 800))


class Tensor:
    """As a torch tensor of bfloat16 on a GPU, which NumPy can read only after both are changed."""

    def __init__(self, values, obstacles=frozenset({"gpu", "bfloat16"})):
        self._values, self._obstacles, self.shape = values, obstacles, values.shape

    def numpy(self):
        assert self._obstacles <= (set() if self.is_floating_point() else {"bfloat16"})
        return self._values

    def detach(self):
        return self

    def cpu(self):
        return Tensor(self._values, self._obstacles - {"gpu"})

    def float(self):
        return Tensor(self._values, self._obstacles - {"bfloat16"})

    def is_floating_point(self):
        return self._values.dtype.kind == "f"


def images():
    return [Image.fromarray(frame) for frame in VIDEO]


def in_one_buffer():
    frame = np.empty_like(VIDEO[0])
    for each in VIDEO:
        frame[:] = each
        yield frame


FORMS = {
    "images": images,
    "a tuple of images": lambda: tuple(images()),
    "floats": lambda: VIDEO / 255,
    "signed floats": lambda: Tensor(CHANNELS_FIRST / 127.5 - 1),
    "half floats": lambda: (VIDEO / 255).astype(np.float16),
    "wide integers": lambda: VIDEO.astype(np.int64),
    "a list of arrays": lambda: list(VIDEO),
    "a list of tensors": lambda: [Tensor(frame / 255) for frame in FRAMES_FIRST],
    "a generator": in_one_buffer,
    "a tensor of bytes": lambda: Tensor(FRAMES_FIRST),
    "a batch of one": lambda: Tensor(CHANNELS_FIRST[np.newaxis] / 255),
    "a list of one": lambda: [VIDEO],
    "alpha": lambda: np.concatenate([VIDEO, VIDEO[..., :1]], axis=3),
    "frames": lambda: SimpleNamespace(frames=[images()]),
    "videos": lambda: SimpleNamespace(videos=Tensor(CHANNELS_FIRST[np.newaxis] / 255)),
    "a dict with a count of frames": lambda: {"frames": 6, "video": VIDEO},
    "a dict with empty frames": lambda: {"frames": [], "samples": CHANNELS_FIRST[np.newaxis]},
    "return_dict=False": lambda: ([images()],),
    "with sound": lambda: (VIDEO[np.newaxis] / 255, SOUND),
    "with its rate": lambda: (images(), 16),
    "a named tuple": lambda: namedtuple("Output", "audio video")(SOUND, VIDEO),
    "a list of one output": lambda: [SimpleNamespace(images=[VIDEO])],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_bytes(form):
    frames = read_returned_video(FORMS[form]())
    assert (len(frames), frames.size) == (6, (24, 16))
    assert all(frame.dtype == np.uint8 and frame.flags.c_contiguous for frame in frames)
    np.testing.assert_array_equal(list(frames), VIDEO)


def test_a_file_is_found_in_its_wrapper(tmp_path):
    path = tmp_path / "a.mp4"
    path.write_bytes(b"video")
    for returned in (str(path), [path], (str(path), 42), {"video": str(path), "subtitles": None}):
        assert read_returned_video(returned) == path
    assert read_returned_video(io.BytesIO(b"video")) == b"video"


@pytest.mark.parametrize(("value", "shown"), [(1.1, 255), (-0.1, 0), (0.5, 128), (-1.2, 0)])
def test_grey_frames_are_taken_and_a_slight_overshoot_is_clipped(value, shown):
    np.testing.assert_array_equal(
        read_returned_video(np.full((4, 16, 24), value))[0], np.full((16, 24, 3), shown)
    )


def test_a_pale_video_leaves_its_range_to_the_model():
    pale = VIDEO // 2 + 128
    frames = read_returned_video(pale / 127.5 - 1)
    assert frames.lowest is not None
    assert not frames.signed
    np.testing.assert_array_equal(list(frames.as_signed()), pale)
    np.testing.assert_array_equal(list(read_returned_video(pale).as_signed()), pale)


@pytest.mark.parametrize(
    ("returned", "cause"),
    [
        (None, "returned None"),
        ({"latents": VIDEO, "seed": 1}, "a dict with latents, seed"),
        (SimpleNamespace(clip=VIDEO), "a SimpleNamespace with clip"),
        ([], "no frames"),
        (VIDEO[0], "one picture"),
        (VIDEO[:1], "one frame"),
        (np.stack([VIDEO] * 2), "a batch of 2 videos"),
        (SimpleNamespace(frames=[images(), images()]), "a batch of 2 videos"),
        ([VIDEO[0], VIDEO[0, :8]], "differ in shape"),
        ([VIDEO[0], VIDEO[0] / 255], "others are bytes"),
        (np.zeros((16, 5, 8, 8)), "shape (16, 5, 8, 8)"),
        (np.where(VIDEO > 200, np.nan, 0.5), "NaN"),
        (VIDEO * 1.0, "run from 0 to 255"),
        (VIDEO / 40 - 3, "run from -3"),
        (["a.png", "b.png"], "not pixels"),
        ("absent.mp4", "not a file"),
        (".", "the folder"),
        ("https://example.invalid/a.mp4", "an address"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_video_is_named(returned, cause):
    with pytest.raises(VideoError) as raised:
        read_returned_video(returned)
    assert cause in str(raised.value)
