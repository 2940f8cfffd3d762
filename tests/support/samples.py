"""Small task folders, videos and outputs folders, made on the spot."""

import io
import json
import os
import zlib
from functools import lru_cache
from pathlib import Path

import av
import numpy as np
import pytest
import yaml
from PIL import Image

from stevo_plugin.benchmark.task import scene_by_id

CHECKOUT = Path(__file__).resolve().parents[2]
BLOCKER_PROMPT = "A board covers the cup. After a pause, the board is lowered. The camera stays still."
SAMPLE_VIDEOS = set()
"""The bytes of every video that `write_video` has made in this process."""


def real_data(name):
    """A path in the folder of real task files and clips, which is not part of the project."""
    path = Path(os.environ.get("STEVO_TEST_DATA", CHECKOUT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip("needs real task files and clips: set STEVO_TEST_DATA")
    return path


def noise(seed, size):
    width, height = size
    generator = np.random.default_rng(zlib.crc32(str(seed).encode()))
    return generator.integers(0, 256, (height, width, 3), dtype=np.uint8)


def write_video(path, *, seed=0, frames=12, fps=6, size=(64, 48)):
    """An H.264 video whose bytes depend on `seed`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(_encoded(path.suffix, str(seed), frames, fps, size))
    return path


@lru_cache(maxsize=256)
def _encoded(suffix, seed, frames, fps, size):
    picture, file = noise(seed, size), io.BytesIO()
    file.name = f"video{suffix}"
    with av.open(file, "w") as container:
        stream = container.add_stream("libx264", rate=fps, options={"preset": "ultrafast", "threads": "1"})
        stream.width, stream.height = size
        for index in range(frames):
            frame = av.VideoFrame.from_ndarray(np.roll(picture, index, axis=1), format="rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    SAMPLE_VIDEOS.add(file.getvalue())
    return file.getvalue()


def write_task(root, task_id, *, level=1, prompt=BLOCKER_PROMPT, trigger="", end_state="", pose=None):
    """A task folder. The variants of one scene share their initial frame."""
    folder = root / task_id
    folder.mkdir(parents=True, exist_ok=True)
    text = _task_text(task_id, level, prompt, trigger, end_state, pose)
    (folder / f"{task_id}.yaml").write_text(text, encoding="utf-8")
    (folder / f"{task_id}_init_frame.png").write_bytes(_initial_frame(scene_by_id(task_id)))
    return folder


@lru_cache(maxsize=256, typed=True)
def _task_text(task_id, level, prompt, trigger, end_state, pose):
    content = {
        "id": task_id,
        "level": level,
        "prompts": {"video_WM": prompt, "camera_WM": trigger},
        "camera_control": {"HY-WorldPlay": pose, "lingbot": pose},
        "evaluation": {"init2final_edit_prompt": end_state} if end_state else None,
    }
    return yaml.safe_dump(content, allow_unicode=True)


@lru_cache(maxsize=256)
def _initial_frame(scene):
    file = io.BytesIO()
    Image.fromarray(noise(scene, (64, 48))).save(file, "PNG")
    return file.getvalue()


def write_outputs(folder, task_ids, *, map_name="output_map.json", seed=0):
    """An outputs folder with a different video for each id, and its map."""
    folder.mkdir(parents=True, exist_ok=True)
    for task_id in task_ids:
        write_video(folder / f"{task_id}.mp4", seed=f"{seed}/{task_id}")
    (folder / map_name).write_text(json.dumps({task_id: f"{task_id}.mp4" for task_id in task_ids}))
    return folder
