"""What the generator leaves in an outputs folder for others to read: its manifest, and its claims.

The manifest is JSON Lines, a header and then one line a video. It is not a `.json` file because the folder
must hold exactly one of those, the map. A claim is a file that a generator keeps touching while it works.
"""

import json
import os
import socket
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from stevo_plugin.benchmark.findings import GenerationFinding, GeneratorRunning, VideosUnmade
from stevo_plugin.errors import SetupError
from stevo_plugin.liveness import process_lives
from stevo_plugin.records import read_stored, refuse_newer
from stevo_plugin.redaction import redact, redact_settings
from stevo_plugin.storage import json_bytes, write_bytes
from stevo_plugin.text import one_line
from stevo_plugin.user_files import MAX_TEXT_BYTES

GenerationState = Literal["finished", "running", "failed"]

MANIFEST_NAME = "stevo_manifest.jsonl"
CLAIMS = Path(".generation/claims")
CLAIM_SECONDS = 90.0
_VERSION = 1


class ClaimStatus(NamedTuple):
    path: Path
    ids: list[str]
    lapsed: bool
    """It has not been touched for a while. Its process may only be suspended."""
    dead: bool
    """Its process ran on this machine, and has gone."""

    @property
    def live(self) -> bool:
        return not (self.lapsed or self.dead)


def read_manifest_header(outputs_folder: Path) -> dict[str, Any] | None:
    """The model, its settings and the camera mode. None for a folder that another generator filled."""
    path = outputs_folder / MANIFEST_NAME
    fix = "Restore it, or delete it and give the camera mode with --stevo-camera=on or off."
    try:
        first_line, _, _ = read_stored(path, limit=MAX_TEXT_BYTES).partition(b"\n")
        header = json.loads(first_line)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, RecursionError) as error:
        raise SetupError(f"Cannot read {path} ({error}). {fix}") from error
    refuse_newer(path, header, _VERSION)
    is_ours = isinstance(header, dict) and header.get("schema_version") == _VERSION
    if not is_ours or not isinstance(header.get("camera"), bool):
        raise SetupError(f"{path} is not a manifest that the generator wrote. {fix}")
    return dict(header)


def manifest_camera_mode(outputs_folder: Path) -> bool | None:
    """Whether a camera model made these videos. None without a manifest."""
    header = read_manifest_header(outputs_folder)
    return None if header is None else bool(header["camera"])


def read_manifest_lines(outputs_folder: Path) -> dict[str, dict[str, Any]]:
    """Each video's line, by id. A line that cannot be read is left out."""
    try:
        texts = read_stored(outputs_folder / MANIFEST_NAME, limit=MAX_TEXT_BYTES).splitlines()[1:]
    except OSError:
        return {}
    lines = {}
    for text in texts:
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            line = json.loads(text)
            lines[str(line["id"])] = line
    return lines


def read_generator(folder: Path) -> dict[str, Any] | None:
    """What made the videos, with None for what was not recorded. None for a folder with no manifest."""
    header = read_manifest_header(folder)
    if header is None:
        return None
    if "benchmark_prompts" not in header:
        # Release 0.1 recorded the words that it added, but not where the rest of a prompt came from.
        added = any(line.get("added_words") for line in read_manifest_lines(folder).values())
        header["benchmark_prompts"] = False if added else None

    def typed(key: str, kind: type) -> Any:
        return header[key] if type(header.get(key)) is kind else None

    generator = {
        "model": typed("model", str),
        "settings": typed("settings", dict) or {},
        "checkpoint": typed("checkpoint", str),
        "step": typed("step", int),
        "seed": typed("seed", int),
        "benchmark_prompts": typed("benchmark_prompts", bool),
    }
    return dict(redact_settings(generator))


def generation_state(folder: Path) -> GenerationState | None:
    """How the latest generation into `folder` stands. None for a folder with no manifest.

    "failed" covers every end that left a video unmade: an error, Ctrl-C or a kill. It can turn to "running".
    """
    # A generator claims the folder before it writes and lets go after, so a look on each side cannot miss it.
    before = read_claims(folder, now=time.time())
    header = read_manifest_header(folder)
    if header is None:
        return None
    lines = read_manifest_lines(folder)
    claims = read_claims(folder, now=time.time())
    if any(claim.live for claim in (*before, *claims)):
        return "running"
    made = {key: line["file"] for key, line in lines.items() if line.get("file")}
    # Release 0.1 recorded no state, but gave each failed video a line.
    ended_well = header["state"] == "finished" if "state" in header else 0 < len(made) == len(lines)
    if not ended_well or header.get("not_yet_replaced"):
        return "failed"
    abandoned = any(key not in made for claim in claims for key in claim.ids)
    all_present = all(os.access(folder / str(name), os.F_OK) for name in made.values())
    return "finished" if all_present and not abandoned else "failed"


def generation_finding(folder: Path) -> GenerationFinding | None:
    """Why the folder lacks videos, where the cause lies with its generator and not with its map."""
    state = generation_state(folder)
    if state == "running":
        return GeneratorRunning(str(folder))
    if state != "failed":
        return None
    reasons = {}
    for key, line in read_manifest_lines(folder).items():
        with suppress(LookupError, TypeError):
            if not line["file"]:
                reasons[key] = one_line(redact(str(line["failures"][-1]["reason"])), 300)
    return VideosUnmade(str(folder), tuple(reasons), first_reason=next(iter(reasons.values()), ""))


def read_claims(folder: Path, *, now: float) -> list[ClaimStatus]:
    claims = []
    for path in (folder / CLAIMS).glob("[!.]*.json"):
        with suppress(OSError, ValueError, LookupError, TypeError):
            # Reading first makes NFS refresh the file's time, which it would otherwise take from its cache.
            claim = json.loads(read_stored(path))
            lapsed = now - path.stat().st_mtime >= CLAIM_SECONDS
            dead = claim["machine"] == this_machine() and not process_lives(claim["pid"])
            claims.append(ClaimStatus(path, list(map(str, claim["ids"])), lapsed, dead))
    return claims


def this_machine() -> str:
    """Containers can share a host's name without sharing its process ids."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()} {namespace.readlink() if namespace.exists() else ''}"


def write_manifest(
    outputs_folder: Path, header: Mapping[str, object], videos: Iterable[Mapping[str, object]]
) -> None:
    lines = [{"schema_version": _VERSION, **header}, *videos]
    write_bytes(outputs_folder / MANIFEST_NAME, b"".join(json_bytes(line, indent=None) for line in lines))
