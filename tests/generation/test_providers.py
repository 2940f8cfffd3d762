"""What each real SDK sends, and what is made of the replies."""

import base64
import copy
import io
import json
from functools import reduce
from operator import getitem

import google.auth
import pytest
from google.auth.exceptions import DefaultCredentialsError
from google.oauth2.credentials import Credentials
from PIL import Image

from tests.support.judge_services.calls import Rejected
from tests.support.judge_services.http import HttpResponse
from tests.support.video_server import KEY, PROVIDERS, check_omni, check_veo, check_videos_form, http_error

each_provider = pytest.mark.parametrize("provider", PROVIDERS)


@each_provider
def test_a_run_leaves_videos_a_map_and_a_manifest_but_no_key(project, server, video, provider):
    server.job_seconds = 25
    project.set_up(server.entry(provider), "cup", "ice")
    assert project.run() == 0
    assert project.map == {"cup": "cup.mp4", "ice": "ice.mp4"}
    assert (project.folder / "m_output_map_r.json").is_file()
    assert project.video("cup") == video
    assert [job.polls for job in server.jobs] == [4, 4]
    assert project.manifest[None]["settings"]["provider"] == provider
    assert project.manifest["ice"]["prompt"] == "Show ice."
    assert project.manifest["ice"]["job_id"].endswith("job1")
    assert server.keys == {KEY}
    assert KEY.encode() not in project.written()


def test_veo_is_sent_the_frame_unchanged_with_the_published_settings(project, server):
    project.set_up(server.entry("google_veo", seconds=6), "cup")
    assert project.run("--seeds", "7") == 0
    [job] = server.jobs
    assert job.prompt == "Show cup."
    assert job.image == (project.tasks / "cup" / "cup_init_frame.png").read_bytes()
    expected = {
        "sampleCount": 1,
        "durationSeconds": 6,
        "aspectRatio": "16:9",
        "resolution": "720p",
        "seed": 7,
    }
    assert job.request["parameters"] == expected


def test_veo_with_only_an_api_key_points_to_omni(project, server):
    project.set_up(server.entry("google_veo", project=None, api_key_env="VIDEO_KEY"), "cup")
    assert project.run() == 1
    assert "Veo needs Vertex" in project.said
    assert "`omni`" in project.said
    assert server.steps == []


def test_veo_uses_default_credentials_and_explains_their_absence(project, server, monkeypatch):
    def absent(scopes):
        raise DefaultCredentialsError

    project.set_up(server.entry("google_veo", access_token_env=None), "cup")
    monkeypatch.setattr(google.auth, "default", absent)
    assert project.run() == 1
    assert "gcloud auth application-default login" in project.said
    monkeypatch.setattr(google.auth, "default", lambda scopes: (Credentials(KEY), "p"))
    assert project.run() == 0


def test_veo_is_called_ready_only_with_credentials_in_sight(project, server, monkeypatch):
    def listed():
        assert project.run("--list") == 0
        return project.said.splitlines()[-1].strip()

    monkeypatch.setattr(google.auth, "default", lambda scopes: pytest.fail("credentials were looked up"))
    monkeypatch.setenv("CLOUDSDK_CONFIG", str(project.root))
    project.set_up(server.entry("google_veo", access_token_env=None), "cup")
    assert listed().startswith("m: may not be ready. No Google Cloud credentials")
    assert (project.run("--models", "all"), server.steps) == (1, [])
    assert "Skipping m: No Google Cloud credentials" in project.said
    (project.root / "application_default_credentials.json").touch()
    assert listed() == "m: ready"
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "absent.json")
    assert listed().startswith("m: not ready. GOOGLE_APPLICATION_CREDENTIALS is not the path")


def test_omni_is_asked_for_one_shot_and_the_added_words_are_recorded(project, server):
    project.set_up(server.entry("google_omni"), "cup")
    assert project.run("--seeds", "3") == 0
    [job] = server.jobs
    project.folder = project.folder.with_name("m_r_seed3")
    added = project.manifest["cup"]["added_words"]
    assert "one continuous shot" in added
    assert job.prompt == f"Show cup. {added}"
    assert job.request["background"] is True
    assert job.request["generation_config"] == {"seed": 3, "video_config": {"task": "image_to_video"}}
    assert job.request["response_format"]["duration"] == "8s"


