import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stevo_plugin.benchmark.poses import parse_pose
from stevo_plugin.errors import SetupError

ACTIONS = [
    *("w", "s", "a", "d", "left", "right", "up", "down"),
    *("rightup", "rightdown", "leftup", "leftdown", "wd", "dw", "wa", "aw", "sd", "ds", "sa", "as"),
    *(move + turn for move in "wsad" for turn in ("left", "right")),
    *(move + tilt for move in "ws" for tilt in ("up", "down")),
]

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
moves = st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(1, 500)), min_size=1, max_size=8)
spaces = st.text(" \t\r\n\u00a0", max_size=2)


@pytest.mark.parametrize(
    ("text", "frames"),
    [("s-3, right-20, left-20", 173), ("s-3, right-30, left-30", 253), ("s-31, w-32", 253)],
)
def test_the_published_poses_have_the_published_lengths(text, frames):
    assert parse_pose(text).frames == frames


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "0 steps"),
        ("w-0", "0 steps"),
        ("w-999999", "999,999 steps"),
        ("right-20 left-20", "commas between moves"),
        ("right-2.5", "whole number"),
        ("right--3", "not a move"),
        ("w-" + "9" * 5000, "not a move"),
        ("rigth-20", "'rigth' is not a camera action"),
        ("ws-2", "not a camera action"),
    ],
)
def test_a_bad_pose_is_refused_with_its_cause(text, complaint):
    with pytest.raises(SetupError, match=complaint):
        parse_pose(text)


@seeded
@given(moves, spaces, st.sampled_from([str.lower, str.upper, str.title]), st.sampled_from(["", ","]))
def test_any_spelling_of_a_pose_gives_its_moves_and_one_text(moves, gap, case, ending):
    pose = parse_pose(
        ",".join(f"{gap}{case(action)}{gap}-{gap}{steps}{gap}" for action, steps in moves) + ending
    )
    assert list(pose.moves) == moves
    assert pose.frames == 4 * sum(steps for _, steps in moves) + 1
    assert str(pose) == ", ".join(f"{action}-{steps}" for action, steps in moves)


@seeded
@given(moves, st.integers(0, 40), st.text(max_size=3) | st.text("-, 0/.w", max_size=3))
def test_a_damaged_pose_is_refused_or_is_safe_as_a_folders_name(moves, place, damage):
    text = ", ".join(f"{action}-{steps}" for action, steps in moves)
    try:
        pose = parse_pose(text[:place] + damage + text[place + 1 :])
    except SetupError:
        return
    assert {move.action for move in pose.moves} <= set(ACTIONS)
    assert parse_pose(str(pose)) == pose
