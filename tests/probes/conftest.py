import av
import numpy as np
import pytest

from tests.support.samples import noise


@pytest.fixture(scope="session")
def write_clip():
    """Writes a small clip of a white bar that grows between two shares of its length."""

    def write(path, *, seconds=4, growing=(0, 1), size=(96, 64), seed=0):
        path.parent.mkdir(parents=True, exist_ok=True)
        backdrop = (noise(seed, (12, 8)) // 2).repeat(16, axis=0).repeat(16, axis=1)[: size[1], : size[0]]
        with av.open(str(path), "w") as container:
            stream = container.add_stream("libx264", rate=8, options={"preset": "ultrafast", "threads": "1"})
            stream.width, stream.height, stream.pix_fmt = *size, "yuv444p"
            for index in range(seconds * 8):
                picture = backdrop.copy()
                picture[24:40, : round(np.interp(index / 8 / seconds, growing, (4, 90)))] = 255
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
            container.mux(stream.encode())
        return path

    return write
