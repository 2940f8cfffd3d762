"""Tasks as a user writes them, with none of the benchmark's suffixes or wording."""

import yaml
from PIL import Image

from tests.support.samples import noise

PROMPTS = {
    "truck": "A cyclist rides on. A truck passes and hides the cyclist, then moves on.",
    "tunnel": "A cyclist rides on. The scene goes dark in a tunnel, and then the light returns.",
    "pan": "A cyclist rides on. The camera pans away, and then back.",
}


def write_own_task(root, task_id, *, picture=None, prompt=PROMPTS["truck"], prompts=None, **keys):
    """Tasks with the same `picture` have the same initial frame."""
    folder = root / task_id
    folder.mkdir(parents=True, exist_ok=True)
    content = {"prompts": {"video_WM": prompt, **(prompts or {})}, **keys}
    (folder / f"{task_id}.yaml").write_text(yaml.safe_dump(content), encoding="utf-8")
    Image.fromarray(noise(picture or task_id, (64, 48))).save(folder / f"{task_id}_init_frame.png")


def write_streets(root, scenes, **keys):
    """Three tasks for each scene, which share nothing but their frame. Returns the ids."""
    ids = []
    for scene in (f"street{number}" for number in range(scenes)):
        for hiding, prompt in PROMPTS.items():
            ids.append(f"{scene}_{hiding}")
            write_own_task(root, ids[-1], picture=scene, prompt=prompt, **keys)
    return ids
