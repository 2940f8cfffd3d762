"""Pictures small enough to embed by the thousand."""

import base64
import io

from PIL import Image

_QUALITIES = (72, 58, 44, 30, 16)


def embedded(image: Image.Image, *, longest_side: int, most_bytes: int) -> str:
    """Base64 WebP. Quality gives way first and then size, so that no footage can swell the page."""
    image = image.convert("RGB")
    while True:
        image.thumbnail((longest_side, longest_side), Image.Resampling.LANCZOS)
        for quality in _QUALITIES:
            buffer = io.BytesIO()
            image.save(buffer, "WEBP", quality=quality)
            if buffer.tell() <= most_bytes:
                return base64.b64encode(buffer.getvalue()).decode()
        longest_side = max(image.size) * 4 // 5


class Album:
    """The page's pictures, each once however often it is shown."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def number(self, picture: str) -> int:
        return self._numbers.setdefault(picture, len(self._numbers))

    def pictures(self) -> list[str]:
        return list(self._numbers)
