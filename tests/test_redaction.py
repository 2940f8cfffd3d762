import pytest

from stevo_plugin.redaction import redact, redact_settings, secrets_in


def test_given_secrets_are_hidden_longest_first_but_a_short_word_is_not():
    assert redact("abcdefgh-more, abcdefgh, none", "abcdefgh", "abcdefgh-more", "none", "") == (
        "[key], [key], none"
    )


@pytest.mark.parametrize("name", ["MY_KEY", "HF_TOKEN", "APP_SECRET", "DB_PASSWORD", "fal-key", "XAPIKEY"])
def test_a_variable_named_like_a_key_is_hidden_once_it_is_set(monkeypatch, name):
    assert redact("got open-sesame") == "got open-sesame"
    monkeypatch.setenv(name, " open-sesame\n")
    assert redact("got open-sesame") == "got [key]"


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("https://me:open-sesame@host/x", "https://me:[key]@host/x"),
        ("GET /v1?alt=media&key=open-sesame&x=1", "GET /v1?alt=media&key=[key]&x=1"),
        ("sent Bearer abc123def456.", "sent Bearer [key]."),
        ("{'x-goog-api-key': 'abc123def456'}", "{'x-goog-api-key': '[key]'}"),
        ("Authorization: Basic bWU6c2VzYW1l", "Authorization: Basic [key]"),
        (f"bad video {'QUJD' * 60}", "bad video [data]"),
    ],
)
def test_keys_and_media_are_known_by_their_form(text, hidden):
    assert redact(text) == redact(hidden) == hidden


@pytest.mark.parametrize(
    "text", ["Bearer authentication is required.", "Unknown key: mediaProcessing", "max_tokens=12345678\n"]
)
def test_a_services_own_words_stay(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    "settings",
    [
        ["--api-key", "open-sesame"],
        ["--hfToken=open-sesame"],
        ["--header", "Authorization: Bearer open-sesame"],
        ["--header=X-Api-Key: open-sesame"],
        {"loras": [{"hf_token": "open-sesame"}]},
        {"headers": {"Authorization": "Token open-sesame"}},
    ],
)
def test_settings_lose_the_values_that_are_named_like_keys(settings):
    assert secrets_in(settings) == {"open-sesame"}
    hidden = redact_settings(settings)
    assert str(hidden) == str(settings).replace("open-sesame", "[key]")
    assert redact_settings(hidden) == hidden


def test_settings_keep_what_tells_models_apart():
    settings = {"args": ["--tokenizer", "some/tokenizer", "--use-token", "--checkpoint"], "path": "a/" * 150}
    assert redact_settings(settings) == settings
