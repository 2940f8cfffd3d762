import csv
import subprocess
import sys

import pytest

from tests.support.samples import CHECKOUT
from tests.tracking.conftest import tensorboard_scalars


def test_the_example_goes_from_a_python_function_to_a_logged_curve(tmp_path):
    command = [sys.executable, CHECKOUT / "examples/training/train.py", "1"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "Screening estimate" in ran.stdout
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
