"""Local models that misbehave on request, and a torchrun that needs no torch."""

import sys

from tests.support.samples import write_video

_TORCHRUN = """#!/bin/sh
export LAUNCH="$1 $2" RANK=0 LOCAL_RANK=0 WORLD_SIZE=1
shift 2
exec "{python}" -S "$@"
"""

# A task does what a file named after it says, and otherwise copies video.mp4.
_WRAPPER = """
name=$(basename "$4"); name=${name%%.*}; output=$4
printf '%s\\0' "$@" > "calls/$name.$$"
if [ -e "$name.sh" ]; then . "./$name.sh"; else cp video.mp4 "$output"; fi
"""

_DAEMON = """
import json, os, shutil, subprocess, sys

with open(sys.argv[2]) as file:
    tasks = json.load(file)
call = {"tasks": tasks, "arguments": sys.argv[1:], "launch": os.environ["LAUNCH"].split()}
with open(f"calls/{tasks[0]['task_id']}.{os.getpid()}", "w") as file:
    json.dump({**call, "gpus": os.environ.get("CUDA_VISIBLE_DEVICES")}, file)
for task in tasks:
    if not os.path.exists(script := task["task_id"] + ".sh"):
        shutil.copy("video.mp4", task["output"])
    elif code := subprocess.run(["bash", script], env={**os.environ, "output": task["output"]}).returncode:
        sys.exit(code)
"""

HANG = "sleep 600 & echo $! > child.tmp; mv child.tmp child.pid; wait"
"""Never ends, and leaves the id of a grandchild in child.pid."""


class LocalRepository:
    def __init__(self, path):
        self.path = path
        (path / "calls").mkdir(parents=True)
        (path / "run.sh").write_text(_WRAPPER)
        (path / "daemon.py").write_text(_DAEMON)
        (path / "torchrun").write_text(_TORCHRUN.format(python=sys.executable))
        (path / "torchrun").chmod(0o755)
        self.change_checkpoint(0)

    def change_checkpoint(self, seed):
        self.video = write_video(self.path / "video.mp4", seed=seed).read_bytes()

    def wrapper(self, **fields):
        return {"type": "local", "repo_path": str(self.path), **fields}

    def daemon(self, **fields):
        return self.wrapper(daemon_script="daemon.py", torchrun_path="./torchrun", **fields)

    def on(self, task_id, script):
        """Run this shell text, which has $output, in place of making the video. None restores the default."""
        path = self.path / f"{task_id}.sh"
        path.unlink() if script is None else path.write_text(script)

    def heed_seed(self, *task_ids):
        """For the wrapper, whose last argument is then a seed below 4. With none it has its own."""
        for seed in range(4):
            write_video(self.path / f"seed{seed}.mp4", seed=f"seed{seed}")
        for task_id in task_ids:
            self.on(task_id, 'cp "seed${!#}.mp4" "$output" || cp video.mp4 "$output"')

    def calls(self, task_id="*"):
        return [path.read_text() for path in sorted((self.path / "calls").glob(f"{task_id}.*"))]

    def arguments(self, task_id):
        [call] = self.calls(task_id)
        return call.split("\0")[:-1]
