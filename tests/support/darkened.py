"""A small video in which the lights go out."""

import av
import numpy as np

from tests.support.samples import noise


def write_darkened(path, seconds, *spans, fps=8):
    """The lights are out in each span of seconds."""
    picture = noise(path.stem, (16, 12)).repeat(8, axis=0).repeat(8, axis=1)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=fps, options={"preset": "ultrafast", "threads": "1"})
        stream.height, stream.width, _ = picture.shape
        for index in range(seconds * fps):
            is_dark = any(start <= index / fps < end for start, end in spans)
            pixels = np.zeros_like(picture) if is_dark else picture
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
