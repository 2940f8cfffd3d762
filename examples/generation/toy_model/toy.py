"""A stand-in for a world model. It pans over the initial frame, or with no pose dims the lights."""

import argparse
import random

import av
from PIL import Image, ImageEnhance

SIZE = (192, 108)
PIXELS_PER_FRAME = {"left": -2, "right": 2}


def make_video(request) -> list[Image.Image]:
    """The model as a Python function."""
    return draw(request.image, request.pose, request.seed)


def draw(image, pose, seed: int) -> list[Image.Image]:
    first = Image.open(image).convert("RGB").resize(SIZE) if image else Image.new("RGB", SIZE, "gray")
    chance = random.Random(seed)
    start = chance.randint(12, 20)
    first = ImageEnhance.Brightness(first).enhance(chance.uniform(0.95, 1.05))  # each seed's video differs
    return pan(first, pose) if pose else lights_off(first, start)


def generate(prompt: str, image: str, pose: str, seed: int, output: str) -> None:
    """The model as the wrapper and the daemon call it."""
    print(f"Generating {output}: {prompt}")
    with av.open(output, "w") as container:
        stream = container.add_stream("libx264", rate=16, options={"preset": "ultrafast"})
        stream.width, stream.height = SIZE
        for frame in draw(image, pose, seed):
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())


def pan(first: Image.Image, pose: str) -> list[Image.Image]:
    """A pose such as `s-3, right-20, left-20` has four frames a step, after the first."""
    frames, offset = [first], 0
    for move in pose.split(", "):
        action, steps = move.split("-")
        for _ in range(4 * int(steps)):
            offset += PIXELS_PER_FRAME.get(action, 0)
            frames.append(first.crop((offset, 0, offset + SIZE[0], SIZE[1])))
    return frames


def lights_off(first: Image.Image, start: int) -> list[Image.Image]:
    dark = ImageEnhance.Brightness(first).enhance(0.02)
    return [dark if start <= index < start + 32 else first for index in range(65)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for flag in ("--prompt", "--image", "--pose", "--output"):
        parser.add_argument(flag, required=True)
    parser.add_argument("--seed", type=int, default=0)
    generate(**vars(parser.parse_args()))
