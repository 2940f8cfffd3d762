"""What the notes on a batch job hold. `batch_jobs` says where they lie, and when each is written."""

import os
import socket
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from stevo_plugin.criteria.criterion import Question
from stevo_plugin.digests import json_sha256
from stevo_plugin.judges.interface import Image, Judge, Request, Sampling, Video
from stevo_plugin.liveness import own_start_time, process_lives
from stevo_plugin.video.info import VideoInfo
from stevo_plugin.voting.deliberation import Ballot

FailureKind = Literal["again", "unusable", "final", "fatal", "doubted"]

_SILENT_SECONDS = 900


@dataclass(frozen=True)
class RequestFailure:
    """Why a request of a job gave no good vote."""

    kind: FailureKind
    """`again` and `unusable` are asked again, `final` is its item's error, and `fatal` stops the run.
    A `doubted` vote is stored."""
    reason: str


@dataclass(frozen=True)
class Asking:
    """How a job asks."""

    stage: Literal["trial", "retrial", "proved"]
    """A retrial follows a job that failed."""
    schema: bool
    """Whether all its requests have one. Replies under a schema prove nothing about free text."""
    omitted: list[str]
    """The optional fields that its requests leave out."""

    @property
    def is_trial(self) -> bool:
        return self.stage != "proved"


@dataclass(frozen=True)
class Lesson:
    """What a job that has ended says about the service."""

    outcome: Literal["proved", "failed", "expired", "fruitless"]
    avoid: list[str] | None = None
    """The optional fields to leave out from now on, in hope of usable replies. None changes nothing."""


@dataclass
class Sender:
    """The process that sends a job, and how far it has come."""

    host: str
    pid: int
    started: float
    seen: float
    reserved: float = 0.0
    """The dollars that a budget sets aside for the job."""
    files: list[str] = field(default_factory=list)
    input: str | None = None
    omitted: list[str] = field(default_factory=list)
    """The keys that were claimed and then left out."""
    left: bool = False
    uncreated: bool = False
    """It left knowing that the service has no such job."""
    fault: str = ""
    """The service's answer when it did not accept the job."""

    @classmethod
    def here(cls, now: float, reserved: float) -> "Sender":
        return cls(socket.gethostname(), os.getpid(), own_start_time(), now, reserved)

    def is_gone(self, now: float) -> bool:
        """A wrong yes costs some uploads and no vote, since the job's `decision` lets only one go on."""
        if self.left or now - self.seen > _SILENT_SECONDS:
            return True
        if self.host != socket.gethostname():
            return False
        return not process_lives(self.pid, started=self.started)


def ballots_note(ballots: Iterable[Ballot], runs: Mapping[str, str]) -> dict[str, Any]:
    texts: dict[str, list[Any]] = {}
    stems: dict[str, dict[str, Any]] = {}
    for ballot in ballots:
        request, media = ballot.request, ballot.request.media
        text = [request.prompt, ballot.question.schema["properties"]]
        digest = json_sha256(text)
        texts[digest] = text
        stems[ballot.stem] = {
            "purpose": ballot.purpose,
            "text": digest,
            "media": media.sha256,
            "video": asdict(media.info) if isinstance(media, Video) else None,
            "schema": bool(request.schema),
            "as_reference": request.as_reference,
        }
        if isinstance(media, Video) and media.sampling:
            stems[ballot.stem]["fps"] = media.sampling.fps
    return {"runs": dict(runs), "stems": stems, "texts": texts}


def ballot_in(note: Mapping[str, Any], key: str, judge: Judge) -> Ballot:
    stem, _, index = key.rpartition("-")
    asked = note["stems"][stem]
    prompt, properties = note["texts"][asked["text"]]
    *evidence, (name, answer) = properties.items()
    as_reference = asked.get("as_reference", False)
    question = Question(
        name=name, rubric="", evidence=dict(evidence), answer=answer, as_reference=as_reference
    )
    media: Video | Image = Image(path=Path(), sha256=asked["media"])
    if asked["video"]:
        sampling = Sampling(fps=asked["fps"]) if "fps" in asked else None
        media = Video(path=Path(), sha256=asked["media"], info=VideoInfo(**asked["video"]), sampling=sampling)
    schema = question.schema if asked.get("schema", True) else {}
    request = Request(
        question=name, prompt=prompt, schema=schema, media=replace(media, as_reference=as_reference)
    )
    return Ballot(judge, question, request, asked["purpose"], stem, int(index))
