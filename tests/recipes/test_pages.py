"""The tutorial and each recipe, followed from its first command to its last."""

from pathlib import Path

import pytest

from stevo_plugin.api import evaluate, generate
from stevo_plugin.scoring import released_tasks
from tests.recipes.pages import Step, lines_not_printed, steps_of
from tests.recipes.reader import model
from tests.support.own_tasks import write_own_task
from tests.support.samples import CHECKOUT, write_task

DOCS = CHECKOUT / "docs"


def follow(reader, page):
    for step in steps_of(DOCS / page):
        if ending := reader.take(step):
            code, printed = ending
            assert code == step.exit_code, f"{step.text}\n{printed}"
            assert lines_not_printed(step, printed) == [], f"{step.text}\n{printed}"


def write_benchmark(tasks):
    for number in range(tasks):
        write_task(Path("benchmark/tasks"), f"scene{number}", level=1 + number % 2, trigger="A hand pours.")


def number_of(video):
    return int(video.stem.removeprefix("scene"))


def v1_fails_three_tasks(video, question):
    """A gate can pass on a few tasks only if the candidate is the better model."""
    return number_of(video) >= 3 or not video.parent.name.startswith("v1")


@pytest.fixture
def videos(reader):
    """The tutorial's `outputs/v1`."""
    write_benchmark(2)
    generate(model, "outputs/v1", fps=16)
    reader.passes = v1_fails_three_tasks


def test_tutorial(reader):
    write_benchmark(9)
    reader.replaced["sample=10"] = "sample=7"
    reader.passes = v1_fails_three_tasks
    follow(reader, "tutorial.md")
    assert Path("runs/v1/report.html").exists()


def test_publish_a_score(reader, videos, monkeypatch):
    monkeypatch.setattr(released_tasks, "RELEASED_TASKS", 2)
    monkeypatch.setattr(released_tasks, "are_released_ids", lambda ids: True)
    follow(reader, "recipes/publish-a-score.md")


def test_gate_a_release(reader):
    write_benchmark(9)
    # The second seeds differ both ways, which is inconclusive. With the first, v2 is clearly no worse.
    no_progress = {"v1_seed0": range(6), "v1_seed1": (3, 4, 5), "v2_seed0": (), "v2_seed1": (0, 1, 2)}

    def passes(video, question):
        if question == "state_evol":
            return number_of(video) not in no_progress[video.parent.name]
        return v1_fails_three_tasks(video, question)

    reader.passes = passes
    # On so few tasks, no number of seeds would decide the page's margins.
    reader.replaced["=0.08"] = "=0.49 --gate-metrics=state_progress"
    follow(reader, "recipes/gate-a-release.md")


def test_pick_a_checkpoint(reader):
    write_benchmark(7)
    good_scenes = {"step1000": 0, "step2000": 7, "step3000": 6}
    reader.passes = lambda video, question: (
        question != "state_evol" or number_of(video) < good_scenes[video.parent.name]
    )
    follow(reader, "recipes/pick-a-checkpoint.md")
    assert Path("runs/my-run/trend.html").exists()


def test_train_against_the_judge(reader, own_servers):
    failures = iter(["occlusion_done", "state_evol", "coherence", None])
    failing = {}

    def passes(video, question):
        if video not in failing:
            failing[video] = next(failures)
        return question != failing[video]

    reader.passes = passes
    follow(reader, "recipes/train-against-the-judge.md")


def test_use_your_own_tasks(reader):
    for number in range(5):
        write_own_task(Path("my_tasks"), f"street{number}")
    reader.passes = lambda video, question: video.stem != "street0" and "_4s" not in video.stem
    follow(reader, "recipes/use-your-own-tasks.md")


def test_serve_your_own_judge(reader, videos, own_servers):
    evaluate("outputs/v1", run_name="v1")
    reader.passes = lambda video, question: question != "state_evol"
    follow(reader, "recipes/serve-your-own-judge.md")
    assert all(any(call.provider == "openai" for call in server.calls) for server in own_servers)


def test_replay_a_result(reader, videos):
    evaluate("outputs/v1", run_name="v1", tier="batch")
    reader.server.calls.clear()
    follow(reader, "recipes/replay-a-result.md")
    other_settings = "pytest --stevo-outputs=outputs/v1 --stevo-run-name=other --stevo-offline --stevo-fps=2"
    assert reader.take(Step("console", other_settings))[0] == 10
    assert reader.server.calls == []


def test_every_recipe_is_followed():
    tests = {f"test_{page.stem.replace('-', '_')}" for page in DOCS.glob("recipes/*.md")}
    assert tests - globals().keys() == set()


def test_a_line_matches_with_other_numbers_and_not_with_other_words():
    step = Step("console", "pytest", ("Coverage: 221 of 221 tasks judged.", "Gate PASSED"))
    assert lines_not_printed(step, "Coverage: 1 of 1\n  task judged. Gate FAILED") == ["Gate PASSED"]
