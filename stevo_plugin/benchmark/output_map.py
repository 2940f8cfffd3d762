"""Finds and reads the map of an outputs folder: a JSON object from task id to video."""

import os
import re
import unicodedata
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from stevo_plugin.benchmark.findings import MapFinding, MatchedByName, UnreadableJson, VideosOfNoTask
from stevo_plugin.errors import SetupError
from stevo_plugin.text import some
from stevo_plugin.user_files import entries_of, is_folder, read_json, read_text, repeated_key, tidy
from stevo_plugin.video.info import STILL_IMAGE, is_animation, is_plain_png

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".webm", ".mkv", ".gif", ".avi")
ANIMATION_SUFFIXES = (".webp", ".apng", ".png")

_EXAMPLE = '{"task_id": "video.mp4"}'
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]+)://", re.IGNORECASE)
_MAP_NAME = re.compile(r"output.?map|(?<![a-z])map(?![a-z])", re.IGNORECASE)
_PAIR = re.compile(r"""["']([^"'\n]{1,200})["']\s*:\s*["']([^"\n]{1,4096}?)["']\s*(?=[,}\n]|$)""")


@dataclass(frozen=True)
class Entry:
    """Where a map says that a video is. A URL also has a problem, until it is downloaded."""

    video: Path | None = None
    url: str | None = None
    problem: str | None = None


@dataclass(frozen=True)
class OutputMap:
    name: str
    entries: Mapping[str, Entry]
    findings: tuple[MapFinding, ...]


def read_output_map(folder: Path, ids: Container[str]) -> OutputMap:
    """`ids` are the keys that name a task. They tell the map from any other JSON file."""
    files = [folder / entry.name for entry in entries_of(folder) if not is_folder(entry)]
    documents, unreadable = _read_all([file for file in files if file.suffix.lower() == ".json"])
    file = _choose(documents, ids)
    # A file that cannot be read may be the real map, unless another plainly is and it looks like none.
    for other, error in unreadable.items():
        if file is None or _was_meant_as_map(other, ids) or not _maps_tasks(documents[file], ids):
            raise error
    if file is None:
        return _match_by_name(folder, files, ids, list(documents))
    findings = tuple(UnreadableJson(other.name, file.name) for other in unreadable)
    return OutputMap(file.stem, _without_stills(_entries(file, documents[file])), findings)


def _read_all(files: Sequence[Path]) -> tuple[dict[Path, object], dict[Path, SetupError]]:
    documents, unreadable = {}, {}
    for file in files:
        try:
            documents[file] = read_json(file)
        except SetupError as error:
            unreadable[file] = error
    return documents, unreadable


def _choose(documents: Mapping[Path, object], ids: Container[str]) -> Path | None:
    maps = (
        [file for file, content in documents.items() if _maps_tasks(content, ids)]
        or [file for file in documents if _MAP_NAME.search(file.stem)]
        or [file for file, content in documents.items() if _resembles_map(file, content, ids)]
    )
    if len(maps) > 1:
        raise SetupError(
            f"{maps[0].parent} holds more than one map: {some([file.name for file in maps], 3)}. "
            "Keep exactly one there, and move the others out."
        )
    return maps[0] if maps else None


def _maps_tasks(content: object, ids: Container[str]) -> bool:
    return isinstance(content, dict) and any(
        tidy(key) in ids and _names_video(value) for key, value in content.items()
    )


def _was_meant_as_map(unreadable: Path, ids: Container[str]) -> bool:
    if _MAP_NAME.search(unreadable.stem):
        return True
    try:
        return _maps_tasks(dict(_PAIR.findall(read_text(unreadable))), ids)
    except SetupError:
        return False


def _resembles_map(file: Path, content: object, ids: Container[str]) -> bool:
    """Videos under ids that we do not know, or known ids with files whose names do not say video."""
    if not isinstance(content, dict) or not content:
        return False
    if all(map(_names_video, content.values())):
        return True
    videos = (_entry(file, value).video for key, value in content.items() if tidy(key) in ids)
    return any(video and _exists(video) for video in videos)


def _names_video(value: object) -> bool:
    text = value.strip().lower() if isinstance(value, str) else ""
    return text.endswith(VIDEO_SUFFIXES) or text.startswith(("http://", "https://"))


def _entries(file: Path, content: object) -> dict[str, Entry]:
    if not isinstance(content, dict):
        raise SetupError(f"The map {file} must be a JSON object. Write it as {_EXAMPLE}.")
    if not content:
        raise SetupError(f"The map {file} is empty. Add an entry for each video, as in {_EXAMPLE}.")
    if not any(isinstance(value, str | None) for value in content.values()):
        raise SetupError(f"The map {file} has no path among its values. Write it as {_EXAMPLE}.")
    entries: dict[str, Entry] = {}
    for key, value in content.items():
        # Half a surrogate pair is valid JSON, but can be neither printed nor sent to a worker.
        case_id = tidy(key).encode(errors="backslashreplace").decode()
        if case_id in entries:
            raise repeated_key(file, case_id)
        entries[case_id] = _entry(file, value)
    return entries


