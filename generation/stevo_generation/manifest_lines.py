"""A record as a line of the manifest, and back."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from generation.stevo_generation.records import Record
from stevo_plugin.benchmark.manifest import MANIFEST_NAME


def manifest_line(record: Record, file_name: str) -> Mapping[str, object]:
    line: dict[str, object] = {"id": record.id, "file": None}
    if video := record.video:
        line |= {"file": file_name, "adopted": video.recipe is None}
        line |= video.model_dump(exclude={"recipe", "overwrite", "vouched"})
        line |= video.recipe.model_dump() if video.recipe else {}
    return line | record.model_dump(include={"failures"})


def records_in_manifest(folder: Path) -> dict[str, Record]:
    """By id. A line that cannot be read is left out, and its video is then adopted like any other."""
    try:
        lines = (folder / MANIFEST_NAME).read_bytes().splitlines()[1:]
    except OSError:
        return {}
    records = {}
    for text in lines:
        with suppress(ValueError, LookupError, TypeError):
            line = json.loads(text)
            video = {**line, "recipe": None if line["adopted"] else line} if line["file"] else None
            records[line["id"]] = Record.model_validate({**line, "video": video})
    return records
