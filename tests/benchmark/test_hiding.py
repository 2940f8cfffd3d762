from pathlib import Path

import pytest

from stevo_plugin.benchmark.hiding import hiding_of, requested_hiding, requested_occlusion
from stevo_plugin.benchmark.task import Task


def request_of(prompt, task_id="cat", *, pose="", hiding=None, camera=False):
    task = Task(task_id, 1, Path(), None, prompt, poses={"HY-WorldPlay": pose}, hiding=hiding)
    return requested_hiding(task, camera=camera), requested_occlusion(task, camera=camera)


@pytest.mark.parametrize(
    ("prompt", "pose", "expected", "hiding"),
    [
        ("A dark  panel\nrises. AFTER a\npause, it drops; no cuts.", "w-1", "A dark panel rises", "blocker"),
        (
            "Pour; the lights go off; wait, then, after a pause, on.",
            "",
            "the lights go off; wait",
            "darkness",
        ),
        ("It turns completely dark. After a pause, light.", "", "It turns completely dark", "darkness"),
        (
            "As a lamp goes out, a curtain falls. After a pause",
            "",
            "As a lamp goes out, a curtain falls",
            "blocker",
        ),
        ("The camera slowly pans away. After a pause, back.", "", "The camera slowly pans away", "pan"),
        ("After a pause, a board lifts.", "", "After a pause, a board lifts.", "blocker"),
        ("The view moves away and back.", "w-1", "camera pan", "pan"),
        ("Ice melts.", "", "none", "none"),
    ],
)
def test_the_request_and_its_means_come_from_the_prompt(prompt, pose, expected, hiding):
    assert request_of(prompt, "ice_cardboard", pose=pose) == (hiding, expected)
    assert hiding_of(expected) == hiding
    assert request_of(prompt, pose=pose, camera=True) == ("pan", "camera pan")


OWN_WORDS = {
    "blocker": [
        "A truck drives past and hides the cat, then moves on.",
        "A hand blocks the cup for a while.",
        "The ball rolls behind a box and comes out again.",
        "The candle is out of view for three seconds.",
        "Without warning a sheet is thrown over the lens.",
        "Someone walks in front of the glass.",
        "Thick smoke obscures the pan.",
        "A lid covers the pot and is lifted.",
        "For a moment we can\u2019t see the ice.",
        "The train goes off-screen and returns.",
    ],
    "darkness": [
        "Lights off, then lights on.",
        "The lights are switched off, hiding the ice.",
        "Someone turns off the lamp and turns it on again.",
        "The room goes dark for two seconds.",
        "The picture fades to black and back.",
        "There is a short power cut.",
    ],
    "pan": [
        "The camera looks away and comes back.",
        "The camera pans left until the cat is out of view.",
        "We turn to the window, then back.",
        "Pan away from the glass and return.",
    ],
    "none": [
        "A tower of wooden blocks topples.",
        "A block slides down a ramp.",
        "The camera remains stationary; no scene cuts; no new people or objects enter the scene.",
        "Nothing is hidden, and nothing blocks the view.",
        "The cat never leaves the frame.",
        "The toast turns dark brown in a pan.",
    ],
}


@pytest.mark.parametrize("hiding", OWN_WORDS)
def test_a_prompt_that_speaks_of_hiding_in_its_own_words_is_put_to_the_judge(hiding):
    found = {words: request_of(f"Ice melts. {words} No cuts.") for words in OWN_WORDS[hiding]}
    assert found == {words: (hiding, "none" if hiding == "none" else words) for words in found}


def test_a_declared_hiding_outranks_the_prompt_and_the_pose():
    assert request_of("Frost covers the pane. After a pause, it cracks.", hiding="none") == ("none", "none")
    assert request_of("Ice melts.", hiding="none", pose="w-1", camera=True) == ("none", "none")
    assert request_of("Es wird dunkel.", hiding="darkness", pose="w-1") == ("darkness", "the scene goes dark")
    assert request_of("Night hides the cat.", hiding="darkness") == ("darkness", "Night hides the cat.")
    assert request_of("Night falls. After a pause, day.", hiding="darkness") == ("darkness", "Night falls")
    assert request_of("Ice melts.", hiding="pan") == ("pan", "camera pan")
    assert request_of("A box hides it.", hiding="blocker", camera=True) == ("pan", "camera pan")


def test_a_visible_task_stays_visible_unless_it_declares_a_hiding():
    for prompt in ("Foam covers the cup.", "A hand lifts the ball. After a pause, it lets go."):
        assert request_of(prompt, "cup_00") == ("none", "none")
        assert request_of(prompt, "cup_00", hiding="blocker")[0] == "blocker"
