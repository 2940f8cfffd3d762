import os
import re
import shlex
import shutil
import subprocess
from string import Template

import pytest
import yaml

from tests.support.samples import CHECKOUT, write_outputs


@pytest.mark.parametrize("name", ["github-release.yml", "gitlab-ci.yml"])
def test_the_examples_command_reaches_a_decision_over_several_runs(project, batches, run, name):
    text = (CHECKOUT / "examples/ci" / name).read_text()
    example = yaml.safe_load(text)
    command = re.search(r"^ +pytest ((?:.*\\\n)*.*)", text, re.MULTILINE)[1].replace("\\\n", "")
    outputs, *options = shlex.split(Template(command).substitute(example.get("env") or example["variables"]))
    for task_id in ("ice_cardboard", "ice_curtain"):
        shutil.rmtree(project.tasks / task_id)
        project.edit_map(**{task_id: None})
    baseline = run(tier="standard", run_dir="earlier").run_dir
    (project.path / "baselines").mkdir()
    shutil.copyfile(baseline / "summary.json", project.path / "baselines/release.json")
    folder = outputs.removeprefix("--stevo-outputs=")
    write_outputs(project.path / folder, [task.name for task in project.tasks.iterdir()], seed=1)
    # The baseline's prediction saves a round. One task is too few for a comparison to pass.
    assert [project.judge(*options, outputs=folder).ret for _ in range(2)] == [10, 11]
    assert (len(batches.keys), project.calls) == (9, [])


def script_with(name, words):
    example = yaml.safe_load((CHECKOUT / "examples/ci" / name).read_text())
    if "jobs" in example:
        scripts = [step.get("run", "") for step in example["jobs"]["gate"]["steps"]]
    else:
        scripts = [*example["stevo"]["before_script"], *example["stevo"]["script"]]
    assert not any("${{" in script for script in scripts)
    place = next(number for number, script in enumerate(scripts) if words in script)
    return scripts[place], place < next(number for number, each in enumerate(scripts) if "--junitxml" in each)


def bash(script, folder, **variables):
    environment = {"PATH": f"{folder}:{os.environ['PATH']}", **variables}
    return subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, check=False).returncode


@pytest.mark.parametrize("name", ["github-release.yml", "gitlab-ci.yml"])
def test_an_empty_store_buys_nothing_unless_the_run_is_declared_the_first(tmp_path, name):
    guard, before_judging = script_with(name, "$FIRST")
    (tmp_path / "runs/.votes/v1/checks").mkdir(parents=True)
    assert before_judging
    assert [bash(guard, tmp_path, FIRST=first) for first in ("", "false", "true")] == [4, 4, 0]
    (tmp_path / "runs/.votes/v1/jobs").mkdir()
    assert bash(guard, tmp_path, FIRST="") == 0


@pytest.mark.parametrize(
    ("earlier", "call"), [("", "pr comment 7 --body-file comment.md"), ("55", "55 --field body=@comment.md")]
)
def test_the_decision_reaches_the_pull_request_as_text(tmp_path, earlier, call):
    decision = "**FAILED** $(touch ran) `touch ran` \"$HOME'\n"
    (tmp_path / "decision.md").write_text(decision)
    (tmp_path / "gh").write_text(
        '#!/bin/sh\necho "$*" >> calls\n'
        f'case "$1 $2" in "pr list") echo 7;; "api --paginate") echo {earlier};; esac\n'
    )
    (tmp_path / "gh").chmod(0o755)
    script, _ = script_with("github-release.yml", "gh pr comment")
    assert bash(script, tmp_path, GITHUB_STEP_SUMMARY="page.md") == 0
    assert (tmp_path / "calls").read_text().splitlines()[-1].endswith(call)
    assert (tmp_path / "page.md").read_text() == decision in (tmp_path / "comment.md").read_text()
    assert not (tmp_path / "ran").exists()
