"""Waits for a hosted job's video."""

from collections.abc import Callable

from generation.stevo_generation.models import ApiModel
from generation.stevo_generation.runners.service import CallFailed, Service
from stevo_plugin.clock import Clock

RESUME = "Run the same command again to resume the job, or add --send-again to give it up and buy another."


class Unresolved(Exception):
    """The job may still yield a video, so its record stays."""

    def __init__(self, message: str, last_call: CallFailed | None = None) -> None:
        super().__init__(message)
        self.last_call = last_call


def await_video(
    job_id: str, service: Service, model: ApiModel, clock: Clock, answered: Callable[[], None]
) -> bytes:
    """Raises JobFailed, CannotPoll or Unresolved. `answered` is called whenever the job is still running."""
    deadline = clock.monotonic() + model.timeout
    while True:
        asked, failed = clock.monotonic(), None
        try:
            with service.calling():
                if (video := service.fetch(job_id)) is not None:
                    return video
            answered()
        except CallFailed as error:
            if not error.transient:
                message = f"Job {job_id} could not be fetched. {error.message} {RESUME}"
                raise Unresolved(message, error) from error
            failed = error
        if clock.monotonic() >= deadline:
            trouble = f" The last error: {failed.message}" if failed else ""
            raise Unresolved(f"Job {job_id} gave no video in {model.timeout:g} s.{trouble} {RESUME}", failed)
        due = asked + model.poll_interval
        if failed and failed.wait:
            due = max(due, clock.monotonic() + failed.wait)
        clock.sleep(min(due, deadline) - clock.monotonic())
