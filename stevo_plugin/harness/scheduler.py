"""An xdist scheduler that assigns whole scenes, all at once, so that each worker can look far ahead."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xdist.workermanage import WorkerController


class SceneScheduling:
    """Once every worker has collected, each is sent its share and told to shut down after it.

    The shares need not take equally long: calls are granted across workers, in the items' order. What a dead
    worker leaves goes to the one that replaces it.

    A worker's judging waits on the network, and one event loop keeps hundreds of calls in flight. So more
    workers than cores would add nothing but their start-up, of which the judge's SDK is most, and they get no
    share.
    """

    def __init__(
        self,
        workers: int,
        begin: Callable[[], tuple[Mapping[str, str], int]],
        announce: Callable[["WorkerController", list[str], int], None],
    ) -> None:
        """`begin` is called once, and gives each item's scene and the most workers that may share them.

        `announce` tells a worker its share, and how many have one.
        """
        self._workers, self._begin, self._announce = workers, begin, announce
        self._collections: dict[WorkerController, Sequence[str]] = {}
        self._pending: dict[WorkerController, dict[int, str]] = {}
        self._assigned: set[WorkerController] = set()
        self._scenes: Mapping[str, str] | None = None
        self._unassigned: list[str] = []
        self._most = workers

    @property
    def nodes(self) -> list["WorkerController"]:
        return list(self._pending)

    @property
    def collection_is_completed(self) -> bool:
        return self._scenes is not None or len(self._collections) >= self._workers

    @property
    def has_pending(self) -> bool:
        return bool(self._unassigned) or any(self._pending.values())

    @property
    def tests_finished(self) -> bool:
        return self._scenes is not None and not self.has_pending

    def add_node(self, node: "WorkerController") -> None:
        self._pending[node] = {}

    def add_node_collection(
        self,
        node: "WorkerController",
        collection: Sequence[str],
        group_names: Sequence[str | None] | None = None,
    ) -> None:
        self._collections[node] = collection

    def mark_test_complete(self, node: "WorkerController", item_index: int, duration: float = 0) -> None:
        del self._pending[node][item_index]

    def mark_test_pending(self, item: str) -> None:
        self._unassigned.append(item)

    def remove_pending_tests_from_node(self, node: "WorkerController", indices: Sequence[int]) -> None:
        self._unassigned += [self._pending[node].pop(index) for index in indices]

    def remove_node(self, node: "WorkerController") -> str | None:
        self._collections.pop(node, None)
        left = list(self._pending.pop(node).values())
        self._unassigned += left[1:]
        return next(iter(left), None)

    def schedule(self) -> None:
        if self._scenes is None:
            self._scenes, self._most = self._begin()
            self._unassigned = list(self._scenes)
        idle = [node for node in self._collections if node not in self._assigned]
        if not idle:
            return
        shares = split_by_scene(self._unassigned, self._scenes, min(len(idle), self._most))
        sharing = sum(1 for share in shares if share)
        shares += [[] for _ in idle[len(shares) :]]
        for node, share in zip(idle, shares, strict=True):
            index_of = {nodeid: index for index, nodeid in enumerate(self._collections[node])}
            self._pending[node] = {index_of[nodeid]: nodeid for nodeid in share}
            self._assigned.add(node)
            self._announce(node, share, sharing)
            try:
                node.send_runtest_some(list(self._pending[node]))
            except OSError:  # it has just died, and xdist is about to say so
                continue
            node.shutdown()
        self._unassigned = []


def split_by_scene(items: Sequence[str], scene_of: Mapping[str, str], workers: int) -> list[list[str]]:
    """Give each scene to the worker with the fewest items. Within a share the items keep their order."""
    scenes = Counter(scene_of[item] for item in items)
    loads, worker_of = [0] * workers, {}
    for scene, size in scenes.items():
        worker_of[scene] = worker = loads.index(min(loads))
        loads[worker] += size
    return [[item for item in items if worker_of[scene_of[item]] == worker] for worker in range(workers)]
