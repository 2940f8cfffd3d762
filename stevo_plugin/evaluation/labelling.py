"""Making a run folder for videos that people will label and no judge has seen."""

from stevo_plugin.errors import SetupError
from stevo_plugin.evaluation.job import Job
from stevo_plugin.evaluation.recorder import update_of
from stevo_plugin.recording.turns import taking_turn
from stevo_plugin.reporting.session_opening import opening_line
from stevo_plugin.runs.layout import report_name, task_folder
from stevo_plugin.runs.reference import stub_of
from stevo_plugin.storage import json_bytes, write_once
from stevo_plugin.voting.media_cache import MediaCache


def open_for_labelling(job: Job) -> tuple[int, list[str]]:
    """List the job's videos in their run folder, with stub reports. Returns how many, and the problems."""
    with taking_turn([job.targets[0].folder], lambda found: print(opening_line(found, job.settings.store))):
        return _list_videos(job)


def _list_videos(job: Job) -> tuple[int, list[str]]:
    media = MediaCache(job.settings.store)
    try:
        update_of(job, job.targets[0], media).preview()
    except SetupError:
        job.discard_downloads()
        raise
    [target] = job.accepted().targets
    cases = [case for case in target.cases.values() if not case.missing]
    digests = {case.id: media.digest(case.video) for case in cases if not case.problem}
    ready = [case for case in cases if digests.get(case.id)]
    with update_of(job, target, media).editing() as run:
        for case in ready:
            run.tasks[case.id].listed = True
            run.tasks[case.id].video_sha256 = digests[case.id]
            for name in run.protocol.criteria:
                stub = json_bytes(stub_of(case, name, job.settings.started_in))
                write_once(task_folder(target.folder, case.id) / report_name(run.criteria[name]), stub)
    problems = [
        f"{case.id}: {case.problem or f'{case.video} is absent. Restore it, or correct the map.'}"
        for case in cases
        if not digests.get(case.id)
    ]
    return len(ready), problems
