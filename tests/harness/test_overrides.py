import shutil

import pytest

from stevo_plugin.criteria.prompts import BUILT_IN
from tests.support.project import ALONE_AND_DISTRIBUTED

IMPORTS = """
import json, pytest
from stevo_plugin.judges import Judge, Reply, make_judge
from stevo_plugin.voting import Ensemble
"""
OWN_JUDGE = f"""{IMPORTS}
class Own(Judge):
    provider = "own"

    async def ask(self, request):
        if request.question == "artifact":
            raise KeyError("a bug")
        types = {{name: each["type"] for name, each in request.schema["properties"].items()}}
        return Reply(text=json.dumps({{name: kind == "boolean" or "text" for name, kind in types.items()}}))

@pytest.fixture(scope="session")
def stevo_judges():
    return [Own("v1")]
"""


@ALONE_AND_DISTRIBUTED
def test_an_overridden_ensemble_is_the_only_one_called_and_is_recorded(project, workers):
    project.pytester.makeconftest(
        f"""{IMPORTS}
@pytest.fixture(scope="session")
def state_ensemble():
    return Ensemble(make_judge("gemini:other"), size=4, mode="unanimous")
"""
    )
    assert project.judge(workers, "-k", "jug").ret == 0
    state = [call.model for call in project.calls if call.question in ("state_evol", "expected_process")]
    assert state == ["other"] * 5
    settings = project.summary()["protocol"]["criteria"]["state"]
    assert (settings["judges"][0]["model"], settings["ensemble_size"]) == ("other", 4)


def test_a_users_own_judge_needs_no_key_and_its_bug_costs_one_item(project, monkeypatch):
    monkeypatch.delenv("GOOGLE_API_KEY")
    project.pytester.makeconftest(OWN_JUDGE)
    result = project.judge("-k", "jug")
    result.assert_outcomes(passed=3, errors=1, deselected=8)
    assert "KeyError: 'a bug'" in result.text
    assert project.calls == []


def test_a_conftest_in_a_subfolder_applies_when_run_from_there(project, monkeypatch):
    project.pytester.makeini("[pytest]\nstevo_tasks = benchmark/tasks\nstevo_run_dir = runs")
    (project.path / "team").mkdir()
    (project.path / "team/conftest.py").write_text(OWN_JUDGE)
    monkeypatch.chdir(project.path / "team")
    assert project.judge("-m", "state", outputs="../outputs/run").ret == 0
    assert project.summary()["protocol"]["criteria"]["state"]["judges"][0]["provider"] == "own"


@pytest.mark.parametrize(
    ("fixture", "phrase"),
    [
        (
            "@pytest.fixture\ndef state_ensemble(stevo_judges): return Ensemble(stevo_judges)",
            'scope="session"',
        ),
        ('@pytest.fixture(scope="module")\ndef stevo_judges(): return []', 'scope="session"'),
        ('@pytest.fixture(scope="session")\ndef state_ensemble(): return 3', "must return"),
        ('@pytest.fixture(scope="session")\ndef state_ensemble(): return 1 / 0', "ZeroDivisionError"),
    ],
)
def test_a_wrong_override_is_refused_before_any_call(project, fixture, phrase):
    project.pytester.makeconftest(IMPORTS + fixture)
    result = project.judge()
    assert (result.ret, project.calls) == (4, [])
    assert phrase in result.text


def test_session_fixtures_run_once_and_before_the_judge_is_made(project, monkeypatch):
    monkeypatch.setenv("THE_KEY", project.server.environment()["GOOGLE_API_KEY"])
    monkeypatch.setenv("GOOGLE_API_KEY", "")
    project.pytester.makeconftest(
        """
import os, pytest

@pytest.fixture(scope="session", autouse=True)
def key_from_a_vault():
    os.environ["GOOGLE_API_KEY"] = os.environ.pop("THE_KEY")
"""
    )
    assert project.judge("-k", "jug").ret == 0


def test_an_item_marked_to_be_skipped_costs_nothing(project):
    project.pytester.makeconftest(
        """
import pytest

def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.skipif(item.name != "test_coherence[ice_curtain]", reason="not today"))
"""
    )
    for options in ([], ["--stevo-overwrite"], ["--stevo-overwrite"]):
        project.judge(*options).assert_outcomes(passed=1, skipped=11)
        assert len(project.calls) == 1


def test_an_error_in_a_users_fixture_makes_the_run_incomplete(project):
    project.pytester.makeconftest(
        "import pytest\n@pytest.fixture(autouse=True)\ndef broken(): raise OSError('no')"
    )
    assert project.judge("-k", "coherence and jug").ret == 10
    assert "OSError: no" in project.summary()["coverage"]["errors"][0]["reason"]


def test_options_are_ini_keys_too(project):
    project.pytester.makeini(
        "[pytest]\nstevo_criteria = artifact\nstevo_all_votes = true\nstevo_judge = gemini:g"
    )
    project.judge().assert_outcomes(passed=3)
    assert [call.model for call in project.calls] == ["g"] * 9


def test_a_users_rubric_replaces_only_its_own_criterion(project):
    project.judge("-k", "jug")
    before = project.summary()["protocol"]["criteria"]
    rubrics = shutil.copytree(BUILT_IN, project.path / "rubrics")
    (rubrics / "coherence.jinja").write_text("Is it one take? {{ hiding }}")
    project.judge("-k", "jug", "--stevo-rubrics=rubrics")
    assert [call.prompt for call in project.calls] == ["Is it one take? darkness"]
    after = project.summary()["protocol"]["criteria"]
    assert [name for name in after if after[name] != before[name]] == ["coherence"]

    (rubrics / "state.jinja").write_text("{% if action_prompt %}{{ model_name }}{% endif %}")
    result = project.judge("--stevo-rubrics=rubrics")
    assert (result.ret, project.calls) == (4, [])
    assert "state.jinja" in result.text
    (rubrics / "state.jinja").write_text("")
    assert "state.jinja is empty" in project.judge("--stevo-rubrics=rubrics").text


def test_an_override_in_a_plugin_module_applies_and_one_out_of_reach_is_refused(project):
    project.pytester.makepyfile(team_judges=OWN_JUDGE)
    project.pytester.syspathinsert()
    assert project.judge("-p", "team_judges", "-m", "state").ret == 0
    (project.path / "tests").mkdir()
    (project.path / "tests/conftest.py").write_text(OWN_JUDGE)
    result = project.judge()
    assert (result.ret, project.server.calls) == (4, [])
    assert "tests/conftest.py overrides stevo_judges" in result.text
