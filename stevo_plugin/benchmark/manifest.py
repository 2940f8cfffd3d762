"""The generator's record in an outputs folder: JSON Lines, a header and then one line a video.

It is not a `.json` file because the folder must hold exactly one of those, the map.
"""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from stevo_plugin.errors import SetupError
from stevo_plugin.storage import json_bytes, write_bytes

MANIFEST_NAME = "stevo_manifest.jsonl"
_VERSION = 1


def read_manifest_header(outputs_folder: Path) -> dict[str, Any] | None:
    """The model, its settings and the camera mode. None for a folder that another generator filled."""
    path = outputs_folder / MANIFEST_NAME
    fix = "Restore it, or delete it and give the camera mode with --stevo-camera=on or off."
    try:
        with path.open("rb") as file:
            header = json.loads(file.readline())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, RecursionError) as error:
        raise SetupError(f"Cannot read {path} ({error}). {fix}") from error
    version = header.get("schema_version") if isinstance(header, dict) else None
    if isinstance(version, int) and version > _VERSION:
        raise SetupError(f"{path} has format version {version}, newer than {_VERSION}. Upgrade pytest-stevo.")
    if version != _VERSION or not isinstance(header.get("camera"), bool):
        raise SetupError(f"{path} is not a manifest that the generator wrote. {fix}")
    return dict(header)


def manifest_camera_mode(outputs_folder: Path) -> bool | None:
    """Whether a camera model made these videos. None without a manifest."""
    header = read_manifest_header(outputs_folder)
    return None if header is None else bool(header["camera"])


def write_manifest(
    outputs_folder: Path, header: Mapping[str, object], videos: Iterable[Mapping[str, object]]
) -> None:
    lines = [{"schema_version": _VERSION, **header}, *videos]
    write_bytes(outputs_folder / MANIFEST_NAME, b"".join(json_bytes(line, indent=None) for line in lines))
