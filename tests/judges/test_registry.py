import subprocess
import sys

import pytest

from stevo_plugin.errors import SetupError
from stevo_plugin.judges import DEFAULT_JUDGE, FatalError, make_judge
from tests.judges.asking import ANTHROPIC, GEMINI, OPENAI, SPECS, VERTEX, ask_once, judge_of
from tests.support.samples import CHECKOUT

THIRD_PARTY = """
from stevo_plugin.judges import Judge, Reply

class Acme(Judge):
    provider = "acme"

    async def ask(self, request):
        return Reply(text="{}")
"""


@pytest.mark.parametrize("spec", [*SPECS, DEFAULT_JUDGE])
def test_a_spec_is_the_judges_name(spec):
    assert make_judge(spec).name == spec


def test_other_spellings_name_the_same_judge():
    assert make_judge(" gemini: models/gemini-3.1-pro-preview ").name == GEMINI
    assert make_judge("screen").model == make_judge("screen:pixels").model


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("", "PROVIDER:MODEL"),
        ("gemini-3.1-pro-preview", "PROVIDER:MODEL"),
        ("Gemeni:x", "Did you mean 'gemini'"),
        ("openai", "names no model"),
        ("gemini:", "names no model"),
        ("gemini:a b?", "not a model id"),
        ("screen:large", "no model 'large'"),
    ],
)
def test_a_bad_spec_names_the_option(spec, words):
    with pytest.raises(SetupError, match=words) as caught:
        make_judge(spec)
    assert "--stevo-judge" in str(caught.value)


@pytest.mark.parametrize(
    ("spec", "option", "value"),
    [
        (GEMINI, "fps", 0),
        (GEMINI, "fps", 24.5),
        (OPENAI, "fps", float("nan")),
        (VERTEX, "resolution", "4k"),
        (GEMINI, "thinking", "hgh"),
        (GEMINI, "thinking", "none"),
        (GEMINI, "tier", "priority"),
        (ANTHROPIC, "tier", "flex"),
        (OPENAI, "timeout", 0),
        (OPENAI, "frames", 1),
        (ANTHROPIC, "frames", 8.5),
        (GEMINI, "frames", 8),
        (VERTEX, "reply_limit", 0),
    ],
)
def test_a_bad_setting_names_the_option(spec, option, value):
    with pytest.raises(SetupError, match=f"--stevo-{option.replace('_', '-')}"):
        judge_of(spec, **{option: value})


@pytest.mark.parametrize(
    ("spec", "settings"),
    [
        (GEMINI, {"fps": 1}),
        (GEMINI, {"tier": "flex", "timeout": 5}),
        ("gemini:gemini-3.8-flash", {"thinking": "medium"}),
        (OPENAI, {"resolution": "medium", "tier": "flex"}),
        (OPENAI, {"frames": 32, "reply_limit": 500}),
        (GEMINI, {"reply_limit": 500}),
    ],
)
def test_settings_that_change_no_answer_keep_the_fingerprint(spec, settings):
    assert repr(judge_of(spec, **settings).fingerprint()) == repr(judge_of(spec).fingerprint())


@pytest.mark.parametrize("spec", SPECS)
def test_settings_that_change_answers_change_the_fingerprint(spec):
    choices = [{}, {"fps": 4}, {"resolution": "high"}, {"thinking": "low"}]
    choices += [{"frames": 8}, {"frames": 32, "fps": 4}] * (spec in (OPENAI, ANTHROPIC))
    assert len({repr(judge_of(spec, **settings).fingerprint()) for settings in choices}) == len(choices)


@pytest.mark.parametrize(
    ("spec", "variable"),
    [
        (GEMINI, "GOOGLE_API_KEY"),
        (VERTEX, "GOOGLE_CLOUD_PROJECT"),
        (OPENAI, "OPENAI_API_KEY"),
        (ANTHROPIC, "ANTHROPIC_API_KEY"),
    ],
)
def test_a_missing_key_names_the_variable_and_the_other_judges(spec, variable, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    problem, others = make_judge(spec).missing_setup().split("--stevo-judge")
    assert variable in problem
    assert "screen" in others
    assert others.count(":MODEL") == 3
    monkeypatch.setenv(variable, "something")
    assert make_judge(spec).missing_setup() is None


def test_asking_without_a_key_is_fatal(image):
    with pytest.raises(FatalError, match="GOOGLE_API_KEY"):
        ask_once(GEMINI, image)


@pytest.mark.parametrize("key", ["secret\nvalue", "“secret”"])
def test_a_garbled_key_is_refused_without_showing_it(key, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", key)
    problem = make_judge(GEMINI).missing_setup()
    assert "GEMINI_API_KEY" in problem
    assert "secret" not in problem


@pytest.mark.parametrize("url", ["localhost:8000/v1", "http://", "http://localhost:port/v1"])
def test_a_base_url_must_be_a_full_address(url, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    assert "OPENAI_BASE_URL must be" in make_judge(OPENAI).missing_setup()


def test_a_third_party_adds_a_provider_with_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "acme_judge.py").write_text(THIRD_PARTY)
    (record := tmp_path / "acme-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (record / "entry_points.txt").write_text(
        "[stevo.judges]\nacme = acme_judge:Acme\nalias = acme_judge:Acme\nbroken = acme_judge:Absent\n"
        "gemini = acme_judge:Acme\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    judge = judge_of("acme:large", fps=2)
    assert (judge.name, judge.settings.fps) == ("acme:large", 2)
    assert make_judge(GEMINI).name == GEMINI
    with pytest.raises(SetupError, match="acme:large cannot take --stevo-reply-limit"):
        judge_of("acme:large", reply_limit=500)
    with pytest.raises(SetupError, match="could not be loaded"):
        make_judge("broken:x")
    with pytest.raises(SetupError, match="whose `provider` is 'alias'"):
        make_judge("alias:x")


def test_describing_and_pricing_a_judge_imports_nothing_heavy():
    script = f"""
import asyncio, sys
from stevo_plugin.judges import Tokens, Video, make_judge
from stevo_plugin.judges.prices import Prices
from stevo_plugin.video.info import VideoInfo
video = Video(path=None, sha256="", info=VideoInfo("mp4", "h264", "yuv420p", 64, 48, 0, 12, 2, 1.8, False, 9))
for judge in map(make_judge, {SPECS}):
    judge.fingerprint(), judge.missing_setup(), judge.media_tokens(video), judge.least_media_tokens(video)
    Prices.load().cost(judge, Tokens())
    asyncio.run(judge.release(video)), asyncio.run(judge.close())
heavy = "google.genai openai anthropic httpx2 av numpy PIL yaml".split()
print([name for name in heavy if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=CHECKOUT, text=True).strip() == "[]"
