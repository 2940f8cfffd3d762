"""The life of a paid job: noted, sent once, remembered, polled, downloaded."""

import random
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress

from generation.stevo_generation.collector import VideoCollector
from generation.stevo_generation.models import ApiModel
from generation.stevo_generation.plan import Order
from generation.stevo_generation.rate_limit import RateLimit
from generation.stevo_generation.records import HostedJob, now
from generation.stevo_generation.runners.service import CallFailed, CannotPoll, JobFailed, Service
from stevo_plugin.clock import Clock, Stopped
from stevo_plugin.errors import SetupError, StevoError, StorageError, VideoError
from stevo_plugin.interrupts import wait_interruptibly
from stevo_plugin.storage import write_bytes

RESUME = "Run the same command again to resume the job, or add --send-again to give it up and buy another."
_BUSY_ATTEMPTS = 10
_CONNECT_ATTEMPTS = 4
_DOWNLOAD_ATTEMPTS = 3
_LONGEST_BACKOFF = 60
_UNCOLLECTED_IN_A_ROW = 3
_CANNOT_POLL = "The service does not let this key poll a job"
_UNCONFIRMED = (
    "The service may have started, and billed, this job, so it is not sent again. If the video is in the "
    "service's console, save it as {path}. Otherwise add --send-again."
)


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
        wait = (failed.wait if failed else None) or 0
        due = max(asked + model.poll_interval, clock.monotonic() + wait)
        clock.sleep(min(due, deadline) - clock.monotonic())


class _Refused(Exception):
    """No job was started."""


