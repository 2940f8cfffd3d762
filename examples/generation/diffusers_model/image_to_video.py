"""A diffusers image-to-video pipeline that takes a prompt, such as Wan's or CogVideoX's, as a model.

    pip install torch diffusers transformers accelerate ftfy

The checkpoint is a hub id, or a folder whose model_index.json names an image-to-video pipeline. The settings
are `width`, `height` and any other keyword of the pipeline, such as `num_inference_steps`.
"""

from functools import lru_cache

import torch
from diffusers import DiffusionPipeline
from PIL import Image, ImageOps


@lru_cache(maxsize=1)
def load(checkpoint):
    on_gpu = torch.cuda.is_available()
    pipeline = DiffusionPipeline.from_pretrained(checkpoint, torch_dtype=torch.bfloat16 if on_gpu else None)
    if on_gpu:
        pipeline.enable_model_cpu_offload()
    return pipeline


def make_video(request):
    settings = {"width": 832, "height": 480, **request.settings}
    image = ImageOps.pad(Image.open(request.image).convert("RGB"), (settings["width"], settings["height"]))
    return load(request.checkpoint)(
        image=image,
        prompt=request.prompt,
        num_frames=request.num_frames or 81,
        generator=torch.Generator().manual_seed(request.seed),
        **settings,
    ).frames[0]
