"""What the two services that take still images share."""

import base64
import binascii
import hashlib
import io

from PIL import Image

from tests.support.judge_services.calls import Rejected, require, schemas_within


class Frames:
    def __init__(self):
        self.digest = hashlib.sha256()
        self.sizes = []
        self.pictures = []

    def add(self, encoded, mime_type):
        """Checks one image and gives its length in bytes."""
        try:
            data = base64.b64decode(encoded, validate=True)
            with Image.open(io.BytesIO(data)) as image:
                require(Image.MIME[image.format] == mime_type, "The image is not of the stated type.")
                self.sizes.append(image.size)
        except (binascii.Error, OSError):
            raise Rejected("The image could not be read.") from None
        self.digest.update(data)
        self.pictures.append(data)
        return len(data)


def check_strict_schema(schema):
    for each in schemas_within(schema):
        if each.get("type") == "object":
            require(each.get("additionalProperties") is False, "additionalProperties must be false.")
            require(set(each.get("required", ())) == set(each["properties"]), "Every key must be required.")


def retry_header(fault):
    return {} if fault.retry_delay is None else {"Retry-After": fault.retry_delay}
