"""What the generator stores about each video, so that a later run knows what was paid for."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    SerializerFunctionWrapHandler,
    ValidationError,
    model_serializer,
    model_validator,
)

from stevo_plugin.benchmark.manifest import read_manifest_lines
from stevo_plugin.digests import json_sha256
from stevo_plugin.records import DamagedRecord, read_record
from stevo_plugin.redaction import redact_settings
from stevo_plugin.storage import write_json

_VERSION = 1
_ONLY_IF_SET = {"own_keys_sha256", "pixel_range", "reused_from"}
_PLAIN_NAMES = {"frame_sha256": "initial frame", "own_keys_sha256": "the task's own keys"}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Stored(BaseModel):
    schema_version: int = _VERSION

    @classmethod
    def read(cls, path: Path) -> Self | None:
        fix = "Restore it, or delete it: a job that only it knew is then bought again."
        stored = read_record(path, _VERSION, fix=fix)
        try:
            return None if stored is None else cls.model_validate(stored)
        except ValidationError as error:
            raise DamagedRecord(f"{path} is damaged. {fix}") from error

    def write(self, path: Path) -> None:
        write_json(path, self.model_dump(), durable=True)


class Recipe(BaseModel):
    """All that decides what a video shows."""

    settings: Annotated[dict[str, Any], AfterValidator(redact_settings)]
    """Redacted when read, too: a stored recipe may hold a key that was not known for one."""
    seed: int | None
    prompt: str
    added_words: str
    pose: str | None
    frame_sha256: str | None
    own_keys_sha256: str | None = None
    """Of the task's own keys. None for a model that is not given them, and where they were not recorded."""

    @property
    def full_prompt(self) -> str:
        return f"{self.prompt} {self.added_words}".strip()

    @property
    def digest(self) -> str:
        return json_sha256(self.model_dump(exclude={"own_keys_sha256"}))

    def differences(self, other: Self) -> list[str]:
        changed = _differing_keys(self.settings, other.settings)
        changed |= _differing_keys(self.model_dump(), other.model_dump())
        if None in (self.own_keys_sha256, other.own_keys_sha256):
            changed.discard("own_keys_sha256")
        return [_PLAIN_NAMES.get(name, name) for name in sorted(changed - {"settings"})]


def _differing_keys(one: Mapping[str, Any], other: Mapping[str, Any]) -> set[str]:
    return {key for key in {*one, *other} if one.get(key) != other.get(key)}


PixelRange = Literal["certain", "assumed_0_to_1", "minus_1_to_1", "assumed_minus_1_to_1"]


class VideoFile(BaseModel):
    sha256: str
    frames: int
    seconds: float
    width: int
    height: int
    recipe: Recipe | None
    """None for a video that was found in the folder."""
    overwrite: str = ""
    """The start of the --overwrite that made it."""
    job_id: str | None = None
    vouched: bool = True
    """False until the process that wrote it has ended well."""
    benchmark_prompt: bool | None = None
    """Whether the model was given the benchmark's own prompt, where that is known."""
    pixel_range: PixelRange | None = None
    """How a function's pixels were read. An assumed range was not shown by this video's own values."""
    reused_from: str | None = None
    """The folder, made without seeds, from which it was copied."""


class HostedJob(BaseModel):
    recipe: Recipe
    sent: str
    id: str | None = None
    """None from just before the request until its reply: the service may or may not have the job."""


FailureKind = Literal["polls_refused", "seed_ignored"]


class Failure(BaseModel):
    time: str
    reason: str
    job_id: str | None = None
    kind: FailureKind | None = None
    """For a failure that later runs act on."""

    @model_validator(mode="before")
    @classmethod
    def _add_kind(cls, stored: Any) -> Any:
        """Records that were written before failures had kinds hold only a fixed sentence."""
        if not isinstance(stored, dict) or "kind" in stored:
            return stored
        refused = str(stored.get("reason")).startswith("The service does not let this key poll a job")
        return {**stored, "kind": "polls_refused" if refused else None}

    @model_serializer(mode="wrap")
    def _without_empty_kind(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if key != "kind" or value}


class Record(Stored):
    id: str
    video: VideoFile | None = None
    job: HostedJob | None = None
    failures: list[Failure] = []


class OverwriteRecord(Stored):
    """The latest --overwrite. It is unfinished while one of its ids has no video that it made."""

    started: str
    ids: list[str]
    batch: str = ""
    """Shared by the folders of one command, which has a folder for each model and seed."""


def manifest_line(record: Record) -> Mapping[str, object]:
    line: dict[str, object] = {"id": record.id, "file": None}
    if video := record.video:
        line |= {"file": f"{record.id}.mp4", "adopted": video.recipe is None}
        line |= video.model_dump(exclude={"recipe", "overwrite", "vouched"})
        line |= video.recipe.model_dump() if video.recipe else {}
        line = {key: value for key, value in line.items() if value is not None or key not in _ONLY_IF_SET}
    return line | record.model_dump(include={"failures"})


def records_in_manifest(folder: Path) -> dict[str, Record]:
    """By id. A line that cannot be read is left out, and its video is then adopted like any other."""
    records = {}
    for key, line in read_manifest_lines(folder).items():
        with suppress(ValueError, LookupError, TypeError):
            video = {**line, "recipe": None if line["adopted"] else line} if line["file"] else None
            records[key] = Record.model_validate({**line, "video": video})
    return records
