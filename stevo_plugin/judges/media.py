"""Media files on their way to a judge."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from stevo_plugin.errors import StevoError
from stevo_plugin.judges.interface import Image, JudgeError


@dataclass(frozen=True)
class MediaFile:
    path: Path
    mime_type: str
    size: int

    @classmethod
    def of(cls, path: Path, mime_type: str) -> "MediaFile":
        return cls(path, mime_type, path.stat().st_size)

    def read(self, offset: int, count: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(offset)
            data = file.read(count)
        if len(data) != min(count, self.size - offset):
            raise JudgeError("The file changed while it was being sent. Run again when it is finished.")
        return data


@contextmanager
def unreadable() -> Iterator[None]:
    """A file that cannot be read or converted is that item's error."""
    try:
        yield
    except OSError as error:
        reason = error.strerror or type(error).__name__
        raise JudgeError(f"The media could not be read or converted for the judge: {reason}.") from None
    except StevoError as error:
        raise JudgeError(f"The media could not be prepared for the judge: {error}") from None


def image_as_jpeg(image: Image, longest_side: int) -> bytes:
    import PIL.Image
    import PIL.ImageOps

    from stevo_plugin.video.frames import jpeg_bytes

    with unreadable(), PIL.Image.open(image.path) as opened:
        picture = PIL.ImageOps.exif_transpose(opened).convert("RGB")
    picture.thumbnail((longest_side, longest_side))
    return jpeg_bytes(picture)
