"""Sets how long a hiding lasts: by words in a prompt, and by a hold in a camera path."""

import re

import numpy as np

from stevo_plugin.benchmark.camera_path import camera_to_world
from stevo_plugin.benchmark.hiding import REVEAL, hiding_spoken_of, sentences_of
from stevo_plugin.benchmark.poses import FRAMES_PER_STEP, Pose, PoseMove

_NUMBER = r"(\d+(\.\d+)?|an?|one|two|three|four|five|six|seven|eight|nine|ten|half a|a few|several)"
_SECONDS = rf"(about |around |roughly |at least )?{_NUMBER}([ -]?(seconds?|secs?)|(?<=\d) ?s)\b"
_VAGUE = r"(a|an|some) ((prolonged|extended|long|short|brief|little) )?(duration|period|time|while|moment)\b"
_LENGTH = re.compile(rf",? for ({_SECONDS}|{_VAGUE}( of time)?)", re.IGNORECASE)
_STATED = re.compile(rf"\b(?!a second (?!or|later)\w){_SECONDS}", re.IGNORECASE)
_PAUSE_OF = re.compile(rf"(?<=after a pause) of {_SECONDS}", re.IGNORECASE)
_TOLERANCE = 1e-4


class LengthUnclear(Exception):
    """Why the length of a task's hiding cannot be set."""


def timed_prompt(prompt: str, seconds: float) -> str:
    """Any length that the prompt gave its hiding is taken out, so that it asks for one alone."""
    opening, rest = _split_at_hiding(" ".join(prompt.split()))
    rest = _PAUSE_OF.sub("", rest)
    if len(_LENGTH.findall(rest)) > 1:
        raise LengthUnclear("its prompt gives several lengths, and any may be the hiding's. Keep one at most")
    rest = _LENGTH.sub("", rest)
    hiding_sentence_start = opening.rpartition(". ")[2]
    if stated := _STATED.search(f"{hiding_sentence_start}{rest}"):
        raise LengthUnclear(f"{stated[0]!r} in its prompt may be at odds with a length. Take it out")
    text = opening + rest
    length = "1 second" if seconds == 1 else f"{seconds:g} seconds"
    if reveal := REVEAL.search(text):  # the judges are told what comes before it, which so stays the same
        return f"{text[: reveal.end()]} of {length}{text[reveal.end() :]}"
    sentences = sentences_of(text if text.endswith((".", "!", "?")) else f"{text}.")
    about_hiding = [at for at, sentence in enumerate(sentences, start=1) if hiding_spoken_of(sentence)]
    sentences.insert(
        max(about_hiding, default=len(sentences)),
        f"The subject stays completely hidden for {length} before it is seen again.",
    )
    return " ".join(sentences)


def _split_at_hiding(prompt: str) -> tuple[str, str]:
    """After the first word that asks for the hiding. A length before that word is the trigger's."""
    reveal = REVEAL.search(prompt)
    limit = reveal.end() if reveal else len(prompt)
    for word in re.finditer(r"\w+", prompt[:limit]):
        if hiding_spoken_of(prompt[: word.end()]):
            return prompt[: word.end()], prompt[word.end() :]
    return "", prompt


def hold_steps(seconds: float, fps: float) -> int:
    return round(seconds * fps / FRAMES_PER_STEP)


def timed_pose(pose: Pose, steps: int) -> Pose:
    """With one hold where the camera has turned farthest away or, if it never turns, has gone farthest."""
    cameras = camera_to_world(pose)[::FRAMES_PER_STEP]
    away = 1 - cameras[:, 2, 2] if pose.turns else np.linalg.norm(cameras[:, :3, 3], axis=1)
    is_farthest = away >= away.max() - _TOLERANCE
    if is_farthest[-1]:
        raise LengthUnclear(f"its pose {str(pose)!r} does not leave the subject and come back")
    turning_point = int(is_farthest.argmax())
    moves, done = [], 0
    for move in pose.moves:
        if done < turning_point <= done + move.steps:
            before = turning_point - done
            moves += [move._replace(steps=before), PoseMove("hold", steps)]
            moves.append(move._replace(steps=move.steps - before))
        elif not (move.is_hold and is_farthest[done]):
            moves.append(move)
        done += move.steps
    return Pose(tuple(move for move in moves if move.steps))
