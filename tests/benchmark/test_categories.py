"""A user's own categories: their names, markers, rows and gates."""

import json

import pytest

from stevo_plugin.benchmark.released import RELEASED_CATEGORIES
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.errors import SetupError
from stevo_plugin.gate.spec import Target, require_category
from stevo_plugin.scoring.failure_modes import failure_modes
from tests.support.own_tasks import write_own_task
from tests.support.samples import write_outputs
from tests.support.simulated_runs import simulated_run


@pytest.mark.parametrize(
    ("written", "category"),
    [
        ("driving", "driving"),
        (" Pick & Place ", "pick_place"),
        ("off-road", "off-road"),
        ("=cmd|<b>,x@y", "cmd_b_x_y"),
        ("運転", "運転"),
        (2026, "2026"),
        *((each, "causal") for each in (None, "", "???", ["a"], *sorted(RELEASED_CATEGORIES))),
    ],
)
def test_a_category_is_one_safe_word_or_else_the_level_decides(tmp_path, written, category):
    write_own_task(tmp_path, "van", level=5, category=written)
    assert load_tasks(tmp_path)["van"].category == category


def test_a_misspelt_category_in_a_gate_names_the_nearest():
    with pytest.raises(SetupError, match="Did you mean kinematics"):
        require_category(Target("coherence", "kinematic"), [])


@pytest.fixture
def judge(project):
    categories = {"van": "Driving", "arm": "skip", "cup": "coherence", "bus": "not", "cow": "खेती: (new)"}
    for task_id, category in categories.items():
        write_own_task(project.path / "own", task_id, category=category)
    write_outputs(project.outputs, categories)
    options = ("--stevo-tasks=own", "--stevo-criteria=coherence", "--strict-markers")
    return lambda *more: project.judge(*options, *more)


@pytest.mark.parametrize(
    ("expression", "passed"), [("driving", 1), ("category_skip or category_not", 2), ("coherence", 5)]
)
def test_a_category_is_a_marker_that_never_takes_over_another(judge, expression, passed):
    judge("-m", expression).assert_outcomes(passed=passed)


def test_a_category_has_its_row_and_its_gate(project, judge, stevo):
    assert judge("--stevo-min=coherence@drivng=0.5").ret == 4
    assert project.server.calls == []
    project.answer(van={"coherence": False})
    result = judge("--stevo-min=coherence@Driving=0.5", "--stevo-allow-failures")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*driving*1*0*"])
    [summary] = project.path.glob("**/summary.json")
    assert json.loads(summary.read_text())["by_category"]["driving"]["coherence"]["rate"] == 0
    stevo("report", summary.parent)
    assert '<option value="driving">driving</option>' in (summary.parent / "report.html").read_text()


def test_an_own_category_has_its_failure_modes():
    run = simulated_run("a", ["van", "bus", "arm"], failing=["van", "arm"])
    run.tasks["van"].own_category = "driving"
    groups = failure_modes([run])["state"]["by_category"]
    assert (groups["driving"]["failed"], sum(each["failed"] for each in groups.values())) == (1, 2)
