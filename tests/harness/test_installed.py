"""The wheel, in a repository that has its own tests, conftest.py, pytest.ini, eval/ and generation/."""

import os
import subprocess
import sys
import sysconfig
import venv
import zipfile

import pytest

from tests.support.project import TASKS
from tests.support.samples import CHECKOUT

OWN_FILES = {
    "pytest.ini": "[pytest]\ntestpaths = tests\npython_functions = check_*\naddopts = --strict-markers\n"
    "pythonpath = .\nfilterwarnings = error",
    "conftest.py": "import pytest\n@pytest.fixture\ndef own(): return 'own'",
    "eval/scores.py": "OWNER = 'own'",
    "generation/__init__.py": "OWNER = 'own'",
    "tests/test_own.py": "import sys, eval.scores, generation\n"
    "def check_imports(own):\n"
    "    assert eval.scores.OWNER == generation.OWNER == own\n"
    "    assert {m[13:] for m in sys.modules if m.startswith('stevo_plugin.')} == {'plugin', 'options'}",
}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """An environment that has the wheel and this one's dependencies, and does not know the checkout."""
    folder = tmp_path_factory.mktemp("installed")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", str(folder)]
    subprocess.run(build, cwd=CHECKOUT, check=True, capture_output=True)
    venv.create(folder / "venv", symlinks=True)
    [packages] = folder.glob("venv/lib/*/site-packages")
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(packages)
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return str(folder / "venv/bin/python")


def test_the_installed_plugin_runs_only_the_benchmark_and_leaves_the_repository_alone(project, python):
    for name, content in OWN_FILES.items():
        (project.path / name).parent.mkdir(exist_ok=True)
        (project.path / name).write_text(content)

    def run(*arguments):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        result = subprocess.run([python, *arguments], capture_output=True, text=True, env=environment)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    assert "/installed" in run("-c", "import stevo_plugin, eval.eval_cli; print(stevo_plugin.__file__)")
    assert "1 passed" in run("-m", "pytest")
    judged = run("-m", "pytest", "--stevo-outputs=outputs/run", "-v")
    assert {line.split()[0] for line in judged.splitlines() if "PASSED" in line} == {
        f"benchmark_tests/test_criteria.py::test_{criterion}[{task_id}]"
        for criterion in ("control", "artifact", "coherence", "state")
        for task_id in TASKS
    }
    assert "veo" in run("-I", "-m", "stevo_plugin", "generate", "--list")
