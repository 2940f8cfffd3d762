"""Waits for a job that was paid for."""

from generation.stevo_generation.models import ApiModel
from generation.stevo_generation.pacing import Clock
from generation.stevo_generation.runners.service import CallFailed, Service

RESUME = "Run the same command again to resume the job, or add --send-again to give it up and buy another."


class Unresolved(Exception):
    """The job may still yield a video, so its record stays."""

    def __init__(self, message: str, last_call: CallFailed | None = None) -> None:
        super().__init__(message)
        self.last_call = last_call


def await_video(job_id: str, service: Service, model: ApiModel, clock: Clock) -> bytes:
    """Raises JobFailed or Unresolved."""
    deadline = clock.now() + model.timeout
    while True:
        asked, failed = clock.now(), None
        try:
            with service.calling():
                if (video := service.fetch(job_id)) is not None:
                    return video
        except CallFailed as error:
            if not error.passing:
                message = f"Job {job_id} could not be fetched. {error.message} {RESUME}"
                raise Unresolved(message, error) from error
            failed = error
        if clock.now() >= deadline:
            trouble = f" The last error: {failed.message}" if failed else ""
            raise Unresolved(f"Job {job_id} gave no video in {model.timeout:g} s.{trouble} {RESUME}", failed)
        wait = (failed.wait if failed else None) or 0
        due = max(asked + model.poll_interval, clock.now() + wait)
        clock.sleep(min(due, deadline) - clock.now())
