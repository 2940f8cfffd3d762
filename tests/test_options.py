"""One declaration of each option, and what every way of giving it shares."""

import subprocess
from pathlib import Path

import pytest

from eval import eval_cli
from generation import run_world_models
from stevo_plugin.api import SetupError, evaluate
from stevo_plugin.argument_parser import Parser
from stevo_plugin.cli.main import main
from stevo_plugin.criteria.criterion import MODES
from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.evaluation.settings import read_settings
from stevo_plugin.options import OPTIONS
from stevo_plugin.spelling import AS_KEYWORDS
from tests.support.samples import CHECKOUT


@pytest.fixture(autouse=True)
def in_an_empty_folder(pytester):
    return pytester.path


def refusal(command, capsys):
    try:
        code = main(command.split())
    except SystemExit as stop:
        code = stop.code
    assert code == 4
    return capsys.readouterr().err.splitlines()[-1]


def test_the_keywords_offer_the_products_choices():
    assert OPTIONS["protocol"].choices == tuple(PROTOCOLS)
    assert OPTIONS["ensemble-mode"].choices == tuple(MODES)


def test_values_from_python_and_from_text_are_the_same_settings():
    typed = {"outputs": Path("o"), "criteria": ["state", "control"], "shard": (1, 2), "fps": 2, "sample": 9}
    text = {"outputs": ["o"], "criteria": "control,state", "shard": "1/2", "fps": "2.0", "sample": " 9"}
    settings = read_settings(typed)
    assert settings == read_settings(text)
    assert (settings.shard, settings.judge_settings.fps, settings.concurrency) == ((1, 2), 2, 64)


@pytest.mark.parametrize(
    ("name", "value"),
    [("sample", 0), ("sample", 1.5), ("sample", True), ("budget", "nan"), ("rpm", 0), ("offline", "no")],
)
def test_a_wrong_value_is_refused_by_name(name, value):
    with pytest.raises(SetupError, match=f"--stevo-{name}="):
        read_settings({name: value})


@pytest.mark.parametrize("url", ["s3://team/votes", Path("gs://team/votes")])
@pytest.mark.parametrize("name", [name for name, option in OPTIONS.items() if option.kind == "path"])
def test_a_url_is_no_path(name, url):
    with pytest.raises(SetupError, match=f"--stevo-{name} is a URL"):
        read_settings({name: url})


@pytest.mark.parametrize(
    "command",
    [
        "merge a b --out s3://b/m",
        "twins --out gs://b/t",
        "compare --seeds m s3://b/r",
        "track s3://b --name n",
    ],
)
def test_a_command_takes_no_url_for_a_path(command, capsys):
    assert "is a URL" in refusal(command, capsys)
    assert list(Path().iterdir()) == []


def test_a_url_in_the_ini_file_is_no_path(pytester):
    pytester.makeini("[pytest]\nstevo_cache_dir = s3://team/votes")
    result = pytester.runpytest_inprocess("--stevo-outputs=o")
    assert result.ret == 4
    assert "stevo_cache_dir is a URL" in str(result.stderr)


@pytest.mark.parametrize(
    "command",
    [
        "summarize r --gate-metrics coherence --stevo-gate-metrics task_success",
        "compare r --metric coherence --metric task_success",
        "check o --sample 5 --sample 6",
        "merge a b --out c --out d",
    ],
)
def test_a_command_drops_no_value(command, capsys):
    assert "more than once" in refusal(command, capsys)


def test_pytest_drops_no_value(pytester):
    result = pytester.runpytest_inprocess("--stevo-outputs=o", "--stevo-budget=5", "--stevo-budget", "500")
    assert result.ret == 4
    assert "more than once" in str(result.stderr)


def test_lists_are_joined_and_the_same_value_may_come_twice():
    parser = Parser()
    parser.add_argument("--models", nargs="+", default=["all"])
    parser.add_argument("--name")
    args = parser.parse_args(["--models", "a", "b", "--name=n", "--models", "c", "--name=n"])
    assert (args.models, args.name) == (["a", "b", "c"], "n")


def test_a_message_names_the_option_as_it_was_written(pytester, capsys):
    """The judge finds this fault, far from where the options are read."""
    assert " --fps " in refusal("check --live --fps 9000", capsys)
    assert " --stevo-fps " in refusal("check --live --stevo-fps 9000", capsys)
    with pytest.raises(SetupError, match=r"^fps= "):
        evaluate("o", fps=9000)
    pytester.makeini("[pytest]\nstevo_budget = lots")
    assert "stevo_budget=lots" in str(pytester.runpytest_inprocess("--stevo-outputs=o").stderr)


def test_an_advised_pytest_command_keeps_its_flags():
    advice = "Add --stevo-overwrite or --stevo-sample=5, or run: pytest --stevo-outputs=o --stevo-sample=5"
    spelt = "Add overwrite=True or sample=5, or run: pytest --stevo-outputs=o --stevo-sample=5"
    assert AS_KEYWORDS.of(advice) == spelt


@pytest.mark.parametrize(
    ("given", "run_dir", "passed_on"),
    [
        ([], "runs", []),
        (["--stevo-run-name=two"], "runs", ["--stevo-run-name=two"]),
        (["my runs", "-k", "ice or jug"], "my runs", ["-k", "ice or jug"]),
        (["--stevo-run-dir=other"], "other", []),
    ],
)
def test_the_script_passes_flags_on(tmp_path, monkeypatch, given, run_dir, passed_on):
    python = tmp_path / "python"
    python.write_text('#!/bin/sh\n[ "$1" = -c ] || printf "%s\\n" "$@"\n')
    python.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    command = ["bash", CHECKOUT / "run_eval.sh", "videos", *given]
    arguments = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert [each for each in arguments if "run-dir" in each] == [f"--stevo-run-dir={run_dir}"]
    assert arguments[len(arguments) - len(passed_on) :] == passed_on


def test_the_references_commands_take_the_last_of_a_repeated_flag(monkeypatch):
    asked = []
    monkeypatch.setattr(eval_cli, "_run", lambda args: asked.append(args.workers) or 0)
    monkeypatch.setattr(run_world_models.command, "run", lambda args: asked.append(args.models) or 0)
    assert eval_cli.main(["--outputs=o", "--workers=8", "--workers=2"]) == 0
    assert run_world_models.main(["--models", "a", "b", "--models", "c"]) == 0
    assert asked == [2, ["c"]]
