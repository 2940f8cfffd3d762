"""Any sequence of commands, against a simple model of what the judge has said and when."""

import itertools
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from stevo_plugin.api import SetupError
from stevo_plugin.cli.main import main as stevo
from stevo_plugin.digests import file_sha256
from stevo_plugin.evaluation.evaluator import Evaluator
from stevo_plugin.judges import FatalError, JudgeError
from stevo_plugin.runs.folder import load_run
from stevo_plugin.scoring.table import AnswerTable
from tests.support.samples import write_video
from tests.support.workspace import Workspace

IDS = ("a", "b", "c", "d")
FLOOR = 0.5
MISHAPS = st.sampled_from([None, None, "interrupt", "fatal", "error"])


class Commands(RuleBasedStateMachine):
    """One vote decides each video. The model knows each video's live vote, and the open overwrites."""

    def __init__(self):
        super().__init__()
        self.home, self.folder = Path.cwd(), Path(tempfile.mkdtemp(dir="."))
        os.chdir(self.folder)
        self.space = Workspace(Path.cwd(), {task_id: {} for task_id in IDS})
        self.serial, self.answer = itertools.count(), True
        self.votes = {}
        """By video, the one answer that may count."""
        self.overwrites = []
        """Each has its videos, and those that still wait for a verdict."""
        self.shards = {}
        """By part, all the videos of the outputs folder when it was judged."""

    def teardown(self):
        os.chdir(self.home)
        shutil.rmtree(self.folder)

    def videos(self):
        return {task_id: file_sha256(self.space.outputs / f"{task_id}.mp4") for task_id in IDS}

    def run(self, selected, mishap=None, victim=0, **options):
        videos = {self.videos()[task_id] for task_id in selected}
        victim_id, wait_for = selected[victim % len(selected)], Evaluator.wait_for
        resumed = [each for each in self.overwrites if each[1] & videos]
        if options.get("overwrite") and (fresh := videos.difference(*(whole for whole, _ in resumed))):
            self.overwrites.append((fresh, set(fresh)))
            self.votes = {video: vote for video, vote in self.votes.items() if video not in fresh}
        bought_twice, reached = [], []

        def respond(asked):
            if mishap in ("fatal", "error") and asked.media_sha256 == self.videos()[victim_id]:
                return (FatalError if mishap == "fatal" else JudgeError)("It failed.")
            bought_twice.extend({asked.media_sha256} & self.votes.keys())
            self.votes[asked.media_sha256] = self.answer
            return self.answer

        def wait_or_interrupt(evaluator, key):
            if mishap == "interrupt" and key.task_id == victim_id:
                raise KeyboardInterrupt
            wait_for(evaluator, key)
            reached.append(self.videos()[key.task_id])

        self.space.judge.respond, result = respond, None
        with mock.patch.object(Evaluator, "wait_for", wait_or_interrupt), suppress(KeyboardInterrupt):
            result = self.space.evaluate(criteria="coherence", ensemble_size=1, concurrency=1, **options)
        assert bought_twice == []
        for _, waiting in self.overwrites:
            waiting -= self.votes.keys() & reached
        return result

    def check_gate(self, exit_code, task_ids=IDS):
        """It passes only with a live vote on each of the tasks, and enough of them good."""
        votes = [self.votes.get(self.videos()[task_id]) for task_id in task_ids]
        if exit_code == 0:
            assert None not in votes
            assert sum(votes) / len(votes) >= FLOOR

    @rule(task_id=st.sampled_from(IDS))
    def replace_a_video(self, task_id):
        write_video(self.space.outputs / f"{task_id}.mp4", seed=next(self.serial), frames=3)

    @rule()
    def change_the_judges_mind(self):
        self.answer = not self.answer

    @rule(overwrite=st.booleans(), subset=st.booleans(), mishap=MISHAPS, victim=st.integers(0, 3))
    def judge_and_gate(self, overwrite, subset, mishap, victim):
        selected, pattern = (IDS[:2], "[ab]") if subset else (IDS, None)
        result = self.run(
            selected, mishap, victim, overwrite=overwrite, pattern=pattern, min={"coherence": FLOOR}
        )
        self.judged_as = self.videos()
        if result:
            self.check_gate(result.exit_code, selected)
            assert result.summary["gate"]["partial"] or not subset
            assert result.exit_code in (0, 1) or mishap

    @rule(part=st.sampled_from([1, 2]), mishap=MISHAPS, victim=st.integers(0, 1))
    def judge_a_shard(self, part, mishap, victim):
        self.run(IDS[part - 1 :: 2], mishap, victim, shard=(part, 2), run_name=f"part{part}")
        self.shards[part] = self.videos()

    @rule()
    def merge_the_shards(self):
        merged = f"runs/merged{next(self.serial)}"
        if stevo(["merge", "runs/part1", "runs/part2", "--out", merged]) == 0:
            assert self.shards[1] == self.shards[2]
            if stevo(["summarize", merged, f"--min=coherence={FLOOR}"]) == 0:
                assert AnswerTable([load_run(Path(merged))]).figure("coherence").judged == len(IDS)

    @rule()
    def gate_the_folder(self):
        exit_code = stevo(["summarize", "runs/output_map", f"--min=coherence={FLOOR}"])
        assert exit_code != 3
        if exit_code == 0 and self.judged_as == self.videos():
            self.check_gate(exit_code)

    @invariant()
    def no_stale_vote_counts(self):
        with suppress(SetupError):
            run = load_run(self.space.run_folder, check=False)
            for task_id, verdict in AnswerTable([run]).seeds[0].values("coherence").items():
                assert run.tasks[task_id].video_sha256 == self.judged_as[task_id]
                assert self.votes.get(self.judged_as[task_id]) == verdict


@pytest.mark.usefixtures("no_waiting")
def test_no_stale_vote_counts_none_is_bought_twice_and_no_gate_passes_on_less(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = int(os.environ.get("STEVO_TEST_SEQUENCES", 10))
    chosen = {
        "derandomize": True,
        "database": None,
        "deadline": None,
        "suppress_health_check": list(HealthCheck),
    }
    run_state_machine_as_test(
        Commands, settings=settings(max_examples=examples, stateful_step_count=14, **chosen)
    )
