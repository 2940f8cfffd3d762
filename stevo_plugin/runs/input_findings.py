"""What a command noticed about its inputs and stored in the run, because the results alone do not show it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Literal

from stevo_plugin.benchmark.findings import MatchedByName, SubmissionFinding

if TYPE_CHECKING:
    from pydantic import TypeAdapter


@dataclass(frozen=True)
class OnePicture:
    """These tasks' files hold one picture, and are judged as frozen videos."""

    task_ids: tuple[str, ...]
    kind: Literal["one_picture"] = "one_picture"


@dataclass(frozen=True)
class VideosAbsent:
    """These tasks' videos were judged and have since gone. Their verdicts are kept."""

    task_ids: tuple[str, ...]
    kind: Literal["videos_absent"] = "videos_absent"


@dataclass(frozen=True)
class OverwriteResumed:
    name: str
    """Its folder in the store's `overwrites`."""
    started: str
    waiting: int
    items: int
    kind: Literal["overwrite_resumed"] = "overwrite_resumed"


InputFinding = SubmissionFinding | OnePicture | VideosAbsent | OverwriteResumed


_STORED_MATCH_BY_NAME = re.compile(
    r"The folder has no map, so videos were matched to tasks by name: (\d+) found\."
)


def upgrade_notices(stored: Sequence[str]) -> tuple[list[InputFinding], list[str]]:
    """Earlier releases stored sentences. They stay so, but for the one that a gate must not warn of."""
    findings: list[InputFinding] = []
    sentences = []
    for sentence in stored:
        if match := _STORED_MATCH_BY_NAME.fullmatch(sentence):
            findings.append(MatchedByName(int(match[1])))
        else:
            sentences.append(sentence)
    return findings, sentences


def read_input_findings(stored: Sequence[Any]) -> list[InputFinding]:
    return _reader().validate_python(stored) if stored else []


@cache
def _reader() -> "TypeAdapter[list[InputFinding]]":
    from pydantic import Field, TypeAdapter

    return TypeAdapter(list[Annotated[InputFinding, Field(discriminator="kind")]])
