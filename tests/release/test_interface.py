"""The flags, ini keys, fixtures and imports of release 0.1.0. More may be added, and none taken away."""

import argparse
import json
import re
from importlib import import_module
from itertools import product
from pathlib import Path

import pytest

from stevo_plugin.judges import DEFAULT_JUDGE, JudgeSettings, make_judge
from stevo_plugin.voting import Ensemble
from tests.release.stored import (
    RUNS,
    assert_run_holds,
    assert_same_votes,
    read,
    restore,
    run_pytest,
    stevo,
)

# Between them these two hold every option. A switch has the value None.
ESTIMATE = {
    "outputs": "outputs/camera",
    "protocol": "physics",
    "shard": "1/2",
    "camera": "on",
    "judge": "vertex:gemini-3.1-pro-preview",
    "fps": "2",
    "resolution": "high",
    "thinking": "low",
    "rubrics": "rubrics",
    "all-votes": None,
    "overwrite": None,
    "estimate": None,
    "allow-failures": None,
    "budget": "100",
}
GATE = {
    "outputs": "outputs/v2",
    "tasks": "benchmark/tasks",
    "run-dir": "elsewhere",
    "run-name": "named",
    "cache-dir": "runs/.votes",
    "criteria": "state",
    "pattern": "[!k]*",
    "exclude-baseline": None,
    "download-urls": None,
    "criterion-judge": "state=gemini:gemini-3.1-pro-preview",
    "ensemble-size": "1",
    "ensemble-mode": "unanimous",
    "tier": "flex",
    "timeout": "5",
    "offline": None,
    "concurrency": "2",
    "rpm": "100",
    "attempts": "1",
    "prices": "prices.yaml",
    "min": "state_progress=0.9",
    "baseline": "baselines/release.json",
    "gate-metrics": "state_progress",
    "margin": "state_progress=0.1",
    "allow-missing": "1",
    "allow-protocol-change": None,
}
MODES = "{majority,unanimous,unanimous_true}"
FIELDS = (
    "{occlusion_done,trigger_applied,artifact,coherence,state_evol,physical_inaccuracy,control_success,"
    "task_success}"
)
METRICS = (
    "{observation_control,action_control,control_success,physical_plausibility,coherence,state_progress,"
    "task_success,strict_success}"
)
GATE_FLAGS = (
    "--min coherence=0.1 --baseline a --baseline b --gate-metrics coherence --margin coherence=0.1 "
    "--allow-missing 1 --allow-protocol-change"
)
CHECK_FLAGS = (
    "--tasks t --camera {auto,on,off} --protocol {paper,physics} --judge screen --fps 2 --ensemble-size 1 "
    "--resolution low --thinking low --tier flex --prices p --cache-dir c"
)
GENERATE = [
    "--models a b --run_name r --tasks_root t --output_root o --config c --pattern p --workers 2 --overwrite "
    "--n_gpu 2 --verbose --dry-run --seeds 1 2 --keep-existing --send-again --slurm 2 --sbatch a=b "
    "--executor {slurm,local}",
    "--list",
    "--export f.jsonl",
]
# Braces hold the values that a flag takes.
COMMAND_LINES = {
    "stevo_plugin.cli.main": [
        "demo",
        "fetch --tasks t --revision r --workers 2",
        *(f"generate {line}" for line in GENERATE),
        f"check o {CHECK_FLAGS}",
        f"check o {CHECK_FLAGS.replace('--', '--stevo-')}",
        "summarize a b --format {table,markdown,json,csv,rows-csv,rows-jsonl} --judge j",
        "summarize --schema",
        f"summarize a {GATE_FLAGS}",
        f"summarize a {GATE_FLAGS.replace('--', '--stevo-')}",
        "compare a b --seeds n c d --metric coherence --format {table,markdown,csv,json} --judge j "
        "--no-published --allow-protocol-change",
        f"compare a --metric {METRICS}",
        "merge a b --out c",
        "report a --baseline b --copy-videos --judge j --tasks t",
        "review",
        "review a b --tasks t --seed 1 --exclude-baseline --host 127.0.0.1 --port 0 --allow-host localhost",
        "agreement a b --judge j --level 1 --print-human --json f",
        "agreement a --raters llm b",
        "agreement a b --ranking",
        f"agreement a --confusion {FIELDS} --png f --title t",
        "calibrate --judge screen --judge openai:m --fps 1 --fps 2 --resolution low --thinking low "
        "--ensemble-size 1 --clips a b --scenes all --seed 1 --full --protocol {paper,physics} "
        "--criteria state --estimate --budget 1 --tier flex --rubrics r --prices p --concurrency 2 --rpm 9 "
        "--dir d --json f",
    ],
    "eval.eval_cli": [
        "--outputs o --task_root t --run_dir r --workers 2 --pattern p --exclude_baseline --overwrite "
        f"--download_urls --init --ensemble_size 3 --ensemble_mode {MODES} --control --artifact --coherence "
        "--state --physics --control_judge_model m --quality_judge_model m --se_judge_model m "
        "--physics_judge_model m --vlm_provider gemini --judge_vlm_provider p --judge_vlm_model m"
    ],
    "eval.summarize_results": ["--run_dir r --print_llm --print_human --judge j"],
    "eval.human_eval_server": ["--runs_dir r --tasks_dir t --host 127.0.0.1 --port 0 --exclude_baseline"],
    "eval.inter_rater_agreement": ["r --raters llm a"],
    "eval.model_ranking_agreement": ["a b"],
    "eval.analyze_llm_human_agreement": [f"--run_dir a b --metric {FIELDS} --level 1 --output f --title t"],
    "generation.run_world_models": [
        *GENERATE,
        "--m a --r r --t t --out o --c c --p p --w 2 --ov --n 2 --v",
        "--model a --run r --tasks t --output o",
    ],
    "generation.world_models.generate_lingbot_poses": ["", "right-4 --output o"],
    "generation.world_models.precompute_lingbot_actions": [
        "--tasks_root t --output_dir o --model_default right-4 --hyworld_repo h"
    ],
}
OVERRIDES = """
from stevo_plugin.voting import Ensemble

@pytest.fixture(scope="session")
def state_ensemble():
    return Ensemble(AcmeJudge("two"), size=2, mode="unanimous")
"""
OVERRIDE = """
@pytest.fixture(scope="session")
def {}_ensemble(stevo_judges):
    return Ensemble(stevo_judges, size=2, mode="unanimous")
"""


