import io
import json
import os
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest

from generation.stevo_generation.pipeline import generate
from generation.stevo_generation.progress import ProgressLines
from stevo_plugin.benchmark.camera_path import camera_to_world
from stevo_plugin.benchmark.manifest import read_generator
from stevo_plugin.benchmark.poses import parse_pose
from stevo_plugin.benchmark.selection import sample_ids
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.cli.main import main as stevo
from stevo_plugin.probes.simulated import write_simulated_tasks
from stevo_plugin.probes.sources import SCENES
from tests.support.samples import CHECKOUT, write_video

SIMULATED = {"type": "simulated", "behaviour": "faithful"}


def test_the_shortest_prefixes_of_the_references_flags_still_work(project, repository):
    project.set_up(repository.wrapper(), "cup", "ice")
    flags = "--m m --r r --t tasks --ou outputs --p c* --w 2 --ov --n 1 --v --c models.yaml"
    assert (project.main(*flags.split()), project.mapped()) == (0, {"cup"})


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--models", "nope"], "no model 'nope'. Choose from: m"),
        (["--config", "absent.yaml"], "absent.yaml does not exist"),
        (["--pattern", "z*"], "No task's id matches"),
        (["--tasks_root", "absent"], "does not exist"),
        (["--run_name", "../up"], "cannot be part of a folder's name"),
        (["--output_root", "models.yaml"], "Cannot write to"),
        (["--sbatch", "partition=gpu"], "--slurm N"),
    ],
)
def test_the_published_command_exits_with_1_on_a_wrong_set_up(project, repository, flags, complaint):
    project.set_up(repository.wrapper(), "cup")
    assert (project.run(*flags), repository.calls()) == (1, [])
    assert complaint in project.said


def test_stevo_generate_tells_failed_videos_from_a_wrong_set_up(project, repository):
    project.set_up(repository.wrapper(), "cup", "ice")
    repository.on("ice", "exit 1")
    flags = (["--pattern", "cup"], [], ["--models", "nope"])
    assert [stevo(["generate", *project.arguments(*each)]) for each in flags] == [0, 1, 4]


def test_a_missing_key_is_found_before_any_model_runs(project, repository, server):
    project.set_up({}, "cup")
    project.configure(m=repository.wrapper(), paid=server.entry("google_omni", api_key_env="UNSET_KEY"))
    assert (project.run("--models", "m", "paid"), repository.calls()) == (1, [])
    assert "Set UNSET_KEY" in project.said


def test_an_unfinished_entry_stops_only_a_run_that_needs_it(project, repository):
    project.set_up({}, "cup")
    project.configure(m=repository.wrapper(extra_args={}), later={"type": "local", "repo_path": ""})
    for flags, code in [([], 0), (["--models", "later"], 1), (["--models", "all"], 1), (["--list"], 1)]:
        assert project.run(*flags) == code
        assert "model 'later', field 'repo_path': add it" in project.said


def test_stevo_generate_works_with_the_users_own_generation_package_on_the_path(project):
    project.set_up({"type": "python", "entry": "generation:make"}, "cup")
    (project.root / "generation").mkdir()
    (project.root / "generation" / "__init__.py").write_text(PYTHON_MODEL)
    script = "import sys; from stevo_plugin.cli.main import main; sys.exit(main())"
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([".", str(CHECKOUT)])}
    subprocess.run(
        [sys.executable, "-c", script, "generate", *project.arguments()], env=environment, check=True
    )
    assert project.mapped() == {"cup"}


def test_an_unknown_prompt_field_is_refused(project, repository):
    project.set_up(repository.wrapper(prompt_field="video_wm"), "cup")
    assert project.run() == 1
    assert "no `prompts.video_wm`. Choose from: camera_WM, video_WM" in project.said


def test_list_says_what_each_shipped_model_lacks(project, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "any")
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert project.main("--list") == 0
    lines = dict(line.strip().split(": ", 1) for line in project.said.splitlines()[1:])
    assert [name for name, state in lines.items() if state == "ready"] == ["omni"]
    for name, fix in {"veo": "GOOGLE_CLOUD_PROJECT", "sora": "base_url", "wan22": "repo_path"}.items():
        assert fix in lines[name]


def test_a_registry_at_the_references_path_comes_before_the_shipped_one(project, repository):
    project.set_up(repository.wrapper())
    (project.root / "generation/configs").mkdir(parents=True)
    (project.root / "models.yaml").rename(project.root / "generation/configs/models.yaml")
    assert project.main("--list") == 0
    assert project.said.splitlines()[1:] == ["  m: ready"]