def test_a_blank_suffix_sends_the_prompt_alone(project, server):
    project.set_up(server.entry("google_omni", prompt_suffix=""), "cup")
    assert project.run() == 0
    assert server.jobs[0].prompt == "Show cup."


def test_omni_downloads_a_file_once_it_is_active(project, server, video):
    server.omni_by_uri = True
    project.set_up(server.entry("google_omni"), "cup")
    assert project.run() == 0
    assert server.steps == ["create", "poll", "file", "poll", "file", "download"]
    assert project.video("cup") == video


def test_omni_may_answer_the_create_with_the_video_itself(project, server, video):
    content = [{"type": "video", "mime_type": "video/mp4", "data": base64.b64encode(video).decode()}]
    reply = {"id": "i1", "status": "completed", "steps": [{"type": "model_output", "content": content}]}
    server.fail("create", HttpResponse(200, reply))
    project.set_up(server.entry("google_omni"), "cup")
    assert (project.run(), project.video("cup"), server.steps) == (0, video, ["create"])


@pytest.mark.parametrize("status", ["budget_exceeded", "requires_action"])
def test_omni_is_polled_only_while_its_job_runs(project, server, status):
    server.fail("poll", HttpResponse(200, {"id": "job0", "status": status}))
    project.set_up(server.entry("google_omni"), "cup")
    assert (project.run(), server.steps) == (1, ["create", "poll"])
    assert status in project.manifest["cup"]["failures"][0]["reason"]


def test_a_frame_is_typed_by_its_content_and_a_missing_one_is_noted(project, server):
    project.set_up(server.entry("google_omni"), "cup", "ice")
    Image.new("RGB", (8, 8)).save(project.tasks / "cup" / "cup_init_frame.png", "JPEG")
    (project.tasks / "ice" / "ice_init_frame.png").unlink()
    assert project.run() == 0
    assert server.jobs[0].request["input"][0]["content"][0]["mime_type"] == "image/jpeg"
    assert server.jobs[1].image is None
    assert "No initial frame, which judging needs, for: ice" in project.said


def test_sora_gets_the_frame_padded_to_its_size_not_stretched(project, server):
    project.set_up(server.entry("openai_sora", extra_body={"fps": 16, "lora": {"scale": 1}}), "cup")
    Image.new("RGB", (50, 50), "white").save(project.tasks / "cup" / "cup_init_frame.png")
    assert project.run("--seeds", "5") == 0
    [job] = server.jobs
    sent = Image.open(io.BytesIO(job.image))
    assert (sent.size, sent.getbbox()) == ((128, 72), (28, 0, 100, 72))
    assert json.loads(job.request.pop("lora")) == {"scale": 1}
    expected = {"prompt": "Show cup.", "model": "served", "seconds": "8", "size": "128x72"}
    assert job.request == {**expected, "fps": "16", "seed": "5"}


