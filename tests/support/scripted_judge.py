"""A judge in the test's own process, which answers by the task that a video is named after."""

import json

from stevo_plugin.criteria.protocols import QUESTIONS
from stevo_plugin.judges import Judge, Reply, Tokens


class ScriptedJudge(Judge):
    """Every verdict is good, but for the state of the tasks in `diagnoses`.

    A diagnosis is a mode, or an exception to raise. `answers` replaces reply keys, by task and question.
    """

    provider = "scripted"

    def __init__(self, diagnoses=(), answers=(), model="one"):
        super().__init__(model)
        self.diagnoses, self._answers, self.calls = dict(diagnoses), dict(answers), []

    def asked(self, question):
        return sorted(task_id for name, task_id in self.calls if name == question)

    async def ask(self, request):
        name, task_id = request.question, request.media.path.stem
        self.calls.append((name, task_id))
        answer = {
            key: field["enum"][-1]
            if "enum" in field
            else {"string": f"{key} seen", "boolean": False}[field["type"]]
            for key, field in request.schema["properties"].items()
        }
        if name == "failure_mode":
            if isinstance(mode := self.diagnoses[task_id], Exception):
                raise mode
            answer[name] = mode
        elif name in QUESTIONS:
            answer[name] = task_id not in self.diagnoses if name == "state_evol" else QUESTIONS[name].good
        answer |= self._answers.get((task_id, name), {})
        return Reply(text=json.dumps(answer), tokens=Tokens(input=1000, output=10))
