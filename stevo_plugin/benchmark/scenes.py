"""Scenes: the clusters of tasks that the statistics must not take for independent."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from stevo_plugin import __version__
from stevo_plugin.digests import Records, file_stamp, is_settled, json_sha256, sha256_on_disk

# Far above any picture that a judge takes. A larger file is refused later, and need not be read now.
_LARGEST_FRAME = 2**28


class SceneClues(NamedTuple):
    """What one task says about its scene."""

    by_id: str
    stated: str
    """Its `scene` key, or empty."""
    frame: Path | None
    settled: bool
    """It keeps its scene, whatever it shares with other tasks."""

    @property
    def name(self) -> str:
        return self.stated or self.by_id


def scenes_of(tasks: Mapping[str, SceneClues], records: Records | None = None) -> dict[str, str]:
    """Each task's scene. Tasks that share a scene's name or an initial frame are one, even through others.

    Comparing the frames can take seconds, so `records` keeps the answer until a task or a frame changes.
    """
    if all(clues.settled for clues in tasks.values()):
        return {task_id: clues.name for task_id, clues in tasks.items()}
    stamps = [file_stamp(clues.frame) for clues in tasks.values()]
    if records is None or not all(is_settled(stamp) for stamp in stamps if stamp):
        return _clustered_scenes(tasks)
    written = [[task_id, clues.by_id, clues.stated, clues.settled] for task_id, clues in tasks.items()]
    key = json_sha256([__version__, written, stamps])
    remembered = records.read(key) or {}
    if remembered.keys() == tasks.keys() and all(isinstance(scene, str) for scene in remembered.values()):
        return remembered
    scenes = _clustered_scenes(tasks)
    records.write(key, scenes)
    return scenes


def _clustered_scenes(tasks: Mapping[str, SceneClues]) -> dict[str, str]:
    scenes = {task_id: clues.name for task_id, clues in tasks.items()}
    taken = {clues.name.casefold() for clues in tasks.values()}
    for cluster in _clusters(tasks):
        name = _name_of([tasks[task_id] for task_id in cluster], taken)
        taken.add(name.casefold())
        scenes |= {task_id: name for task_id in cluster if not tasks[task_id].settled}
    return scenes


def _clusters(tasks: Mapping[str, SceneClues]) -> Iterator[list[str]]:
    links = _links(tasks)
    holders = defaultdict(list)
    for task_id, own in links.items():
        for link in own:
            holders[link].append(task_id)
    placed = set()
    for first in sorted(tasks):
        if first in placed or tasks[first].settled:
            continue
        cluster, waiting = set(), [first]
        while waiting:
            task_id = waiting.pop()
            cluster.add(task_id)
            waiting += [other for link in links[task_id] for other in holders.pop(link, [])]
        placed |= cluster
        yield sorted(cluster)


def _links(tasks: Mapping[str, SceneClues]) -> dict[str, list[Hashable]]:
    frames = _frame_digests(tasks)
    # The variants of an id are one scene, unless each of them states its own.
    unstated = {clues.by_id for clues in tasks.values() if not clues.stated}
    links: dict[str, list[Hashable]] = {}
    for task_id, clues in tasks.items():
        links[task_id] = [("name", clues.name.casefold())]
        if clues.by_id in unstated:
            links[task_id].append(("id", clues.by_id))
        if digest := frames.get(task_id):
            links[task_id].append(("frame", digest))
    for pair in _pairs_with_one_picture(tasks, frames):
        for task_id in pair:
            links[task_id].append(("picture", pair))
    return links


def _pairs_with_one_picture(
    tasks: Mapping[str, SceneClues], digests: Mapping[str, str | None]
) -> Iterator[tuple[str, str]]:
    """Tasks whose frames differ only in how they were saved. Two that state their scenes are believed."""
    own = {task_id: clues for task_id, clues in tasks.items() if not clues.settled}
    if all(clues.stated for clues in own.values()) or len({clues.name for clues in own.values()}) == 1:
        return
    from stevo_plugin.benchmark.same_pictures import same_pictures  # Pillow is slow to import

    # Equal files are linked already, so one of them is decoded: a task's that states no scene, if any.
    distinct: dict[Hashable, tuple[Path, str]] = {}
    for task_id, clues in sorted(own.items(), key=lambda item: bool(item[1].stated)):
        if clues.frame and file_stamp(clues.frame):
            distinct.setdefault(digests.get(task_id) or clues.frame, (clues.frame, task_id))
    owners = dict(distinct.values())
    for first, second in same_pictures(owners):
        if not (own[owners[first]].stated and own[owners[second]].stated):
            yield owners[first], owners[second]


def _frame_digests(tasks: Mapping[str, SceneClues]) -> dict[str, str | None]:
    """Only files of one size can be equal, so most are never read."""
    sizes = {task_id: stamp[0] for task_id, clues in tasks.items() if (stamp := file_stamp(clues.frame))}
    counts = Counter(sizes.values())
    wanted = {size for task_id, size in sizes.items() if not tasks[task_id].settled and counts[size] > 1}
    return {
        task_id: sha256_on_disk(tasks[task_id].frame, most_bytes=_LARGEST_FRAME)
        for task_id, size in sizes.items()
        if size and size in wanted
    }


def _name_of(cluster: Sequence[SceneClues], taken: set[str]) -> str:
    """A settled task's name, or a stated one, or the words that all the ids start with, or the first id."""
    if settled := [clues.name for clues in cluster if clues.settled]:
        return min(settled)
    if stated := [clues.stated for clues in cluster if clues.stated]:
        return min(stated)
    names = sorted({clues.by_id for clues in cluster})
    columns = zip(*(name.split("_") for name in names), strict=False)
    shared = "_".join(words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns))
    return shared if shared and shared.casefold() not in taken else names[0]
