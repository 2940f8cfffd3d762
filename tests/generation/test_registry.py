import pytest
import yaml

from generation.stevo_generation.registry import SHIPPED_CONFIG, load_registry
from stevo_plugin.errors import SetupError

# Every field that the reference reads, with the nulls and blanks that its files have.
REFERENCE_STYLE = """\
models:
  veo:
    type: api
    provider: google_veo
    api_key_env: GOOGLE_API_KEY
    model_id: veo-3.1-fast-generate-preview
    prompt_field: video_WM
    camera_control_field: null
    seconds: 8
    size: 720p
    poll_interval: 10
    timeout: 600
    rpm_limit: 5
  sora:
    type: api
    provider: openai_sora
    api_key_env: SORA_API_KEY
    model_id: sora-2-pro
    seconds: "4"
    size: "1280x720"
    rpm_limit: null
  LingBot:
    type: local
    runner_class: lingbot
    lingbot_actions_root: generation/world_models/lingbot_actions
    repo_path: /path/to/modèle [v2]
    script: run_single.sh
    extra_args: []
    prompt_field: camera_WM
    camera_control_field: lingbot
    camera_control_default: "s-3, right-10, left-20, right-10"
    n_gpu: 8
    gpu_per_task: null
    verbose: false
    torchrun_path: torchrun
    daemon_script: generate_daemon.py
    daemon_args: ["--few_step", true, --steps, 4]
    rpm_limit: null
"""
API = {"type": "api", "provider": "openai_sora", "model_id": "x"}
LOCAL = {"type": "local", "repo_path": "."}


def load(folder, text, encoding="utf-8", name="models.yaml"):
    (folder / name).write_bytes(text.encode(encoding))
    return load_registry(folder / name)


def test_the_shipped_registry_has_the_benchmarks_models():
    registry = load_registry(SHIPPED_CONFIG)
    cameras = {name for name, model in registry.models.items() if model.camera}
    assert cameras == {"HY-WorldPlay", "LingBot", "gen3c"}
    others = {
        "veo",
        "sora",
        "sora_pro",
        "omni",
        "wan22",
        "HunyuanVideo15",
        "cogvideox",
        "sim_faithful",
        "sim_forgetful",
        "sim_timed",
    }
    assert set(registry.models) == cameras | others
    assert [registry.model(name).model_id for name in ("sora", "sora_pro")] == ["sora-2", "sora-2-pro"]
    assert registry.notices == ()


def test_a_file_written_for_the_reference_loads_unchanged(tmp_path):
    registry = load(tmp_path, REFERENCE_STYLE)
    lingbot = registry.model("LingBot")
    assert (lingbot.daemon_args, lingbot.lingbot_motion) == (
        ("--few_step", "true", "--steps", "4"),
        "published",
    )
    assert (registry.model("sora").seconds, registry.model("veo").rpm_limit, registry.notices) == (4, 5, ())