def test_all_runs_the_ready_models_and_names_the_rest(project, repository):
    project.set_up({}, "cup")
    project.configure(m=repository.wrapper(), sim=SIMULATED, broken=repository.wrapper(script="absent.sh"))
    assert project.run("--models", "all") == 0
    assert [path.name for path in (project.root / "outputs").iterdir()] == ["m_r"]
    assert "Skipping sim: It draws only simulated tasks" in project.said
    assert "Skipping broken:" in project.said
    project.configure(sim=SIMULATED)
    assert project.run("--models", "all") == 1


def test_a_dry_run_prices_what_is_missing_and_needs_no_key(project, server, monkeypatch):
    monkeypatch.delenv("VIDEO_KEY")
    project.set_up(server.entry("google_veo"), "cup", "ice", "jar")
    write_video(project.folder / "jar.mp4")
    assert project.run("--dry-run") == 0
    assert "1 adopt, 2 generate. About $1.60.\n  generate cup\n  generate ice\n  adopt jar\n" in project.said
    assert (server.steps, [path.name for path in project.folder.iterdir()]) == ([], ["jar.mp4"])
    project.set_up(server.entry("openai_sora"))
    assert project.run("--dry-run") == 0
    assert "Price unknown" in project.said


def test_each_seed_has_a_folder_and_a_map_of_its_own(project, repository):
    project.set_up(repository.wrapper(seed_flag="--base_seed"), "cup")
    repository.heed_seed("cup")
    assert project.run("--seeds", "0", "1") == 0
    maps = sorted(str(path.relative_to(project.root)) for path in project.root.glob("outputs/*/*.json"))
    assert maps == [f"outputs/m_r_seed{seed}/m_output_map_r_seed{seed}.json" for seed in "01"]
    assert sorted(call.split("\0")[-3:-1] for call in repository.calls()) == [
        ["--base_seed", "0"],
        ["--base_seed", "1"],
    ]


def test_the_flat_list_is_exported_for_a_text_or_a_camera_model(project):
    project.set_up({}, "cup_curtain", "cup_lightoff", pose="left-2", trigger="Pour.")
    assert project.main("--tasks_root", "tasks", "--export", "text.jsonl") == 0
    rows = [json.loads(line) for line in (project.root / "text.jsonl").read_text().splitlines()]
    assert [(row["prompt"], row["pose"]) for row in rows] == [
        ("Show cup_curtain.", None),
        ("Show cup_lightoff.", None),
    ]
    assert project.main("--tasks_root", "tasks", "--models", "gen3c", "--export", "camera.json") == 0
    image = str(project.tasks / "cup_curtain" / "cup_curtain_init_frame.png")
    row = {"id": "cup", "prompt": "Pour.", "image": image, "pose": "left-2", "num_frames": 9}
    [exported] = json.loads((project.root / "camera.json").read_text())
    assert exported.pop("task")["prompts"]["camera_WM"] == "Pour."
    np.testing.assert_allclose(exported.pop("cameras"), camera_to_world(parse_pose("left-2")), atol=1e-6)
    assert exported == row


def test_the_time_left_goes_by_the_videos_made_not_the_failures():
    output = io.StringIO()
    progress = ProgressLines(output, clock=iter([0, 0, 600]).__next__)
    progress.start(12)
    progress.finished("a", "FAILED")
    progress.finished("b", "done", made=True)
    assert output.getvalue() == "[1/12] a: FAILED\n[2/12] b: done (about 1 h 40 min left)\n"


def test_the_simulated_models_go_through_the_same_pipeline(project):
    write_simulated_tasks(project.tasks, only=[(next(iter(SCENES)), "darkness")])
    project.folder = generate(
        "sim_forgetful", tasks_root=project.tasks, output_root=project.root, run_name="r"
    )
    [task] = project.tasks.iterdir()
    assert (project.folder.name, project.mapped()) == ("sim_forgetful_r", {task.name})
    assert project.manifest[task.name]["settings"] == {"behaviour": "forgetful"}


def test_the_help_spells_flags_with_hyphens(project, capsys):
    with pytest.raises(SystemExit):
        project.main("--help")
    flags = set(re.findall(r"--[\w-]+", capsys.readouterr().out))
    assert {"--run-name", "--tasks-root", "--output-root", "--n-gpu"} <= flags
    assert [flag for flag in flags if "_" in flag] == []


