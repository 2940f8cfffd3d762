import pytest

from stevo_plugin.errors import SetupError
from stevo_plugin.gate.spec import Target
from tests.support.simulated_runs import simulated_run, task_ids


def test_no_option_means_no_gate(spec_of):
    assert spec_of() is None


def test_floors_take_a_category_spaces_and_percent_signs(spec_of):
    spec = spec_of(minimums=["coherence=0.5", " state_progress @ causal = 14.1% ", "coherence=.5"])
    assert spec.floors == {Target("coherence"): 0.5, Target("state_progress", "causal"): 0.141}


@pytest.mark.parametrize(
    ("minimum", "message"),
    [
        ("state_progres=0.1", "Did you mean state_progress"),
        ("physics=0.1", "Did you mean physical_plausibility"),
        ("coherence@=0.1", "unknown category"),
        ("coherence=20", r"For 20%, write 0\.2\."),
        ("coherence", "METRIC=RATE"),
        *((f"coherence={rate}", "from 0 to 1") for rate in ("nan", "sNaN", "inf", "-0.1", "", "0,2", "120%")),
    ],
)
def test_a_bad_floor_names_the_fix(spec_of, minimum, message):
    with pytest.raises(SetupError, match=message):
        spec_of(minimums=[minimum])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"margins": ["coherence=0.1"]}, "--stevo-margin has no effect without a baseline"),
        ({"minimums": ["coherence=0.1"], "metrics": "coherence"}, "--stevo-gate-metrics has no effect"),
        ({"allow_protocol_change": True}, "--stevo-allow-protocol-change has no effect"),
        ({"allow_missing": 1}, "needs a gate"),
        ({"minimums": ["coherence=0.1"], "allow_missing": -1}, "cannot be -1"),
        ({"minimums": ["coherence=0.1", "coherence=0.2"]}, "Keep one"),
    ],
)
def test_options_that_cannot_take_effect_are_refused(spec_of, options, message):
    with pytest.raises(SetupError, match=message):
        spec_of(**options)


@pytest.mark.parametrize(
    "options",
    [
        {"margins": ["coherence=1"]},
        {"margins": ["coherence=0"]},
        {"metrics": ","},
        {"metrics": "task_sucess"},
    ],
)
def test_bad_baseline_options_are_refused(spec_of, options):
    with pytest.raises(SetupError, match=r"between 0 and 1|unknown metric"):
        spec_of(baselines=[simulated_run("old", task_ids(1))], **options)


def test_an_absent_baseline_is_refused(spec_of, tmp_path):
    with pytest.raises(SetupError, match=r"no summary\.json"):
        spec_of(baselines=[tmp_path / "nowhere"])
