"""Made-up checkouts of the authors' repository, with prompts in our own words and imports that fail."""

import json
import subprocess

from stevo_plugin.criteria.protocols import QUESTIONS

_HEADER = '''"""One of the judges."""
from typing import Optional

import eval.utils
import benchmark.runners.utils

raise SystemExit("The module was imported.")
'''
_UTILS = "def size() -> Tuple[int, int]:\n    return 1, 2\n"
_CONTROL = '''
def build_occlusion_judge_prompt(requested_occlusion: str) -> str:
    """About the hiding."""
    return f"""[occlusion_done] Was it out of sight? Wanted: <{requested_occlusion}>.
Give {{"occlusion_done": true or false}}.
"""


def build_trigger_judge_prompt(requested_trigger: str) -> str:
    return f"[trigger_applied] Did this happen: <{requested_trigger}>?"
'''
_QUALITY = """
def build_artifact_judge_prompt(requested_occlusion: str, init2final_edit_prompt: str = "") -> str:
    lines: List[str] = [f"[artifact] Anything odd, apart from <{requested_occlusion}>?"]
    if len(init2final_edit_prompt):
        lines.append(f"It should end so: <{init2final_edit_prompt}>")
    return "\\n".join(line for line in lines)


def build_coherence_judge_prompt(requested_occlusion: str) -> str:
    return f"  [coherence] One take \u2014 despite <{requested_occlusion}>?"
"""
_PHYSICS = """
def build_physics_judge_prompt(requested_occlusion, init2final_edit_prompt):
    return f"[physical_inaccuracy] Any law broken? <{requested_occlusion}> <{init2final_edit_prompt}>"
"""
_STATE = """
def build_se_predict_prompt(action_prompt: Optional[str]) -> str:
    return f"[expected_process] What comes next, given {action_prompt!r}?"


def build_se_verify_prompt(expected_process: str, camera_controlled: bool = False) -> str:
    return f"[state_evol] Did <{expected_process}> go on? Camera: {camera_controlled!r}."
"""
_FILES = {
    "A": {"control_judge.py": _CONTROL, "quality_judge.py": _QUALITY, "se_judge.py": _STATE},
    "B": {
        "control_judge.py": _CONTROL,
        "__quality_judge.py": _QUALITY,
        "physics_judge.py": _PHYSICS,
        "se_judge.py": _STATE,
    },
}
PROCESS = "It runs its course."


def write_checkout(folder, version="B"):
    (folder / "eval").mkdir(parents=True)
    (folder / "eval/utils.py").write_text(_UTILS)
    for name, functions in _FILES[version].items():
        (folder / "eval" / name).write_text(f"{_HEADER}\n{functions}", encoding="utf-8")
    return folder


def edit(checkout, file, old, new):
    path = checkout / "eval" / file
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def commit_all(folder):
    """Make it a git repository, and give its commit."""
    git = ["git", "-C", str(folder), "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in ("init", "add .", "commit --no-gpg-sign -m first", "rev-parse HEAD"):
        done = subprocess.run([*git, *command.split()], check=True, capture_output=True, text=True)
    return done.stdout.strip()


def question_in(prompt):
    """None for a prompt that no such checkout made."""
    name = prompt.strip().partition("]")[0].removeprefix("[")
    return name if name in (*QUESTIONS, "expected_process") else None


def reply_to(prompt, *, good=True):
    """In the form that the authors' prompts ask for, with nothing but the answer."""
    question = question_in(prompt)
    if question == "expected_process":
        return f"Something is under way.\nProcess: {PROCESS}"
    if question == "state_evol":
        return f"VERDICT: [{'Yes' if good else 'No'}]\nEXPLANATION: Compare the two ends."
    return json.dumps({question: QUESTIONS[question].good == good})
