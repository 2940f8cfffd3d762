"""What the manifest tells judging and tracking about the generator."""

import json
import os
import shutil

import pytest

from stevo_plugin.benchmark.findings import VideosUnmade
from stevo_plugin.benchmark.manifest import generation_finding, generation_state, read_generator
from stevo_plugin.benchmark.submission import load_submission
from stevo_plugin.errors import SetupError
from tests.support.samples import write_video


def write_claim(folder, *ids):
    claim = folder / ".generation" / "claims" / "other.json"
    claim.parent.mkdir(parents=True, exist_ok=True)
    claim.write_text(json.dumps({"machine": "another", "pid": 1, "ids": ids}))
    return claim


def write_released_manifest(folder, *lines):
    settings = {"extra_args": ["--header", "Authorization: Bearer open-sesame"]}
    header = {"schema_version": 1, "model": "m", "seed": 4, "camera": False, "settings": settings}
    write_video(folder / "cup.mp4")
    (folder / "stevo_manifest.jsonl").write_text(
        "".join(f"{json.dumps(each)}\n" for each in (header, *lines))
    )


def test_a_folder_with_no_manifest_has_no_generator_and_no_state(tmp_path):
    for folder in (tmp_path, tmp_path / "absent"):
        assert {read_generator(folder), generation_state(folder), generation_finding(folder)} == {None}


@pytest.mark.parametrize(("added_words", "own"), [("", None), ("One shot.", False)])
def test_a_released_manifest_gives_what_it_knows_but_no_key(tmp_path, added_words, own):
    made = {"id": "cup", "file": "cup.mp4", "added_words": added_words}
    write_released_manifest(tmp_path, made)
    assert read_generator(tmp_path) == {
        "model": "m",
        "settings": {"extra_args": ["--header", "Authorization: Bearer [key]"]},
        "checkpoint": None,
        "step": None,
        "seed": 4,
        "benchmark_prompts": own,
    }
    assert generation_state(tmp_path) == "finished"
    write_released_manifest(tmp_path, made, {"id": "ice", "file": None, "failures": [{"reason": "No luck."}]})
    assert generation_state(tmp_path) == "failed"
    assert generation_finding(tmp_path) == VideosUnmade(str(tmp_path), ("ice",), "No luck.")
    (tmp_path / "output_map.json").write_text("{}")
    with pytest.raises(SetupError, match=r"^The generator of .* No luck"):
        load_submission(tmp_path, {})


def test_another_machines_run_is_running_until_its_claim_lapses_and_then_has_failed(project, repository):
    project.set_up(repository.wrapper(), "cup", "ice")
    assert (project.run("--pattern", "cup"), generation_state(project.folder)) == (0, "finished")
    claim = write_claim(project.folder, "ice")
    assert generation_state(project.folder) == "running"
    assert generation_finding(project.folder).kind == "generator_running"
    os.utime(claim, (0, 0))
    assert generation_state(project.folder) == "failed"
    assert (project.run(), generation_state(project.folder)) == (0, "finished")


def test_a_copy_is_finished_only_if_it_was_taken_after_the_end_and_has_every_video(project, repository):
    repository.on("ice", 'cp ../outputs/m_r/cup.mp4 ../outputs/m_r/*.jsonl early; cp video.mp4 "$output"')
    (repository.path / "early").mkdir()
    project.set_up(repository.wrapper(), "cup", "ice")
    assert project.run() == 0
    shutil.rmtree(project.folder / ".generation")
    assert [generation_state(each) for each in (repository.path / "early", project.folder)] == [
        "failed",
        "finished",
    ]
    (project.folder / "ice.mp4").unlink()
    assert generation_state(project.folder) == "failed"


@pytest.mark.parametrize(
    ("fields", "own"),
    [
        ({}, True),
        ({"prompt_field": "camera_WM"}, False),
        ({"prompt_field": "camera_WM", "camera_control_field": "lingbot"}, True),
        ({"camera_control_field": "lingbot"}, False),
        ({"benchmark_prompts": False}, False),
    ],
)
def test_only_the_prompt_for_its_kind_of_model_is_the_benchmarks_own(project, repository, fields, own):
    project.set_up(repository.wrapper(**fields), "cup", trigger="Pour.")
    assert (project.run(), read_generator(project.folder)["benchmark_prompts"]) == (0, own)


def test_added_words_are_not_the_benchmarks_and_an_adopted_videos_prompt_is_unknown(project, server):
    project.set_up(server.entry("openai_sora"), "cup")
    write_video(project.folder / "cup.mp4")
    assert (project.run(), read_generator(project.folder)["benchmark_prompts"]) == (0, None)
    project.set_up(server.entry("openai_sora", prompt_suffix="Slowly."))
    assert (project.run("--overwrite"), read_generator(project.folder)["benchmark_prompts"]) == (0, False)
