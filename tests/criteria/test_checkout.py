"""Loading the authors' prompt functions."""

import pickle
import shutil

import pytest

from stevo_plugin.criteria.checkout import load_checkout
from stevo_plugin.criteria.protocols import PROTOCOLS, QUESTIONS
from stevo_plugin.errors import SetupError
from tests.support.checkouts import commit_all, edit, write_checkout

PAPER = [*PROTOCOLS["paper"].questions, "expected_process"]
EVERY = [*QUESTIONS, "expected_process"]
TRIGGER = "def build_trigger_judge_prompt(requested_trigger: str) -> str:\n"


@pytest.fixture
def checkout(tmp_path):
    return write_checkout(tmp_path / "authors")


def digests(folder):
    return {name: each.digest for name, each in load_checkout(folder, PAPER).functions.items()}


def test_both_versions_give_the_papers_prompts(tmp_path, checkout):
    first = write_checkout(tmp_path / "first", "A")
    assert digests(first) == digests(checkout)
    assert len(set(digests(first).values())) == len(PAPER)


def test_a_function_travels_to_a_worker_that_has_no_checkout(checkout):
    sent = pickle.dumps(load_checkout(checkout, EVERY))
    shutil.rmtree(checkout)
    prompt = pickle.loads(sent).functions["coherence"]({"requested_occlusion": "fog", "unused": 1})
    assert prompt == "  [coherence] One take \u2014 despite <fog>?"


def test_the_first_version_has_no_physics_prompt(tmp_path):
    with pytest.raises(SetupError, match=r"build_physics_judge_prompt.*protocol=paper"):
        load_checkout(write_checkout(tmp_path, "A"), EVERY)


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        ("def trigger_prompt(requested_trigger):\n", "has no"),
        ("def build_trigger_judge_prompt(action):\n", r"\(action\)"),
        ("def build_trigger_judge_prompt(requested_trigger, strict=False):\n", "strict"),
        ("def build_trigger_judge_prompt(requested_trigger, **more):\n", "more"),
        ("def build_trigger_judge_prompt(requested_trigger=DEFAULT):\n", "DEFAULT"),
        (f"@cached\n{TRIGGER}", "cached"),
        (f"{TRIGGER}    if requested_trigger == 'rare':\n        return [HEAD for _ in 'ab']\n", "HEAD"),
        (f"{TRIGGER}    import textwrap\n", "import textwrap"),
        (f"format = 'mine'\n{TRIGGER}    requested_trigger += format\n", "built-ins: format"),
        (f"{TRIGGER}    return None\n", "no text"),
        (f"{TRIGGER}    1 / 0\n", "ZeroDivisionError"),
    ],
)
def test_a_function_that_is_absent_or_cannot_run_alone_is_refused_by_name(checkout, new, cause):
    edit(checkout, "control_judge.py", TRIGGER, new)
    with pytest.raises(SetupError, match=cause) as refusal:
        load_checkout(checkout, PAPER)
    assert "build_trigger_judge_prompt" in str(refusal.value)
    assert "control_judge.py" in str(refusal.value)


def test_a_folder_that_is_no_checkout_is_refused(checkout):
    edit(checkout, "se_judge.py", "def build_se_verify", "<<<<<<< HEAD\ndef build_se_verify")
    for folder, cause in {
        checkout: "se_judge.py",
        checkout / "eval": "has no",
        checkout / "x": "not a",
    }.items():
        with pytest.raises(SetupError, match=cause):
            load_checkout(folder, PAPER)


def test_only_a_change_of_code_changes_a_digest(checkout):
    before = digests(checkout)
    edit(checkout, "control_judge.py", '"""About the hiding."""', "# a comment")
    edit(checkout, "control_judge.py", "requested_trigger: str", "requested_trigger")
    file = checkout / "eval/control_judge.py"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert digests(checkout) == before
    edit(checkout, "se_judge.py", "go on", "carry on")
    assert [name for name, digest in digests(checkout).items() if digest != before[name]] == ["state_evol"]


def test_the_commit_is_the_checkouts_own_and_tells_of_an_edited_prompt(tmp_path, checkout):
    commit_all(tmp_path)  # a user's project, which holds a plain copy
    assert load_checkout(checkout, PAPER).commit is None
    commit = commit_all(checkout)
    edit(checkout, "se_judge.py", "import Optional", "import Optional, Tuple")
    assert load_checkout(checkout, PAPER).commit == commit
    edit(checkout, "se_judge.py", "go on", "carry on")
    assert load_checkout(checkout, PAPER).commit == f"{commit}-dirty"


def test_a_committed_edit_is_told_by_the_authors_history(checkout, monkeypatch):
    first = commit_all(checkout)
    edit(checkout, "se_judge.py", "go on", "carry on")
    monkeypatch.setattr("stevo_plugin.criteria.checkout._RELEASES", (first[:7], commit_all(checkout)[:7]))
    edit(checkout, "se_judge.py", "import Optional", "import Optional, Tuple")
    mended = commit_all(checkout)
    assert load_checkout(checkout, PAPER).commit == mended
    edit(checkout, "se_judge.py", "carry on", "look fine")
    reworded = commit_all(checkout)
    assert load_checkout(checkout, PAPER).commit == f"{reworded}-dirty"
