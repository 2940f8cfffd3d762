from dataclasses import replace
from datetime import date

import pytest

from stevo_plugin.errors import SetupError
from stevo_plugin.judges import Tokens
from stevo_plugin.judges.prices import Prices
from tests.judges.asking import GEMINI, OPENAI, VERTEX, judge_of

CALL = Tokens(input=1450, output=1000)


def cost(spec, tokens=CALL, today=date(2026, 12, 31), override=None, **settings):
    return Prices.load(override, today=today).cost(judge_of(spec, **settings), tokens)


def test_the_default_judge_costs_the_same_on_vertex():
    assert cost(GEMINI) == cost(VERTEX) == pytest.approx(0.0029 + 0.012)


def test_flex_halves_input_and_output_but_not_the_cached_rate():
    tokens = Tokens(input=11_000, cached=10_000, output=1000)
    assert cost(GEMINI, tokens) == pytest.approx(0.002 + 0.002 + 0.012)
    assert cost(GEMINI, tokens, tier="flex") == pytest.approx(0.001 + 0.002 + 0.006)


@pytest.mark.parametrize("tier", ["flex", "batch"])
@pytest.mark.parametrize("model", ["gemini-helium", "gemini-4-hydrogen", "gemini-3.8-flash"])
def test_newer_models_halve_the_cached_rate_too(model, tier):
    cached = Tokens(input=1_000_000, cached=1_000_000)
    assert cost(f"gemini:{model}", cached) == pytest.approx(0.075)
    assert cost(f"gemini:{model}", cached, tier=tier) == pytest.approx(0.0375)


def test_helium_has_a_price():
    assert cost("gemini:gemini-helium", Tokens(input=1_000_000, output=1_000_000)) == pytest.approx(9)


def test_a_long_prompt_is_billed_at_the_higher_rate():
    assert cost(GEMINI, Tokens(input=200_000)) == pytest.approx(0.4)
    assert cost(GEMINI, Tokens(input=250_000, output=1000)) == pytest.approx(1.018)


def test_a_long_prompts_cached_tokens_cost_double_too():
    assert cost(GEMINI, Tokens(input=1_000_000, cached=1_000_000)) == pytest.approx(0.4)


def test_a_write_to_the_cache_costs_a_quarter_more_unless_the_file_says_otherwise(tmp_path):
    tokens = Tokens(input=1_000_000, cached=100_000, cache_writes=800_000)
    for rate, dollars in [("", 0.4 + 0.1 + 4), (", cache_write: 8", 0.4 + 0.1 + 6.4)]:
        (path := tmp_path / "ours.yaml").write_text(
            f"prices:\n  {OPENAI}: {{input: 4, output: 9, cached: 1{rate}}}"
        )
        assert cost(OPENAI, tokens, override=path) == pytest.approx(dollars)


def test_the_tier_that_was_billed_outranks_the_one_asked_for():
    assert cost(GEMINI, replace(CALL, tier="standard"), tier="flex") == cost(GEMINI)


def test_an_announced_change_applies_from_its_date():
    flash = "gemini:gemini-3.8-flash"
    assert cost(flash, today=date(2027, 1, 1)) == pytest.approx(2 * cost(flash))


def test_an_unknown_price_is_not_zero_and_screening_is_free():
    assert cost(OPENAI) is None
    assert cost("gemini:gemini-2.5-pro") is None
    assert cost("screen") == 0


def test_an_override_adds_and_replaces_prices(tmp_path):
    (path := tmp_path / "ours.yaml").write_text(
        f"as_of: 2026-12-01\nprices:\n  {OPENAI}: {{input: 1e1, output: '0'}}\n"
        f"  {VERTEX}: {{input: 0, output: 1}}\n"
    )
    assert cost(OPENAI, Tokens(input=1000, cached=500), override=path, tier="flex") == pytest.approx(0.01)
    assert cost(VERTEX, override=path) == pytest.approx(0.001)
    assert cost(GEMINI, override=path) == cost(GEMINI)
    assert Prices.load(path).as_of == f"{Prices.load().as_of}, with ours.yaml of 2026-12-01"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("openai:m: {input: 1, output: 1}", "`prices`"),
        ("prices: [1]", "must map"),
        ("version: 2\nrates: {}", "upgrade"),
        ("as_of: soon\nprices: {}", "must be a date"),
        ("prices:\n  gpt: {input: 1, output: 1}", "PROVIDER:MODEL"),
        ("prices:\n  openai:m: {input: 1}", "`output`"),
        ("prices:\n  openai:m: {input: 1, output: 1, cache: 1}", "unknown key 'cache'"),
        ("prices:\n  openai:m: {input: -1, output: 1}", "`input` of openai:m"),
        ("prices:\n  openai:m: {input: true, output: 1}", "plain number"),
        ("prices:\n  openai:m: {input: .nan, output: 1}", "plain number"),
        ("prices:\n  openai:m: {input: 1, output: 1, cached: }", "`cached` of openai:m"),
        ("prices:\n  openai:m: {input: 1, output: 1, change: {input: 2, output: 2}}", "lacks `from`"),
        ("prices:\n  openai:m: {input: $2, output: 1}", "plain number"),
    ],
)
def test_a_bad_override_names_the_file_and_the_fault(text, words, tmp_path):
    (path := tmp_path / "ours.yaml").write_text(text)
    with pytest.raises(SetupError, match=words) as caught:
        Prices.load(path)
    assert str(path) in str(caught.value)
