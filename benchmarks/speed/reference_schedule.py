"""The baseline: our questions and the real SDK, on the reference's schedule.

That is four passes over the tasks on five workers, every vote cast, three at a time, with an upload for each.
Run in a workload's folder, it writes baseline.json.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from google import genai
from google.genai import types

from stevo_plugin.benchmark.submission import Case, load_submission
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.criterion import Criterion, Question
from stevo_plugin.criteria.prompts import Rubrics
from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.voting.ensemble import Tally

_SIZE = 3


def _ask(client: genai.Client, question: Question, prompt: str, media: Path) -> Any:
    if media.suffix == ".png":
        part = types.Part.from_bytes(data=media.read_bytes(), mime_type="image/png")
    else:
        file = client.files.upload(file=media, config={"mime_type": "video/mp4"})
        while file.state != "ACTIVE":
            file = client.files.get(name=file.name)
        part = types.Part.from_uri(file_uri=file.uri, mime_type="video/mp4")
    config = {
        "response_mime_type": "application/json",
        "response_json_schema": question.schema,
        "automatic_function_calling": {"disable": True},
    }
    reply = client.models.generate_content(
        model="gemini-3.1-pro-preview", contents=[part, prompt], config=config
    )
    return json.loads(reply.text)[question.name]


def _judge(
    client: genai.Client, rubrics: Rubrics, criterion: Criterion, case: Case
) -> dict[str, bool | None]:
    facts, verdicts = criterion.facts(case), {}
    if question := criterion.prediction:
        facts[question.name] = _ask(client, question, rubrics.prompt(question, facts), case.task.frame)
    for question in criterion.questions:
        with ThreadPoolExecutor(_SIZE) as members:
            ask = partial(_ask, client, question, rubrics.prompt(question, facts))
            votes = list(members.map(ask, [case.video] * _SIZE))
        verdicts[question.name] = Tally(sum(votes), _SIZE, _SIZE).verdict(criterion.mode)
    return verdicts


def main(workers: int) -> None:
    client, rubrics = genai.Client(vertexai=False, http_options={"api_version": "v1beta"}), Rubrics()
    cases = load_submission(Path("outputs"), load_tasks(Path("tasks"))).cases
    tasks = [{"task_id": case.id} for case in cases]
    for name in PROTOCOLS["paper"].criteria:
        with ThreadPoolExecutor(workers) as pool:
            judged = pool.map(partial(_judge, client, rubrics, CRITERIA[name]), cases)
            for task, verdicts in zip(tasks, judged, strict=True):
                task.update(verdicts)
    Path("baseline.json").write_text(json.dumps({"tasks": tasks}))


if __name__ == "__main__":
    main(int(sys.argv[1]))
