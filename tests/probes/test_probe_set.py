import json

import numpy as np
import pytest

from stevo_plugin.benchmark.submission import load_submission
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.probes.clips import Clip
from stevo_plugin.probes.faults import FAULTS
from stevo_plugin.probes.probe_set import write_probe_set
from stevo_plugin.video.frames import frames_at


@pytest.fixture(scope="module")
def clip(tmp_path_factory, write_clip):
    path = write_clip(tmp_path_factory.mktemp("clips") / "bar.mp4")
    path.with_suffix(".trigger.txt").write_text("A hand turns a knob; the bar starts to grow.")
    return Clip(path, 0)


@pytest.fixture(scope="module")
def probe_set(tmp_path_factory, clip):
    return write_probe_set(tmp_path_factory.mktemp("sets"), sources=[clip], full=True)


def test_a_set_is_an_ordinary_submission_that_asks_for_each_probes_hiding(probe_set):
    cases = load_submission(probe_set.outputs, load_tasks(probe_set.tasks), camera="off").cases
    assert {case.id: case.hiding for case in cases} == {probe.id: probe.hiding for probe in probe_set.probes}
    assert not any("bar" in case.requested_occlusion for case in cases)
    assert len(cases) == 7 * 3


def test_nothing_that_a_judge_is_given_tells_the_fault(probe_set):
    told = {
        (probe.hiding, task.file.read_text().replace(probe.id, ""), task.frame.read_bytes())
        for tasks in [load_tasks(probe_set.tasks)]
        for probe in probe_set.probes
        for task in [tasks[probe.id]]
    }
    assert len(told) == 3
    names = " ".join(str(path.relative_to(probe_set.folder)) for path in probe_set.folder.rglob("*"))
    assert not [fault for fault in FAULTS if fault in names]


def test_the_answers_lie_apart_from_tasks_and_outputs(probe_set):
    stored = json.loads((probe_set.folder / "answers.json").read_text())
    assert stored["schema_version"] == 1
    assert [each["answers"] for each in stored["probes"]] == [probe.answers for probe in probe_set.probes]
    assert [path.name for path in probe_set.outputs.glob("*.json")] == ["probes.json"]


def test_the_videos_show_what_their_answers_say(probe_set):
    """The bar's length is the state."""
    for probe in (probe for probe in probe_set.probes if probe.fault != "never_hidden"):
        times = [1.0, sum(probe.hidden) / 2, 3.0]
        pictures = frames_at(probe_set.video(probe), times, longest_side=96)
        before, during, after = ((np.asarray(each)[32].min(axis=1) > 235).sum() for _, each in pictures)
        assert (after - before > 30) == probe.answers["state_evol"], probe
        assert during < 3, probe


def test_a_second_call_renders_only_what_is_lost_and_to_the_same_bytes(probe_set, clip):
    lost, kept = map(probe_set.video, probe_set.probes[:2])
    content, written = lost.read_bytes(), kept.stat().st_mtime_ns
    lost.unlink()
    assert write_probe_set(probe_set.folder.parent, sources=[clip], full=True) == probe_set
    assert (lost.read_bytes(), kept.stat().st_mtime_ns) == (content, written)


def test_the_default_set_is_part_of_the_full_one(probe_set, clip, tmp_path):
    smaller = write_probe_set(tmp_path, sources=[clip])
    assert [probe.fault for probe in smaller.probes].count("faithful") == 3
    assert len(smaller.probes) == 3 + 6
    for probe in smaller.probes:
        assert smaller.video(probe).read_bytes() == probe_set.video(probe).read_bytes()
