"""After any sequence of commands, every reader says what one simple model says.

Each video is coherent or not. A coherent one settles in one vote and another needs three, so a rate over
the first verdicts would be too high. An overwrite changes the judge's mind about every video, so a discarded
vote that still counted would show as a wrong verdict.
"""

import csv
import io
import itertools
import json
import os
import shutil
import tempfile
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from stevo_plugin.api import evaluate
from stevo_plugin.cli.main import main
from stevo_plugin.digests import file_sha256
from stevo_plugin.evaluation.evaluator import Evaluator
from stevo_plugin.web.report.footage import Footage, FootageLibrary
from tests.support.judge_server import Fault
from tests.support.project import project  # noqa: F401
from tests.support.samples import write_outputs, write_task, write_video
from tests.voting.batches.conftest import pauses  # noqa: F401
from tests.web.report.reading import text_of

IDS = ("a", "b", "c", "d")
FLOOR = 0.5
OUTPUTS, RUN = Path("outputs/step1"), Path("runs/model")
STOPS = st.sampled_from([None, "quota", "refused key", "interrupt", "job out"])


@dataclass(frozen=True)
class Expected:
    """The model's figure: the verdicts that stand, and how many more are awaited."""

    passed: int
    judged: int
    awaited: int

    @property
    def rate(self):
        return None if self.awaited or not self.judged else self.passed / self.judged

    @property
    def range(self):
        total = self.judged + self.awaited
        return [self.passed / total, (self.passed + self.awaited) / total] if self.awaited else None


def stevo(*arguments):
    with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()):
        return main([str(each) for each in arguments]), output.getvalue()


def stevo_json(*arguments):
    return json.loads(stevo(*arguments, "--format=json")[1])


