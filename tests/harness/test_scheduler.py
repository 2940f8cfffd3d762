from dataclasses import dataclass, field

from stevo_plugin.harness.scheduler import SceneScheduling, split_by_scene

SCENES = {"a1": "a", "a2": "a", "a3": "a", "b1": "b", "c1": "c", "c2": "c"}


@dataclass(eq=False)
class Node:
    sent: list = field(default_factory=list)
    shut_down: bool = False

    def send_runtest_some(self, indices):
        self.sent += [list(SCENES)[index] for index in indices]

    def shutdown(self):
        self.shut_down = True


def scheduled(workers, most):
    announced, nodes = [], [Node() for _ in range(workers)]
    scheduler = SceneScheduling(workers, lambda: (SCENES, most), lambda _, *share: announced.append(share))
    for node in nodes:
        assert not scheduler.collection_is_completed
        join(scheduler, node)
    scheduler.schedule()
    return scheduler, nodes, announced


def join(scheduler, node):
    scheduler.add_node(node)
    scheduler.add_node_collection(node, list(SCENES))


def test_a_scene_stays_on_one_worker_and_the_shares_are_even():
    assert split_by_scene(list(SCENES), SCENES, 2) == [["a1", "a2", "a3"], ["b1", "c1", "c2"]]


def test_workers_beyond_the_cores_get_nothing_and_all_are_told_to_end():
    scheduler, nodes, announced = scheduled(4, most=2)
    assert [len(node.sent) for node in nodes] == [3, 3, 0, 0]
    assert announced == [(node.sent, 2) for node in nodes]
    assert all(node.shut_down for node in nodes)
    for index in range(6):
        assert not scheduler.tests_finished
        scheduler.mark_test_complete(nodes[index // 3], index)
    assert scheduler.tests_finished


def test_what_a_dead_worker_leaves_goes_to_its_replacement():
    scheduler, nodes, _ = scheduled(2, most=2)
    scheduler.mark_test_complete(nodes[0], 0)
    assert scheduler.remove_node(nodes[0]) == "a2"
    assert scheduler.has_pending
    join(scheduler, replacement := Node())
    scheduler.schedule()
    assert (replacement.sent, len(nodes[1].sent)) == (["a3"], 3)