def test_flags_take_hyphens_and_underscores_alike(project, repository):
    project.set_up(repository.wrapper(), "cup")
    flags = "--models m --config models.yaml --run-name r --tasks-root=tasks --output-root out --n-gpu 2"
    assert (project.main(*flags.split(), "--dry_run"), repository.calls()) == (0, [])
    assert project.main(*flags.split()) == 0
    assert ((project.root / "out/m_r/cup.mp4").exists(), repository.arguments("cup")[-1]) == (True, "2")


def test_the_published_command_takes_the_references_abbreviations(project, repository):
    project.set_up(repository.wrapper(), "cup")
    assert project.main(*shlex.split("--mod m --conf models.yaml --run r --tasks=tasks --n 2")) == 0
    assert project.mapped() == {"cup"}


def test_a_sample_is_generated_exported_and_passed_on_to_judging(project, repository):
    project.set_up(repository.wrapper(), *"abcd")
    sample = set(sample_ids(load_tasks(project.tasks), 2, camera=False))
    assert (project.run("--sample", "2"), project.mapped(), project.manifest[None]["sample"]) == (
        0,
        sample,
        2,
    )
    assert "--stevo-sample=2" in project.said
    assert project.run("--sample", "2", "--export", "rows.json") == 0
    assert {row["id"] for row in json.loads((project.root / "rows.json").read_text())} == sample


def test_set_changes_the_checkpoint_for_one_run(project, repository):
    project.set_up(repository.wrapper(extra_args="--ckpt={checkpoint}"), "cup")
    assert project.run() == 1
    assert "--set checkpoint=PATH" in project.said
    assert project.run("--set", "checkpoint=a b/010", "--set", "step=10") == 0
    assert repository.arguments("cup")[-1] == "--ckpt=a b/010"
    assert [read_generator(project.folder)[key] for key in ("checkpoint", "step")] == ["a b/010", 10]
    assert project.run("--set", "checkpoint=other", "--set", "step=10") == 1
    assert "differ from this run in checkpoint" in project.said


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--set", "checkpoint"], "KEY=VALUE"),
        (["--set", "ckpt=a"], "has no field 'ckpt'"),
        (["--set", "fps=8"], "has no field 'fps'"),
        (["--set", "n_gpu=many"], "field 'n_gpu'"),
        (["--set", "extra_args=[a"], "not valid YAML"),
        (["--set", "step=1", "--models", "all"], "Name them"),
    ],
)
def test_a_wrong_set_is_refused(project, repository, flags, complaint):
    project.set_up(repository.wrapper(), "cup")
    assert (project.run(*flags), repository.calls()) == (1, [])
    assert complaint in project.said


PYTHON_MODEL = """
import pathlib, numpy
with open("loads", "a") as file:
    file.write("x")

def make(request):
    pathlib.Path("asked").write_text(repr((request.seed, request.checkpoint, request.settings)))
    return numpy.full((4, 16, 16, 3), request.seed / 10)
"""


@pytest.fixture
def python_model(project, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (project.root / "own_model.py").write_text(PYTHON_MODEL)
    project.set_up({"type": "python", "entry": "own_model:make", "settings": {"steps": 4}}, "cup", "ice")
    yield
    sys.modules.pop("own_model", None)


def test_a_python_model_is_loaded_once_and_only_when_there_is_work(project, python_model):
    flags = ["--set", "checkpoint=500", "--set", "settings.ratio=16:9", "--set", "settings.cfg=4.5"]
    assert [project.run("--dry-run"), project.run("--list"), "own_model" in sys.modules] == [0, 0, False]
    assert project.run(*flags, "--seeds", "1", "2") == 0
    assert (project.root / "asked").read_text() == "(2, '500', {'steps': 4, 'ratio': '16:9', 'cfg': 4.5})"
    del sys.modules["own_model"]
    assert (project.run(*flags, "--seeds", "1", "2"), (project.root / "loads").read_text()) == (0, "x")


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ("own_model.py", "write module:function"),
        ("own_model.py:make", "with no folder and no .py"),
        ("absent:make", "No module 'absent'"),
        ("own_model:absent", "has no attribute 'absent'"),
        ("sys:exit", "called sys.exit"),
        ("own_model:numpy", "is a module, not a function"),
    ],
)
def test_a_wrong_entry_names_its_cause(project, python_model, entry, complaint):
    assert stevo(["generate", *project.arguments("--set", f"entry={entry}")]) == 4
    assert complaint in project.output()