def _without_stills(entries: dict[str, Entry]) -> dict[str, Entry]:
    """Pillow saves a frozen animation as a plain PNG, which is also what a first frame or a preview is.

    It is a video where the model's other videos are animated PNGs, or where it shows nothing.
    """
    videos = {key: entry.video for key, entry in entries.items() if entry.video}
    pngs = {key: video for key, video in videos.items() if video.suffix.lower() == ".png"}
    if not pngs or any(map(is_animation, pngs.values())):
        return entries
    from stevo_plugin.video.frames import is_one_colour  # the decoder is slow to import

    stills = {key: png for key, png in pngs.items() if is_plain_png(png) and not is_one_colour(png)}
    return entries | {key: Entry(problem=f"{png}: {STILL_IMAGE}") for key, png in stills.items()}


def _entry(file: Path, value: object) -> Entry:
    fix = f"Put the video's path there, or remove the entry from {file.name}."
    text = value.strip() if isinstance(value, str) else value
    if text is None or text == "":
        return Entry(problem=f"The map's entry is empty, as when a generation failed. {fix}")
    if not isinstance(text, str) or re.search(r"[\x00\ud800-\udc7f\udd00-\udfff]", text):
        return Entry(problem=f"The map's entry is not a path. {fix}")
    scheme = _SCHEME.match(text)
    if scheme is None:
        try:
            return Entry(video=_locate(file.parent, text))
        except UnicodeEncodeError:
            return Entry(problem="The path has letters that this locale cannot name. Set PYTHONUTF8=1.")
    if scheme[1].lower() not in ("http", "https"):
        return Entry(problem=f"The map's entry is a {scheme[0]} address, which cannot be downloaded. {fix}")
    return Entry(
        url=text,
        problem="The map's entry is a URL. To download it, add --stevo-download-urls "
        "(for eval.eval_cli, --download_urls).",
    )


def _locate(folder: Path, text: str) -> Path:
    """The path as written where that exists, otherwise as another operating system would have meant it."""
    portable = text.replace("\\", "/")
    if portable.startswith("~/"):
        portable = str(Path.home()) + portable[1:]
    spellings = (
        text,
        portable,
        unicodedata.normalize("NFC", portable),
        unicodedata.normalize("NFD", portable),
    )
    for spelling in spellings:
        if _exists(folder / spelling):
            return folder / spelling
    return folder / portable


def _exists(path: Path) -> bool:
    return os.access(path, os.F_OK)  # Path.exists raises on an overlong name or a closed folder


def _match_by_name(
    folder: Path, files: Sequence[Path], ids: Container[str], others: Sequence[Path]
) -> OutputMap:
    videos = _videos_by_stem(files, ids)
    entries = {key: _only_one(found) for key, found in videos.items() if key in ids}
    if not entries:
        raise _no_videos(folder, ids, others)
    findings: list[MapFinding] = [MatchedByName(len(entries))]
    if strays := tuple(file.name for key, found in videos.items() if key not in ids for file in found):
        findings.append(VideosOfNoTask(strays))
    return OutputMap(folder.name, entries, tuple(findings))


def _videos_by_stem(files: Sequence[Path], ids: Container[str]) -> dict[str, list[Path]]:
    videos: dict[str, list[Path]] = {}
    for file in files:
        if file.suffix.lower() in VIDEO_SUFFIXES:
            videos.setdefault(tidy(file.stem), []).append(file)
    # A picture named after a task may be its first frame or a preview, so a video file outranks it.
    for suffix in ANIMATION_SUFFIXES:
        pictures = [file for file in files if file.suffix.lower() == suffix and tidy(file.stem) not in videos]
        if suffix == ".apng" or any(is_animation(file) for file in pictures if tidy(file.stem) in ids):
            videos |= {tidy(file.stem): [file] for file in pictures}
    return videos


def _no_videos(folder: Path, ids: Container[str], json_files: Sequence[Path]) -> SetupError:
    no_map = f"{folder} holds no map"
    if json_files:
        no_map += f" ({some([file.name for file in json_files], 3)}: not from ids to videos)"
    task_folders = [
        entry.name for entry in entries_of(folder) if is_folder(entry) and tidy(entry.name) in ids
    ]
    if task_folders:
        return SetupError(
            f"{no_map}, and a folder for each task ({some(task_folders, 3)}). If they hold frames, join each "
            f"folder's into TASK_ID.mp4. If they hold videos, add output_map.json, as in {_EXAMPLE}."
        )
    return SetupError(
        f"{no_map} and no video named after a task. "
        f"Add output_map.json, as in {_EXAMPLE}, or name each video TASK_ID.mp4."
    )


def _only_one(videos: Sequence[Path]) -> Entry:
    if len(videos) == 1:
        return Entry(video=videos[0])
    names = some([video.name for video in videos], 3)
    return Entry(problem=f"Several videos are named after this task: {names}. Keep one, or add a map.")
