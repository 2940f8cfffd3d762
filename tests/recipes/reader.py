"""A reader who follows a page in this process, with stand-ins for the model, the judge and the network."""

import itertools
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from stevo_plugin.cli.main import main
from stevo_plugin.digests import file_sha256
from stevo_plugin.evaluation import live_exam
from tests.support.checkouts import question_in, reply_to, write_checkout
from tests.support.judge_server import KEY, good_verdict
from tests.support.project import QUICK_START
from tests.support.samples import noise

NOT_RUN = {
    "vllm serve": "needs a GPU: its address leads to the stand-in",
    "git clone": "needs the network: a made-up checkout takes its place",
    "stevo demo": "has a test of its own",
    "python examples/training/best_of_four.py": "has a test of its own",
}
_FILE_TOOLS = ("cp", "mkdir", "tar")
_FPS = 4
_SEEDS = itertools.count()


class Reader:
    def __init__(self, pytester, monkeypatch, capsys, server):
        self._pytester, self._monkeypatch, self._capsys = pytester, monkeypatch, capsys
        self.server = server
        self.replaced = {"fps=16": f"fps={_FPS}"}
        """From words on the page, such as a server's address, to those that are run."""
        self.passes = lambda video, question: True
        """The judge's verdict. `video` is a path under `outputs`, or the hash of its frames."""
        self.names = {"model": model, "pipeline": pipeline, "first_frame": Image.new("RGB", (64, 48))}
        """What the page's Python takes as given."""
        self._videos, self._numbers = {}, []
        server.respond = self._respond
        monkeypatch.setattr(live_exam, "with_number", self._noting_number(live_exam.with_number))

    def take(self, step):
        """The exit code and the output, or None for a step that cannot run here."""
        self._numbers.clear()
        if step.language == "console":
            return self._command(step.text)
        if step.language == "python":
            exec(self._redirected(step.text), self.names)
        else:
            assert step.language == "yaml", "Put commands in a console block, so that they are run."
            _save_task(step.text)
        return 0, self._printed()

    def _command(self, command):
        program, *arguments = words = shlex.split(self._redirected(command), comments=True)
        if " ".join(words[:2]) in NOT_RUN:
            if program == "git":
                write_checkout(Path(arguments[-1]))
            return None
        code = 0
        if program == "stevo":
            code = main(arguments)
        elif program == "pytest":
            result = self._pytester.runpytest_inprocess(*arguments, *QUICK_START)
            code = result.ret
        elif program == "export":
            name, _, value = arguments[0].partition("=")
            self._monkeypatch.setenv(name, KEY if value == "..." else value)
        elif program == "unset":
            self._monkeypatch.delenv(arguments[0])
        elif program == "cd":
            os.chdir(arguments[0])
        else:
            assert program in _FILE_TOOLS, f"{program} is neither run nor listed in NOT_RUN."
            code = subprocess.run(command, shell=True, stdout=sys.__stdout__).returncode
        return code, self._printed()

    def _redirected(self, text):
        for shown, real in self.replaced.items():
            text = text.replace(shown, real)
        assert "http://" not in text.replace("http://127.0.0.1:", ""), "Give that address a stand-in."
        return text

    def _printed(self):
        return "".join(self._capsys.readouterr())

    def _noting_number(self, draw):
        def noted(picture, number):
            self._numbers.append(number)
            return draw(picture, number)

        return noted

    def _respond(self, call):
        properties = list((call.schema or {}).get("properties", ()))
        if properties == ["number"]:
            return json.dumps({"number": self._numbers[0]})
        if "numbers" in properties:
            numbers = ", ".join(dict.fromkeys(self._numbers[1:]))
            return json.dumps(dict(zip(properties, [numbers, "plain", True], strict=True)))
        question = call.question or question_in(call.prompt)
        good = question == "expected_process" or self.passes(self._video(call), question)
        if call.question is None:
            return reply_to(call.prompt, good=good)
        return good_verdict(call) == good

    def _video(self, call):
        if call.media_sha256 not in self._videos:
            known = set(self._videos.values())
            new = [path for path in Path("outputs").rglob("*.mp4") if path not in known]
            self._videos |= {file_sha256(path): path for path in new}
        return self._videos.setdefault(call.media_sha256, Path(call.media_sha256))


def model(request):
    return pipeline(prompt=request.prompt)


def pipeline(*, prompt, image=None):
    """Each call gives another video, as another seed would. It goes dark for as long as the prompt asks."""
    picture = noise(next(_SEEDS), (64, 48))
    asked = re.search(r"(\d) seconds?", prompt)
    if asked is None:
        return np.stack([picture] * _FPS)
    dark = [np.zeros_like(picture)] * _FPS * int(asked[1])
    return np.stack([*[picture] * _FPS, *dark, *[picture] * _FPS])


def _save_task(text):
    path = Path(text.splitlines()[0].removeprefix("# "))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    Image.fromarray(noise(path.stem, (64, 48))).save(path.with_name(f"{path.stem}_init_frame.png"))