@pytest.mark.parametrize(
    ("text", "encoding", "name"),
    [
        (REFERENCE_STYLE, "utf-8-sig", "models.yaml"),
        (REFERENCE_STYLE.replace("\n", "\r\n"), "utf-16", "models.yml"),
        (
            REFERENCE_STYLE.replace("\n", "  \n").replace("type: api", '"type ": " api "'),
            "utf-8",
            "my [1].yaml",
        ),
        (REFERENCE_STYLE.replace("n_gpu: 8", 'n_gpu: "8"').replace("null", "None"), "utf-8", "models.yaml"),
        (REFERENCE_STYLE.replace("/path/to/", "\\path\\to\\"), "utf-8", "models.yaml"),
    ],
    ids=["bom", "utf-16 and crlf", "stray spaces", "quoted number", "backslashes"],
)
def test_ordinary_files_read_as_the_clean_one(tmp_path, text, encoding, name):
    assert load(tmp_path, text, encoding, name).models == load(tmp_path, REFERENCE_STYLE).models


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        (None, "write its fields under it"),
        ({"type": "remote"}, "field 'type': write one of api, local"),
        ({"type": "local"}, "field 'repo_path': add it"),
        ({**API, "provider": "runway"}, "field 'provider'.*google_omni"),
        ({**API, "second": 4}, "field 'second'.*Did you mean 'seconds'"),
        ({**API, "timeout": float("nan")}, "field 'timeout'"),
        ({**API, "size": "big"}, "field 'size'.*1280x720"),
        ({**API, "base_url": "localhost:8000"}, "field 'base_url'"),
        ({**API, "base_url": "http://HOST:PORT/v1"}, "field 'base_url'"),
        ({**API, "prompt_suffix": "None"}, "field 'prompt_suffix'.*to add nothing"),
        ({**API, "camera_control_field": "lingbot"}, "remove `camera_control_field`"),
        ({**LOCAL, "n_gpu": 0}, "field 'n_gpu'"),
        ({**LOCAL, "extra_args": "--name 'open"}, "field 'extra_args'"),
        ({**LOCAL, "daemon_args": {"steps": 4}}, "field 'daemon_args'"),
        ({**LOCAL, "camera_control_default": "turn"}, "field 'camera_control_default'.*not a move"),
    ],
)
def test_a_mistake_names_its_model_and_field(tmp_path, entry, complaint):
    with pytest.raises(SetupError, match=f"model 'mine'.*{complaint}"):
        load(tmp_path, yaml.safe_dump({"models": {"mine": entry}}))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "lists no models"),
        ("veo: {type: api}", "lists no models"),
        (REFERENCE_STYLE + "  veo: {}\n", "'veo' more than once"),
        ("models: {../up: {type: local, repo_path: .}}", "choose another name"),
    ],
)
def test_a_file_of_the_wrong_shape_is_refused(tmp_path, text, complaint):
    with pytest.raises(SetupError, match=complaint):
        load(tmp_path, text)


@pytest.mark.parametrize("key", ["sk-0123456789", "hf_0123456789abcdefghijABCDEFGHIJklmn"])
def test_a_key_in_place_of_its_variable_is_refused_without_showing_it(tmp_path, key):
    with pytest.raises(SetupError, match="never the key itself") as raised:
        load(tmp_path, yaml.safe_dump({"models": {"mine": {**API, "api_key_env": key}}}))
    assert "0123456789" not in str(raised.value)


def test_a_field_of_the_users_own_is_noted_and_ignored(tmp_path):
    registry = load(tmp_path, yaml.safe_dump({"models": {"mine": {**LOCAL, "steps": 40}}}))
    assert registry.notices == ("Model 'mine' has the field 'steps', which is unknown and ignored.",)


def test_a_field_of_another_type_of_model_is_noted(tmp_path):
    registry = load(tmp_path, yaml.safe_dump({"models": {"mine": {**LOCAL, "prompt_suffix": "Slowly."}}}))
    assert registry.notices == ("Model 'mine' is of type local, which ignores: prompt_suffix.",)


def test_what_is_handed_on_to_a_model_stays_as_it_was_typed(tmp_path):
    text = """
    shared: &shared [--ratio, 16:9, --offload, off, --version, 1.10, --shard, 010, --day, 2026-01-02, True]
    models:
      local: {type: Local, repo_path: ., daemon_args: *shared, verbose: yes}
      server:
        {type: api, provider: openai_sora, model_id: x, project: 1234,
         extra_body: {ratio: 16:9, audio: off, fps: 16, lora: {scale: 0.50, fuse: true}}}
    """
    local, server = load(tmp_path, text).models.values()
    typed = "--ratio 16:9 --offload off --version 1.10 --shard 010 --day 2026-01-02 True"
    assert (" ".join(local.daemon_args), local.verbose, server.project) == (typed, True, "1234")
    lora = {"scale": 0.5, "fuse": True}
    assert server.extra_body == {"ratio": "16:9", "audio": "off", "fps": 16, "lora": lora}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("1e-4", 0.0001), (".5", 0.5), (" 5", 5), ("None", None), ("'1e-4'", "1e-4"), ("12e4567", "12e4567")],
)
def test_a_functions_setting_means_what_it_would_in_python(tmp_path, typed, meant):
    path = tmp_path / "models.yaml"
    path.write_text(f"models:\n  m:\n    type: python\n    entry: a:b\n    settings:\n      filed: {typed}\n")
    model = load_registry(path, ["m"], [f"settings.given={typed}"]).model("m")
    assert repr(model.settings) == repr({"filed": meant, "given": meant})
