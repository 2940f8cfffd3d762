"""A daemon. It is started once for each GPU, and works through the tasks in --tasks_json."""

import argparse
import json
import os
from pathlib import Path

from toy import generate

parser = argparse.ArgumentParser()
parser.add_argument("--tasks_json", type=Path, required=True)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

# Load your model here, once.

tasks = json.loads(args.tasks_json.read_text(encoding="utf-8"))
# Each process takes its share. If your model spans the GPUs, run every task in all, and save in rank 0.
for task in tasks[int(os.environ["RANK"]) :: int(os.environ["WORLD_SIZE"])]:
    # Give the file its name only when it is final: it is taken as soon as it is a whole video.
    draft = Path(task["output"]).with_suffix(".draft.mp4")
    generate(task["prompt"], task["image"], task["camera_control"], args.seed, str(draft))
    draft.replace(task["output"])