def as_flags(options):
    return [f"--stevo-{name}" + (f"={value}" if value else "") for name, value in options.items()]


def as_ini(options):
    lines = [f"stevo_{name.replace('-', '_')} = {value or 'true'}" for name, value in options.items()]
    Path("pytest.ini").write_text("\n".join(["[pytest]", *lines]))
    return ["--strict-config"]


def script(name, line):
    return import_module(name).main(line.split())


@pytest.mark.parametrize("given", [as_flags, as_ini])
def test_every_pytest_option(given, project):
    restore("runs/.votes")
    estimated = run_pytest(*given(ESTIMATE))
    assert (estimated.exit_code, estimated.items) == (0, {})
    gated = run_pytest(*given(GATE))
    assert (gated.exit_code, len(gated.items)) == (1, 5)
    summary = read("elsewhere/named/summary.json")
    assert summary["metrics"]["state_progress"]["passed"] == 1
    assert [floor["status"] for floor in summary["gate"]["floors"]] == ["failed"]
    assert [each["margin"] for each in summary["gate"]["comparisons"] if each["margin"]] == [0.1]
    assert_same_votes()


def test_items_are_selected_by_marker_and_keyword_and_carry_their_metadata(project):
    restore("runs/.votes")
    report = ["-ppytest_jsonreport", "--json-report", "--json-report-file=report.json"]
    result = run_pytest("--stevo-outputs=outputs/v2", "-m", "state or control", "-k", "ice_curtain", *report)
    assert (result.exit_code, len(result.items)) == (0, 2)
    for item in read("report.json")["tests"]:
        keys = {"task", "scene", "level", "category", "criterion", "verdict", "answers", "tally"}
        assert item["metadata"].keys() >= keys
    assert read("report.json")["stevo"].keys() >= {"metrics", "coverage", "usage", "gate"}


