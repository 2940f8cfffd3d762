"""The release's stored data, and the public interfaces through which the tests reach it."""

import csv
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from stevo_plugin.cli.main import main

DATA = Path(__file__).with_name("data")
STORED = DATA / "project"
RUNS = json.loads((DATA / "runs.json").read_text())
"""By run name: pytest's arguments, and the exit code and each item's outcome under the release."""

# Sentences may be reworded, as long as they are still there.
_SENTENCES = {"reason", "reasons", "warning", "warnings", "notice", "notes"}
_QUICK = ["-qq", "--tb=no", "--assert=plain", "--capture=sys", "--disable-plugin-autoload", "-pstevo"]
_QUICK += [f"-pno:{name}" for name in ("unraisableexception", "doctest", "unittest", "faulthandler")]


def restore(*folders):
    """Copy these stored folders into the working folder."""
    for folder in folders:
        shutil.copytree(STORED / folder, folder, copy_function=shutil.copyfile)


def run_pytest(*arguments):
    """pytest in this process and the working folder. Returns its `exit_code` and its `items`' outcomes."""
    items = {}

    class Outcomes:
        def pytest_runtest_logreport(self, report):
            if report.when == "call" or not report.passed:
                items[report.nodeid] = report.outcome

    exit_code = pytest.main([*_QUICK, *arguments], plugins=[Outcomes()])
    return SimpleNamespace(exit_code=exit_code, items=items)


def repeat(name, *more):
    """The command that made a stored run, which must end as it did."""
    result = run_pytest(*RUNS[name]["arguments"], *more)
    assert result.exit_code == RUNS[name]["exit_code"]
    assert result.items == RUNS[name]["items"]


def stevo(line):
    return main(line.split())


def read(path):
    text = Path(path).read_text(encoding="utf-8")
    match Path(path).suffix:
        case ".jsonl":
            return [json.loads(line) for line in text.splitlines()]
        case ".csv":
            return list(csv.DictReader(text.splitlines()))
    return json.loads(text)


def assert_holds(new, old, where="", *, but=()):
    """Every key and value of `old` is in `new`, which may have more keys. `but` names keys to pass over."""
    if isinstance(old, dict):
        assert isinstance(new, dict), where
        for key, value in old.items():
            assert key in new, f"{where}/{key} is gone"
            if key in _SENTENCES and "_report" not in where:
                assert new[key] or not value, f"{where}/{key} is empty"
            elif key not in but:
                assert_holds(new[key], value, f"{where}/{key}", but=but)
    elif isinstance(old, list):
        assert isinstance(new, list), where
        assert len(new) == len(old), where
        for index, value in enumerate(old):
            assert_holds(new[index], value, f"{where}/{index}", but=but)
    elif isinstance(old, float):
        assert new == pytest.approx(old, abs=1e-6), where
    else:
        assert (new, isinstance(new, bool)) == (old, isinstance(old, bool)), where


def assert_file_holds(path, *, but=()):
    assert_holds(read(path), read(STORED / path), str(path), but=but)


def assert_run_holds(name, *, but=()):
    """The summary, the exports, the task reports and the labels."""
    files = stored_files(f"runs/{name}/**/*")
    assert files
    for path in files:
        assert_file_holds(path, but=but)


def stored_files(pattern):
    return sorted(path.relative_to(STORED) for path in STORED.glob(pattern) if path.is_file())


def assert_same_votes(store="runs/.votes"):
    """No vote or prediction was added, changed or removed."""
    new, old = (
        {
            path.relative_to(root): path.read_bytes()
            for kind in ("votes", "predictions")
            for path in root.glob(f"v1/{kind}/*/*.json")
        }
        for root in (Path(store), STORED / store)
    )
    assert old
    assert new == old
