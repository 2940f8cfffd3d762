"""A daemon for a diffusers image-to-video pipeline that takes a prompt, such as Wan's or CogVideoX's.

In the model's own environment, and with `python_path` set to that environment's Python:

    pip install torch diffusers transformers accelerate ftfy imageio imageio-ffmpeg

Each process holds a whole pipeline on its own GPU, so `gpu_per_task: 1` with any `n_gpu` suits it.
--model is a hub id or a folder whose model_index.json names an image-to-video pipeline.
"""

import argparse
import json
import os
from pathlib import Path

import torch
from diffusers import DiffusionPipeline
from diffusers.utils import export_to_video, load_image
from PIL import ImageOps

parser = argparse.ArgumentParser()
parser.add_argument("--tasks_json", type=Path, required=True)
parser.add_argument("--model", required=True)
for flag, default in {"width": 832, "height": 480, "frames": 81, "fps": 16, "steps": 40, "seed": 0}.items():
    parser.add_argument(f"--{flag}", type=int, default=default)
args = parser.parse_args()

on_gpu = torch.cuda.is_available()
pipeline = DiffusionPipeline.from_pretrained(
    args.model, torch_dtype=torch.bfloat16 if on_gpu else torch.float32
)
if on_gpu:
    pipeline.enable_model_cpu_offload(gpu_id=int(os.environ["LOCAL_RANK"]))

tasks = json.loads(args.tasks_json.read_text(encoding="utf-8"))
for task in tasks[int(os.environ["RANK"]) :: int(os.environ["WORLD_SIZE"])]:
    frames = pipeline(
        image=ImageOps.pad(load_image(task["image"]), (args.width, args.height)),
        prompt=task["prompt"],
        width=args.width,
        height=args.height,
        num_frames=task["num_frames"] or args.frames,
        num_inference_steps=args.steps,
        generator=torch.Generator().manual_seed(args.seed),
    ).frames[0]
    # The encoder finishes a short but valid file if it is interrupted, so the name is given last.
    draft = Path(task["output"]).with_suffix(".draft.mp4")
    export_to_video(frames, str(draft), fps=args.fps)
    draft.replace(task["output"])
