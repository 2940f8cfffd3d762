import json
from pathlib import Path

from stevo_plugin.cli.main import main


def test_the_demo_blocks_the_forgetful_model_whatever_the_users_pytest_set_up(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("conftest.py").write_text("raise RuntimeError('the demo loaded this')")
    Path("pytest.ini").write_text("[pytest]\naddopts = --no-such-option\n")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-x")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "step.md"))

    assert main(["demo"]) == 0

    assert sorted(path.name for path in tmp_path.iterdir()) == ["conftest.py", "pytest.ini", "stevo-demo"]
    faithful, forgetful = (
        json.loads(Path(f"stevo-demo/runs/{model}/summary.json").read_text())
        for model in ("faithful", "forgetful")
    )
    assert faithful["metrics"]["state_progress"]["rate"] >= 0.8
    assert forgetful["metrics"]["state_progress"]["rate"] <= 0.2
    assert forgetful["gate"]["status"] == "failed"
    output = capsys.readouterr().out
    assert "not a STEVO-Bench score" in output
    assert "The gate blocks the release" in output
    assert Path("stevo-demo/runs/forgetful/report.html").resolve(strict=True).as_uri() in output
    assert output.rstrip().endswith("--stevo-outputs=path/to/videos")
