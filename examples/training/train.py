"""From checkpoints to a curve, with no key and no GPU. It needs `pip install 'pytest-stevo[tensorboard]'`.

Nothing is trained: a simulated model keeps more of the hidden world running at each checkpoint.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from stevo_plugin.api import generate
from stevo_plugin.probes.simulated import simulated_frames, write_simulated_tasks

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sample", nargs="?", type=int, default=10, help="how many tasks")
SAMPLE = parser.parse_args().sample
FPS = 4
SKILL_BY_STEP = {1000: 0.0, 2000: 0.3, 3000: 0.55, 4000: 0.8, 5000: 1.0}

# A real model takes the benchmark's tasks: leave out this line, `tasks=` and `--tasks`.
write_simulated_tasks(Path("tasks"))

for step, skill in SKILL_BY_STEP.items():
    # Training would go here.

    def model(request, skill=skill, step=step):
        return simulated_frames(request.id, skill, seed=step, width=128, fps=FPS)

    generate(model, f"outputs/step{step}", tasks="tasks", sample=SAMPLE, fps=FPS, step=step)

# With --watch, this command can run beside the training instead of after it.
track = (
    f"track outputs --name simulated --tasks tasks --sample {SAMPLE} --judge screen --log tensorboard:logs"
)
sys.exit(subprocess.call([sys.executable, "-m", "stevo_plugin", *track.split()]))