class Readers(RuleBasedStateMachine):
    def __init__(self, project):  # noqa: F811
        super().__init__()
        self.project, self.server = project, project.server
        self.home, self.folder = Path.cwd(), Path(tempfile.mkdtemp(dir="."))
        os.chdir(self.folder)
        self.serial = itertools.count()
        self.coherent = {}
        """By video, what the judge would now say."""
        self.videos = {}
        """By task, the video that the run folder last saw."""
        self.selected, self.finished = set(), set()
        """The tasks that some command set out to judge, and those that must have a verdict."""
        self.overwriting = False
        self.pruned = {}
        self.ranges = []
        """Each that was stated since the videos, the selection or the judge's mind last changed."""

    def teardown(self):
        os.chdir(self.home)
        shutil.rmtree(self.folder)

    @initialize(coherent=st.tuples(*[st.booleans()] * len(IDS)), stop=STOPS, calls=st.integers(0, 6))
    def start(self, coherent, stop, calls):
        for task_id in IDS:
            write_task(Path("benchmark/tasks"), task_id)
        write_outputs(OUTPUTS, IDS)
        for task_id, answer in zip(IDS, coherent, strict=True):
            self.write_video(task_id, answer)
        write_outputs(Path("outputs/other"), IDS)
        self.command(outputs="outputs/other", run_name="other")
        self.judge(subset=False, stop=stop, calls=calls, through_pytest=False)

    def write_video(self, task_id, coherent):
        path = write_video(
            OUTPUTS / f"{task_id}.mp4", seed=f"{self.folder.name}{next(self.serial)}", frames=3
        )
        self.videos[task_id] = file_sha256(path)
        self.coherent[self.videos[task_id]] = coherent

    def command(self, stop=None, calls=0, *, through_pytest=False, outputs=OUTPUTS, **options):
        """Returns the rate that its JUnit report or `scalars` gave, and its exit code."""
        answered = itertools.count()

        def respond(call):
            if stop in ("quota", "refused key") and next(answered) >= calls:
                return Fault.daily_quota if stop == "quota" else Fault.bad_key
            return self.coherent.get(call.media_sha256, True)

        def wait_or_interrupt(evaluator, key, wait_for=Evaluator.wait_for):
            if stop == "interrupt" and key.task_id == IDS[calls % len(IDS)]:
                raise KeyboardInterrupt
            wait_for(evaluator, key)

        self.server.respond = respond
        self.server.batches.release()
        options = {"criteria": "coherence", "concurrency": 1, "run_name": RUN.name} | options
        if stop == "job out":
            self.server.batches.hold()
            options |= {"tier": "batch", "wait": 0}
        with mock.patch.object(Evaluator, "wait_for", wait_or_interrupt), suppress(KeyboardInterrupt):
            if through_pytest and stop != "interrupt":
                return self.pytest(outputs, options)
            result = evaluate(outputs, **options)
            return result.scalars().get("stevo/coherence"), result.exit_code
        return None

    def pytest(self, outputs, options):
        flags = [
            f"--stevo-{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in options.items()
            if value is not None
        ]
        exit_code = self.project.judge(*flags, "--junitxml=junit.xml", outputs=outputs).ret
        suite = ElementTree.parse("junit.xml").find("testsuite/properties")
        rate = {each.get("name"): each.get("value") for each in suite}.get("stevo.coherence")
        return None if rate is None else float(rate), exit_code

    @rule(subset=st.booleans(), stop=STOPS, calls=st.integers(0, 6), through_pytest=st.booleans())
    def judge(self, subset, stop, calls, through_pytest, **options):
        chosen = set(IDS[:2] if subset else IDS)
        options |= {"pattern": "[ab]" if subset else None, "min": f"coherence={FLOOR}"}
        said = self.command(stop, calls, through_pytest=through_pytest, **options)
        self.selected |= chosen
        if stop is None:
            self.finished |= chosen
            self.overwriting = self.overwriting and subset
        expected = self.check_readers()
        self.check_figure(json.loads((RUN / "summary.json").read_text())["metrics"]["coherence"], expected)
        assert (RUN / "results.jsonl").read_text() == stevo("summarize", RUN, "--format=rows-jsonl")[1]
        if said and not subset:
            rate, exit_code = said
            assert rate == expected.rate
            if self.pruned:  # the verdicts are kept, but the command cannot vouch for absent videos
                assert exit_code == 10
            else:
                self.check_gate(exit_code, expected)

    @precondition(lambda self: not self.overwriting and not self.pruned and self.finished == set(IDS))
    @rule(elsewhere=st.booleans(), stop=STOPS, calls=st.integers(0, 6))
    def overwrite(self, elsewhere, stop, calls):
        for video in self.videos.values():
            self.coherent[video] = not self.coherent[video]
        self.finished, self.ranges, self.overwriting = set(), [], True
        if elsewhere:
            self.command(stop, calls, overwrite=True, run_name="same videos")
            assert self.check_readers().rate is None
        else:
            self.judge(subset=False, stop=stop, calls=calls, through_pytest=False, overwrite=True)

    @precondition(lambda self: not self.pruned)
    @rule(task_id=st.sampled_from(IDS), coherent=st.booleans(), stop=STOPS)
    def replace_a_video(self, task_id, coherent, stop):
        self.write_video(task_id, coherent)
        self.finished.discard(task_id)
        self.ranges = []
        self.judge(subset=False, stop=stop, calls=1, through_pytest=False)

    @precondition(lambda self: self.finished and not self.pruned)
    @rule()
    def prune_the_judged_videos(self):
        for task_id in self.finished:
            self.pruned[task_id] = (OUTPUTS / f"{task_id}.mp4").read_bytes()
            (OUTPUTS / f"{task_id}.mp4").unlink()
        self.judge(subset=False, stop="quota", calls=0, through_pytest=False)

    @precondition(lambda self: self.pruned)
    @rule()
    def restore_the_videos(self):
        for task_id, content in self.pruned.items():
            (OUTPUTS / f"{task_id}.mp4").write_bytes(content)
        self.pruned = {}

    @precondition(lambda self: not self.pruned)
    @rule(stop=STOPS, calls=st.integers(0, 3))
    def judge_in_shards_and_merge(self, stop, calls):
        name = f"merged{next(self.serial)}"
        self.command(shard="1/2", run_name=f"{name}-1")
        self.command(stop, calls, shard="2/2", run_name=f"{name}-2")
        assert stevo("merge", f"runs/{name}-1", f"runs/{name}-2", "--out", f"runs/{name}")[0] in (0, 10)
        self.check_readers(Path("runs", name), finished=set(IDS) if stop is None else set(IDS[::2]))

    @precondition(lambda self: not self.pruned)
    @rule()
    def track(self):
        """Offline, so that the curve has what the store has."""
        options = ("--name=curve", "--criteria=coherence", "--offline", "--settle=0.001")
        exit_code, _ = stevo("track", OUTPUTS, *options)
        with Path("runs/curve/trend.csv").open() as file:
            rates = [row["rate"] for row in csv.DictReader(file) if row["metric"] == "coherence"]
        if exit_code == 0:
            assert [float(rate) for rate in rates] == [self.final_rate()]
        else:
            assert self.finished != set(IDS)
            assert not any(rates)

    def final_rate(self):
        return sum(self.coherent[video] for video in self.videos.values()) / len(IDS)

    def check_readers(self, folder=RUN, finished=None):
        """The rows may lack a verdict that no finished command reached. All else follows from them."""
        rows = [
            json.loads(line) for line in stevo("summarize", folder, "--format=rows-jsonl")[1].splitlines()
        ]
        verdicts = {
            row["task_id"]: row["passed"]
            for row in rows
            if row["criterion"] == "coherence" and row["passed"] is not None
        }
        assert verdicts == {task_id: self.coherent[self.videos[task_id]] for task_id in verdicts}
        assert verdicts.keys() >= (self.finished if finished is None else finished)
        expected = Expected(sum(verdicts.values()), len(verdicts), len(self.selected - verdicts.keys()))

        self.check_figure(stevo_json("summarize", folder)["metrics"]["coherence"], expected)
        self.check_comparison(folder, expected)
        self.check_report(folder, expected)
        self.check_gate(stevo("summarize", folder, f"--min=coherence={FLOOR}")[0], expected)
        against_other = stevo("summarize", folder, "--baseline=runs/other", "--margin=coherence=0.99")[0]
        assert (against_other == 10) or not expected.awaited

        if expected.awaited:
            self.ranges.append(expected.range)
        assert all(low <= self.final_rate() <= high for low, high in self.ranges)
        return expected

    def check_figure(self, figure, expected):
        assert (figure["rate"], figure["range"]) == (expected.rate, expected.range)
        assert (figure["passed"], figure["judged"]) == (expected.passed, expected.judged)

    def check_comparison(self, folder, expected):
        board = stevo_json("compare", folder, "runs/other")
        [model] = [each for each in board["models"] if each["model"] == folder.name]
        self.check_figure(model["metrics"]["coherence"], expected)
        sizes = [abs(each["difference"]) for each in board["differences"] if each["metric"] == "coherence"]
        assert sizes == ([] if expected.awaited else [pytest.approx(1 - expected.rate)])

    def check_report(self, folder, expected):
        assert stevo("report", folder)[0] == 0
        row = text_of(folder / "report.html", "scores").partition("Coherence")[2].partition("%")[0]
        if expected.awaited:
            low, high = expected.range
            assert row.endswith(f"Unfinished It will end from {100 * low:.1f} to {100 * high:.1f}")
        else:
            assert row.endswith(f" {100 * expected.rate:.1f}")

    def check_gate(self, exit_code, expected):
        if expected.awaited:
            assert exit_code == 10
        else:
            assert exit_code == (0 if expected.rate >= FLOOR else 1)


def test_every_reader_agrees_with_one_model_and_each_range_holds_the_final_rate(project, monkeypatch):  # noqa: F811
    monkeypatch.setattr(FootageLibrary, "prepare", lambda self, task: Footage(problem="Filmstrips are slow."))
    chosen = settings(
        max_examples=int(os.environ.get("STEVO_TEST_SEQUENCES", 3)),
        stateful_step_count=8,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],  # shrinking would take minutes
    )
    run_state_machine_as_test(lambda: Readers(project), settings=chosen)
