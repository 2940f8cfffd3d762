import re
import shlex
import shutil
from string import Template

import pytest
import yaml

from tests.support.project import CALLS
from tests.support.samples import CHECKOUT, write_outputs


@pytest.mark.parametrize("name", ["github-release.yml", "gitlab-ci.yml"])
def test_the_examples_command_reaches_a_decision_over_several_runs(project, batches, run, name):
    text = (CHECKOUT / "examples/ci" / name).read_text()
    example = yaml.safe_load(text)
    command = re.search(r"^ +pytest ((?:.*\\\n)*.*)", text, re.MULTILINE)[1].replace("\\\n", "")
    outputs, *options = shlex.split(Template(command).substitute(example.get("env") or example["variables"]))
    baseline = run(tier="standard", run_dir="earlier").run_dir
    (project.path / "baselines").mkdir()
    shutil.copyfile(baseline / "summary.json", project.path / "baselines/release.json")
    folder = outputs.removeprefix("--stevo-outputs=")
    write_outputs(project.path / folder, [task.name for task in project.tasks.iterdir()], seed=1)
    # The baseline's predictions save a round. Three tasks are too few for a comparison to pass.
    assert [project.judge(*options, outputs=folder).ret for _ in range(2)] == [10, 11]
    assert (len(batches.keys), project.calls) == (CALLS - 2, [])
