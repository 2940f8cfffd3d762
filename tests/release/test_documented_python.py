"""The Python names and examples that the released manuals show. More may be added, and none taken away."""

import asyncio
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image as Picture

from stevo_plugin import api, errors, judges
from stevo_plugin.api import evaluate, generate
from stevo_plugin.judges import FatalError, Judge, JudgeSettings, RateLimited, Reply, Request, Tokens
from stevo_plugin.probes.simulated import simulated_frames, write_simulated_tasks
from stevo_plugin.voting import Ensemble
from tests.release.stored import assert_same_votes, read, restore


class AcmeJudge(Judge):
    """As in the manual."""

    provider = "acme"

    async def ask(self, request: Request) -> Reply:
        import acme

        try:
            with request.media.path.open("rb") as media:
                answer = await acme.ask(self.model, media.read(), request.prompt, schema=request.schema)
        except acme.TooManyRequests as error:
            raise RateLimited("Acme is rate limited.", retry_after=error.seconds) from None
        except acme.Unauthorized:
            raise FatalError("Acme did not accept ACME_KEY.") from None
        return Reply(text=answer.json, tokens=Tokens(input=answer.read, output=answer.written))


class CarefulJudge(AcmeJudge):
    """Overrides each method that the manual names, and notes its use."""

    optional_settings = ("frames", "reply_limit")

    def __init__(self, model, settings=None):
        super().__init__(model, settings)
        self.used = set()

    def missing_setup(self):
        self.used.add("missing_setup")

    def fingerprint(self):
        self.used.add("fingerprint")
        return super().fingerprint() | {"care": 2}

    async def prepare(self, video):
        assert isinstance(video, judges.Video)
        self.used.add("prepare")

    async def release(self, video):
        self.used.add("release")

    async def close(self):
        self.used.add("close")


@pytest.fixture
def acme(project, monkeypatch):
    """The client that the example imports. It says yes to everything."""

    async def ask(model, media, prompt, *, schema):
        values = {"string": "Acme saw it.", "array": [], "boolean": True}
        answer = {name: values[field["type"]] for name, field in schema["properties"].items()}
        await asyncio.sleep(0)
        return SimpleNamespace(json=json.dumps(answer), read=1000, written=10)

    client = SimpleNamespace(ask=ask, TooManyRequests=TimeoutError, Unauthorized=PermissionError)
    monkeypatch.setitem(sys.modules, "acme", client)
    return client


def test_evaluate_gives_the_fields_of_the_manual(project):
    restore("runs/.votes")
    result = evaluate(["outputs/v2"], criteria=["control", "state"], min={"state_progress": 0.9}, budget=20)
    assert result.exit_code == 1
    assert result.summary == read(result.run_dir / "summary.json")
    assert "progress" in result.text
    rate = result.summary["metrics"]["state_progress"]["rate"]
    assert result.scalars()["stevo/state_progress"] == result.scalars(prefix="")["state_progress"] == rate
    assert_same_votes()
    with pytest.raises(api.SetupError):
        evaluate("outputs/absent")


def test_a_judge_of_your_own_has_its_methods_called(acme):
    careful = CarefulJudge("one", JudgeSettings(fps=4, frames=8, reply_limit=500))
    by_criterion = {"state": Ensemble(careful, size=5)}
    result = evaluate("outputs/v2", criteria="state", pattern="jug*", criterion_judge=by_criterion)
    assert result.summary["metrics"]["state_progress"]["passed"] == 1
    assert careful.used == {"missing_setup", "fingerprint", "prepare", "release", "close"}


def test_a_judge_of_your_own_can_stop_the_run(acme):
    async def refuse(*arguments, **keywords):
        raise acme.Unauthorized

    acme.ask = refuse
    result = evaluate("outputs/v2", judge=AcmeJudge("one"), criteria="coherence")
    assert result.exit_code == 10
    assert "ACME_KEY" in result.text


def test_the_errors_take_what_they_took():
    assert judges.RateLimited("Slow down.", retry_after=2).retry_after == 2
    assert judges.UnusableReply("Cut short.", tokens=Tokens(input=5)).tokens.input == 5
    assert issubclass(judges.RateLimited, judges.TransientError)
    assert issubclass(judges.DailyQuota, judges.FatalError)
    for name in ("TransientError", "UnusableReply", "FatalError", "Abstention"):
        assert issubclass(getattr(judges, name), judges.JudgeError)
    assert api.SetupError is errors.SetupError
    assert not issubclass(errors.StorageError, errors.SetupError)


def test_generate_gives_the_request_and_the_result_of_the_manual(project):
    requests = []

    def model(request):
        requests.append(request)
        return [Picture.open(request.image).convert("RGB")] * 4

    result = generate(model, "outputs/step500", sample=1, fps=16, step=500, seed=3, settings={"cfg": 5})
    [request] = requests
    assert isinstance(result, api.GenerationResult)
    assert isinstance(request, api.VideoRequest)
    assert (request.seed, request.settings, request.checkpoint) == (3, {"cfg": 5}, None)
    assert (request.pose, request.num_frames, bool(request.prompt)) == (None, None, True)
    assert (list(result.made), list(result.kept), result.failed) == ([request.id], [], {})
    assert (result.complete, list(result.notices), result.outputs.name) == (True, [], "step500")


def test_the_simulated_model_of_the_training_example(project):
    write_simulated_tasks(Path("simulated"), only=[("hourglass", "darkness")])
    task_id = min(Path("simulated").rglob("*.yaml")).stem
    frame = next(iter(simulated_frames(task_id, 0.5, seed=1, width=128, fps=8)))
    assert frame.width == 128
