"""Pictures small enough to embed by the thousand."""

import base64
import hashlib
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


def key_of(picture: str) -> str:
    """The page holds each picture once, under this name, however often it is shown."""
    return hashlib.sha256(picture.encode()).hexdigest()[:12]
