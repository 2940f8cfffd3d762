import json
import os
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

pytest.register_assert_rewrite("tests.release.stored")

from tests.release.stored import DATA, STORED, run_pytest  # noqa: E402


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Work in a copy of a user's folder, as the release left it. No key is set, so a call would fail."""
    shutil.copytree(STORED, tmp_path, copy_function=shutil.copyfile, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    for age, name in enumerate(json.loads((DATA / "oldest_first.json").read_text())):
        os.utime(name, (1_700_000_000 + age,) * 2)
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