def test_a_keyless_video_server_never_sees_the_judges_key(project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-judges-own-key")
    project.set_up(server.entry("openai_sora", api_key_env=None, prompt_field="camera_WM"), "cup")
    assert project.run() == 0
    assert server.keys == {"none"}
    assert server.jobs[0].prompt == project.manifest["cup"]["added_words"] != ""


@pytest.mark.parametrize(
    ("provider", "advice"),
    [
        ("google_veo", "-preview"),
        ("google_omni", "current Omni model"),
        ("openai_sora", "vLLM-Omni or SGLang"),
    ],
)
def test_a_404_is_explained_and_stops_the_run(project, server, provider, advice):
    server.fault = lambda step: http_error(404)
    project.set_up(server.entry(provider), "cup", "ice")
    assert project.run() == 1
    assert advice in project.said
    assert server.steps == ["create"]


@each_provider
def test_a_bad_key_stops_the_run_and_its_echo_is_hidden(project, server, monkeypatch, provider):
    monkeypatch.setenv("VIDEO_KEY", "a-mistyped-key-0123")
    project.set_up(server.entry(provider), "cup", "ice")
    assert project.run() == 1
    assert server.steps == ["create"]
    assert "Incorrect API key provided: [key]" in project.said
    assert b"a-mistyped-key" not in project.written()


@each_provider
@pytest.mark.parametrize("key", [f"{KEY}\u200b", f"{KEY}\nmore"])
def test_a_key_with_a_stray_character_is_refused_before_any_job(project, server, monkeypatch, provider, key):
    monkeypatch.setenv("VIDEO_KEY", key)
    project.set_up(server.entry(provider), "cup")
    assert (project.run(), project.folder.exists()) == (1, False)
    assert "VIDEO_KEY holds a character that no key has" in project.said


def test_a_key_deep_in_the_extra_fields_is_sent_but_not_stored(project, server):
    project.set_up(server.entry("openai_sora", extra_body={"lora": [{"hf_token": "hf_nested_0"}]}), "cup")
    assert project.run() == 0
    assert "hf_nested_0" in server.jobs[0].request["lora"]
    assert b"hf_nested_0" not in project.written()


def test_an_address_that_the_sdk_cannot_take_is_a_message(project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:PORT/v1")
    project.set_up(server.entry("openai_sora", base_url=None), "cup")
    assert project.run() == 1
    assert "could not be set up (InvalidURL" in project.said


def test_a_long_error_leaves_room_for_the_advice(project, server):
    server.fail("create", http_error(502, "bad gateway " * 200))
    project.set_up(server.entry("openai_sora"), "cup")
    assert project.run() == 1
    assert project.said.endswith("Otherwise add --send-again.\n")


@each_provider
def test_a_job_without_a_video_is_recorded_with_its_reason(project, server, provider):
    server.outcomes = ["filtered", "failed", "empty"]
    project.set_up(server.entry(provider), "a", "b", "c", "d")
    assert project.run() == 1
    assert project.mapped() == {"d"}
    summary = project.said.partition("3 of 4 videos FAILED")[2]
    for task_id, reason in {"a": "unsafe words", "b": "out of luck", "c": "no video"}.items():
        assert reason in project.manifest[task_id]["failures"][0]["reason"]
        assert reason in summary
    assert project.run() == 0
    assert len(server.jobs) == 7


def test_retries_of_a_filtered_job_are_limited_and_recorded(project, server):
    server.outcomes = ["filtered", "video", "filtered", "filtered"]
    project.set_up(server.entry("google_veo", retries=1), "a", "b")
    assert project.run() == 1
    assert project.mapped() == {"a"}
    assert [len(project.manifest[each]["failures"]) for each in "ab"] == [1, 2]
    assert len(server.jobs) == 4


def test_veo_has_a_location_of_its_own_and_a_404_names_the_one_used(project, server, monkeypatch):
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "global")
    server.fail("create", http_error(404))
    project.set_up(server.entry("google_veo"), "cup", "ice")
    assert project.run() == 1
    assert "in the location global. Veo is served from us-central1: set STEVO_VEO_LOCATION" in project.said
    monkeypatch.setenv("STEVO_VEO_LOCATION", "us-central1")
    assert [project.run("--pattern", "cup"), project.run("--set", "location=us-east4")] == [0, 0]
    assert [project.manifest[each]["job_id"].split("/")[3] for each in ("cup", "ice")] == [
        "us-central1",
        "us-east4",
    ]


@pytest.mark.parametrize(
    ("provider", "check", "places"),
    [
        ("google_veo", check_veo, [[], ["parameters"], ["instances", 0], ["instances", 0, "image"]]),
        (
            "google_omni",
            check_omni,
            [[], ["response_format"], ["generation_config", "video_config"], ["input", 0, "content", 0]],
        ),
        ("openai_sora", check_videos_form, [[]]),
    ],
)
def test_the_stand_in_refuses_a_field_that_the_vendor_does_not_know(project, server, provider, check, places):
    project.set_up(server.entry(provider), "cup")
    assert project.run() == 0
    for place in places:
        request = copy.deepcopy(server.jobs[0].request)
        reduce(getitem, place, request)["madeUp"] = 1
        with pytest.raises(Rejected, match="madeUp"):
            check(request)
