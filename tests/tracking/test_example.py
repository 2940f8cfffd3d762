import csv
import runpy
import subprocess
import sys
from functools import partial

import pytest

from stevo_plugin.cli.main import main
from stevo_plugin.probes import simulated
from tests.support.samples import CHECKOUT
from tests.tracking.conftest import tensorboard_scalars


def call_in_this_process(command):
    assert command[:3] == [sys.executable, "-m", "stevo_plugin"]
    return main(command[3:])


def test_the_example_goes_from_a_python_function_to_a_logged_curve(tmp_path, monkeypatch, capsys):
    # Two tasks are enough to take a sample of, and drawing all of them takes a second.
    two_tasks = [("hourglass", "darkness"), ("melting_ice", "darkness")]
    write_two_tasks = partial(simulated.write_simulated_tasks, only=two_tasks)
    monkeypatch.setattr(simulated, "write_simulated_tasks", write_two_tasks)
    monkeypatch.setattr(subprocess, "call", call_in_this_process)
    monkeypatch.setattr(sys, "argv", ["train.py", "1"])
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as ending:
        runpy.run_path(CHECKOUT / "examples/training/train.py", run_name="__main__")
    said = capsys.readouterr()
    assert ending.value.code == 0, said
    assert "Screening estimate" in said.out
    curve = tmp_path / "runs/simulated"
    with (curve / "trend.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["metric"] == "state_progress"]
    steps, rates = [int(row["step"]) for row in rows], [float(row["rate"]) for row in rows]
    assert steps == [1000, 2000, 3000, 4000, 5000]
    assert (rates[0], rates[-1], rates) == (0, 1, sorted(rates))
    logged = tensorboard_scalars(tmp_path / "logs")["stevo_screening/state_progress"]
    assert logged == [(step, pytest.approx(rate)) for step, rate in zip(steps, rates, strict=True)]
    for step in steps:
        assert f'href="step{step}/report.html"' in (curve / "trend.html").read_text()
        assert f"<h1>step{step}</h1>" in (curve / f"step{step}/report.html").read_text()