@pytest.mark.parametrize("module", COMMAND_LINES)
def test_every_command_line_is_accepted(module, tmp_path, monkeypatch):
    class Accepted(BaseException):
        pass

    def parse_and_stop(parser, *arguments, **options):
        parse(parser, *arguments, **options)
        raise Accepted

    parse = argparse.ArgumentParser.parse_args
    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    monkeypatch.chdir(tmp_path)
    for line in COMMAND_LINES[module]:
        for words in product(*(re.sub("[{}]", "", word).split(",") for word in line.split())):
            with pytest.raises(Accepted):
                import_module(module).main(list(words))


@pytest.mark.usefixtures("project", "no_pytest_subprocess")
def test_the_eval_scripts_work_on_old_runs():
    restore("runs/.votes", "runs/flat", "runs/camera")
    assert script("eval.eval_cli", "--outputs outputs/camera") == 0
    new, old = read("runs/output_map/summary.json"), read("runs/camera/summary.json")
    assert all(new["metrics"][name]["rate"] == each["rate"] for name, each in old["metrics"].items())
    assert script("eval.eval_cli", "--outputs outputs/v2 --run_dir opened --init") == 0
    assert len(read("opened/output_map/summary.json")["tasks"]) == 7
    assert script("eval.summarize_results", "--run_dir runs/flat --print_llm --print_human") == 0
    assert script("eval.summarize_results", "--run_dir runs/absent") == 1
    assert script("eval.inter_rater_agreement", "runs/flat --raters llm rater1") == 0
    assert script("eval.analyze_llm_human_agreement", "--run_dir runs/flat --metric state_evol") == 0
    assert Path("confusion_state_evol.png").is_file()
    assert_run_holds("flat")


def test_the_generation_scripts_work(project):
    assert script("generation.run_world_models", "--config models.yaml --models absent --run_name r") == 1
    assert stevo("generate --export rows.jsonl") == 0
    rows = read("rows.jsonl")
    assert len(rows) == 7
    assert rows[0].keys() >= {"id", "prompt", "image", "pose", "num_frames"}
    assert script("generation.world_models.generate_lingbot_poses", "right-4 --output one") == 0
    assert script("generation.world_models.precompute_lingbot_actions", "--output_dir all") == 0
    assert {path.name for path in Path("one").iterdir()} >= {"poses.npy", "intrinsics.npy"}
    assert len(list(Path("all").glob("*/poses.npy"))) == 3


def test_overridden_fixtures_decide_who_votes(own_judge):
    others = ("control", "artifact", "coherence", "physics")
    with Path("conftest.py").open("a") as conftest:
        conftest.write(OVERRIDES + "".join(map(OVERRIDE.format, others)))
    arguments = ["--stevo-outputs=outputs/v2", "--stevo-pattern=jug*", "--stevo-all-votes"]
    assert run_pytest(*arguments).items == RUNS["own_judge"]["items"]
    assert run_pytest(*arguments, "--stevo-protocol=physics").exit_code == 1
    asked = [
        "occlusion_done",
        "trigger_applied",
        "artifact",
        "coherence",
        "state_evol",
        "physical_inaccuracy",
    ]
    assert sorted(own_judge()) == sorted([*asked, *asked, "expected_process"])
    protocol = json.dumps(read("runs/output_map/summary.json")["protocol"])
    assert '"two"' in protocol
    assert "gemini" not in protocol


def test_a_judge_and_an_ensemble_show_what_they_showed():
    assert DEFAULT_JUDGE == "gemini:gemini-3.1-pro-preview"
    judge = make_judge("gemini:gemini-4-hydrogen", JudgeSettings(fps=4))
    assert (judge.provider, judge.model, judge.settings.fps) == ("gemini", "gemini-4-hydrogen", 4)
    assert judge.fingerprint() == {"fps": 4, "resolution": None, "thinking": None}
    ensemble = Ensemble(judge, size=5, mode="unanimous")
    assert (ensemble.judges, ensemble.size, ensemble.mode) == ((judge,), 5, "unanimous")
    assert Ensemble([make_judge("screen")]).size == 1
