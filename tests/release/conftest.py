import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

pytest.register_assert_rewrite("tests.release.stored")

from tests.release.stored import STORED, run_pytest  # noqa: E402


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Work in a copy of a user's inputs; `restore` adds results. No key is set, so a call would fail."""
    results = shutil.ignore_patterns("runs", "stores", "calibration", "served_try")
    shutil.copytree(STORED, tmp_path, ignore=results, copy_function=shutil.copyfile, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield tmp_path
    sys.modules.pop("conftest", None)


@pytest.fixture
def own_judge(project):
    """Installs the user's conftest.py. Returns a function that lists the questions put to its judge."""
    shutil.copyfile(Path(__file__).with_name("own_judge.py"), "conftest.py")
    Path("calls.txt").touch()
    return lambda: Path("calls.txt").read_text().split()


@pytest.fixture
def no_pytest_subprocess(monkeypatch):
    """A command that starts `python -m pytest` gets it in this process, which saves a second of imports."""
    popen = subprocess.Popen

    def start(command, **options):
        if list(command[1:3]) != ["-m", "pytest"]:
            return popen(command, **options)
        return nullcontext(SimpleNamespace(returncode=run_pytest(*command[3:]).exit_code))

    monkeypatch.setattr(subprocess, "Popen", start)