class _FirstJob:
    """Admits one order at a time until the service has shown that what is bought can be collected."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._proven = self._taken = False

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._proven or not self._taken)
            self._taken = True
        try:
            yield
        finally:
            with self._changed:
                self._taken = False
                self._changed.notify_all()

    def prove(self) -> None:
        with self._changed:
            self._proven = True
            self._changed.notify_all()


class HostedRunner:
    def __init__(self, model: ApiModel, service_type: type[Service], clock: Clock) -> None:
        self._model = model
        self._service_type = service_type
        self._clock = clock
        self._limit = RateLimit(model.rpm_limit, clock)
        self._halted = ""
        """Why no more jobs are started. Those in flight are still collected."""
        self._uncollected = 0
        self._first_job = _FirstJob()
        self._polls_refused = False

    def run(self, orders: Sequence[Order], collector: VideoCollector) -> None:
        self._collector = collector
        queue = deque(orders)
        errors: list[Exception] = []
        # A slot is a job in flight. The spare threads start new jobs while finished videos are checked.
        self._slots = threading.Semaphore(collector.plan.options.workers)
        finished = [threading.Event() for _ in range(min(2 * collector.plan.options.workers, len(orders)))]
        threads = {
            threading.Thread(target=self._work, args=(queue, errors, event), daemon=True): event
            for event in finished
        }
        failures = (each for record in collector.folder.known.values() for each in record.failures)
        self._polls_refused |= any(each.reason.startswith(_CANNOT_POLL) for each in failures)
        with closing(self._connect()) as self._service:
            self._service.background &= not self._polls_refused
            try:
                for thread in threads:
                    thread.start()
                _wait_for(finished)
            except KeyboardInterrupt:
                self._clock.stopped.set()
                collector.progress.say(
                    "Stopping once the jobs being sent have their ids. Ctrl-C again loses those."
                )
                _wait_for([event for thread, event in threads.items() if thread.ident])
                raise
        if errors:
            raise errors[0]

    def _connect(self) -> Service:
        try:
            return self._service_type(self._model)
        except StevoError:
            raise
        except Exception as error:
            cause = self._collector.clean(f"{type(error).__name__}: {error}")
            raise SetupError(
                f"The client for model {self._model.name!r} could not be set up ({cause}). "
                "Check the variables that set its address, a proxy or certificates."
            ) from error

    def _work(self, queue: deque[Order], errors: list[Exception], finished: threading.Event) -> None:
        try:
            while queue:
                with self._first_job.alone(), ExitStack() as slot:
                    slot.enter_context(self._slots)
                    self._clock.sleep(0)
                    if order := _next_of(queue):
                        self._obtain(order, slot)
        except Stopped:
            pass
        except Exception as error:
            errors.append(error)
            self._clock.stopped.set()
        finally:
            finished.set()

    def _obtain(self, order: Order, slot: ExitStack) -> None:
        collector = self._collector
        earlier = self._earlier_job(order)
        retries_left = self._model.retries + bool(earlier)
        while retries_left >= 0:
            polled = bool(earlier) or self._service.background
            try:
                job = earlier or self._send(order)
                video = self._download(order, job)
                if not earlier:  # an earlier job may yet be given up, and its successor needs the slot
                    slot.close()
                self._hand_in(order, job, video)
                self._uncollected = 0
                return
            except _Refused as error:
                collector.give_up(order, str(error))
                return
            except Unresolved as error:
                call = error.last_call
                if earlier is None:  # an old job that the service has forgotten says nothing about new ones
                    self._uncollected += 1
                    self._halted = call.message if call and call.fatal else self._halted
                if not (earlier and collector.plan.options.send_again) or (call and call.unreachable):
                    collector.fail(order, str(error))
                    return
                collector.note_failure(order, f"Given up with --send-again. {error}", drop_job=True)
            except CannotPoll as error:
                reason = f"{_CANNOT_POLL} ({error})."
                if not polled:
                    self._uncollected += 1
                    collector.fail(order, f"{reason} {RESUME}")
                    return
                self._stop_polling(reason)
                collector.note_failure(order, f"{reason} The job was given up.", drop_job=True)
                retries_left += not earlier
            except JobFailed as error:
                (collector.note_failure if retries_left else collector.fail)(order, str(error), drop_job=True)
            earlier, retries_left = None, retries_left - 1

    def _stop_polling(self, reason: str) -> None:
        if self._service.background:
            self._collector.progress.say(
                f"{reason} Each request waits for its video instead, as with `background: false`."
            )
        self._polls_refused, self._service.background = True, False

    def _earlier_job(self, order: Order) -> HostedJob | None:
        job = self._collector.folder.record(order.id).job
        if job and job.recipe != order.recipe and self._collector.plan.options.overwrite:
            self._collector.note_failure(
                order, "Given up by --overwrite, as the request changed.", drop_job=True
            )
            return None
        return job

    def _send(self, order: Order) -> HostedJob:
        attempts = 0
        while True:
            self._check_still_wanted(order)
            self._limit.wait_for_turn()
            self._check_still_wanted(order)
            attempts += 1
            try:
                return self._send_once(order)
            except CallFailed as error:
                if error.errored:
                    self._uncollected += 1
                    reason = (
                        f"{error.message} The service gave no job. Run the same command to send it again."
                    )
                    self._collector.note_failure(order, reason, drop_job=True)
                    raise _Refused(reason) from error
                if not error.refused:
                    raise Unresolved(f"{error.message} {self._unconfirmed(order)}") from error
                if not error.transient or attempts >= (_BUSY_ATTEMPTS if error.sent else _CONNECT_ATTEMPTS):
                    raise self._refusal(order, error) from error
                self._remember(order, None)
                wait = max(min(2**attempts, _LONGEST_BACKOFF) * random.uniform(0.75, 1.25), error.wait or 0)
                self._collector.progress.say(
                    f"{order.id}: again in {wait:.0f} s. {self._collector.clean(error.message)}"
                )
                self._clock.sleep(wait)

    def _send_once(self, order: Order) -> HostedJob:
        try:
            submit = self._service.prepare(order)
        except OSError as error:
            raise _Refused(
                f"Cannot read {order.task.frame} ({error}). Restore that initial frame."
            ) from error
        job = HostedJob(recipe=order.recipe, sent=now())
        self._remember(order, job)
        with self._service.calling():
            job.id = submit()
        if not job.id:
            raise CallFailed("The reply has no job id.")
        try:
            self._remember(order, job)
        except StorageError as error:
            raise StorageError(
                f"{error} The job for {order.id} could not be saved. Its id is {job.id}."
            ) from error
        return job

    def _remember(self, order: Order, job: HostedJob | None) -> None:
        with self._collector.folder.changing(order.id) as record:
            record.job = job

    def _check_still_wanted(self, order: Order) -> None:
        if self._uncollected >= _UNCOLLECTED_IN_A_ROW:
            self._halted = f"{_UNCOLLECTED_IN_A_ROW} jobs in a row could not be started or collected."
        if self._halted:
            raise _Refused(f"Not sent, after an earlier failure. {self._halted}")
        # A claim lapses while its process is suspended.
        if self._collector.folder.record(order.id).job or self._collector.plan.is_delivered(order):
            raise _Refused("Not sent, because another run has taken it over. Run again to check on it.")

    def _unconfirmed(self, order: Order) -> str:
        return _UNCONFIRMED.format(path=self._collector.folder.video_path(order.id))

    def _refusal(self, order: Order, error: CallFailed) -> _Refused:
        absent = error.status in (404, 405, 410)
        reason = f"{self._service.not_found} {error.message}" if absent else error.message
        if absent or error.fatal or error.transient:
            self._halted = reason
        self._collector.note_failure(order, reason, drop_job=True)
        return _Refused(reason)

    def _hand_in(self, order: Order, job: HostedJob, video: bytes) -> None:
        incoming = self._collector.plan.incoming(order)
        for attempts_left in reversed(range(_DOWNLOAD_ATTEMPTS)):
            write_bytes(incoming, video)
            try:
                self._collector.accept(order, job)
                return
            except VideoError as error:
                if not attempts_left:
                    raise Unresolved(f"Job {job.id} gave an unusable video: {error} {RESUME}") from error
            finally:
                incoming.unlink(missing_ok=True)
            video = self._download(order, job)

    def _download(self, order: Order, job: HostedJob) -> bytes:
        if job.id is None:
            raise Unresolved(f"The request of {job.sent} was never confirmed. {self._unconfirmed(order)}")
        answered = (lambda: None) if self._service.may_refuse_polls else self._first_job.prove
        video = await_video(job.id, self._service, self._model, self._clock, answered)
        self._first_job.prove()
        return video


def _wait_for(events: Sequence[threading.Event]) -> None:
    for event in events:
        wait_interruptibly(event.wait)


def _next_of(queue: deque[Order]) -> Order | None:
    with suppress(IndexError):
        return queue.popleft()
    return None
