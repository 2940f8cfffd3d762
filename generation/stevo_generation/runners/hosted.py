"""The life of a paid job: noted, sent once, remembered, polled, downloaded."""

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress

import tenacity

from generation.stevo_generation.collector import VideoCollector
from generation.stevo_generation.models import ApiModel
from generation.stevo_generation.orders import Order
from generation.stevo_generation.rate_limit import RateLimit
from generation.stevo_generation.records import HostedJob, now
from generation.stevo_generation.runners.polling import RESUME, Unresolved, await_video
from generation.stevo_generation.runners.service import CallFailed, CannotPoll, JobFailed, Service
from stevo_plugin.clock import Clock, Stopped
from stevo_plugin.errors import SetupError, StevoError, StorageError, VideoError
from stevo_plugin.interrupts import wait_interruptibly
from stevo_plugin.retries import last_error
from stevo_plugin.storage import write_bytes

_BUSY_ATTEMPTS = 10
_CONNECT_ATTEMPTS = 4
_DOWNLOAD_ATTEMPTS = 3
_JITTERED_WAIT = tenacity.wait_exponential_jitter(initial=2, max=60, jitter=1)
_UNCOLLECTED_IN_A_ROW = 3
_UNCONFIRMED = (
    "The service may have started, and billed, this job, so it is not sent again. If the video is in the "
    "service's console, save it as {path}. Otherwise add --send-again."
)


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
        if any(failure.kind == "polls_refused" for failure in failures):
            self._polls_refused = True
        with closing(self._connect()) as self._service:
            if self._polls_refused:
                self._service.background = False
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
                    self._clock.sleep(0)  # raises Stopped if the run has ended meanwhile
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
        if earlier := self._earlier_job(order):
            self._resume(order, earlier, slot)
        else:
            self._buy(order, slot)

    def _resume(self, order: Order, job: HostedJob, slot: ExitStack) -> None:
        """Collect an earlier run's job. If it has to be given up, a new one takes its slot."""
        collector = self._collector
        try:
            self._hand_in(order, job, self._download(order, job))
            return
        except Unresolved as error:
            could_not_ask = error.last_call and error.last_call.unreachable
            if could_not_ask or not collector.plan.options.send_again:
                collector.fail(order, str(error))
                return
            collector.note_failure(order, f"Given up with --send-again. {error}", drop_job=True)
        except CannotPoll as error:
            self._stop_polling(order, error)
        except JobFailed as error:
            collector.note_failure(order, str(error), drop_job=True)
        self._buy(order, slot)

    def _buy(self, order: Order, slot: ExitStack) -> None:
        collector = self._collector
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(JobFailed),
            stop=tenacity.stop_after_attempt(1 + self._model.retries),
            before_sleep=lambda state: collector.note_failure(order, str(last_error(state)), drop_job=True),
            reraise=True,
        )
        try:
            retrying(self._buy_once, order, slot)
        except _Refused as error:
            collector.give_up(order, str(error))
        except JobFailed as error:
            collector.fail(order, str(error), drop_job=True)
        except CannotPoll as error:
            self._uncollected += 1
            collector.fail(order, f"{_cannot_poll(error)} {RESUME}", kind="polls_refused")
        except Unresolved as error:
            self._uncollected += 1
            if error.last_call and error.last_call.fatal:
                self._halted = error.last_call.message
            collector.fail(order, str(error))

    def _buy_once(self, order: Order, slot: ExitStack) -> None:
        in_background = self._service.background
        try:
            job = self._send(order)
            video = self._download(order, job)
            slot.close()
            self._hand_in(order, job, video)
        except CannotPoll as error:
            if not in_background:
                raise
            self._stop_polling(order, error)
            self._buy_once(order, slot)

    def _stop_polling(self, order: Order, error: CannotPoll) -> None:
        reason = _cannot_poll(error)
        if self._service.background:
            self._collector.progress.say(
                f"{reason} Each request waits for its video instead, as with `background: false`."
            )
        self._polls_refused = True
        self._service.background = False
        self._collector.note_failure(
            order, f"{reason} The job was given up.", drop_job=True, kind="polls_refused"
        )

    def _earlier_job(self, order: Order) -> HostedJob | None:
        job = self._collector.folder.record(order.id).job
        if job and job.recipe != order.recipe and self._collector.plan.options.overwrite:
            self._collector.note_failure(
                order, "Given up by --overwrite, as the request changed.", drop_job=True
            )
            return None
        return job

    def _send(self, order: Order) -> HostedJob:
        """Only a request that certainly started no job is repeated."""

        def before_repeating(state: tenacity.RetryCallState) -> None:
            self._remember(order, None)
            assert state.next_action
            cause = self._collector.clean(_failed_call(state).message)
            self._collector.progress.say(f"{order.id}: again in {state.next_action.sleep:.0f} s. {cause}")

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_safe_to_repeat),
            stop=_has_been_sent_enough,
            wait=_backoff,
            sleep=self._clock.sleep,
            before_sleep=before_repeating,
            reraise=True,
        )
        try:
            return retrying(self._send_once, order)
        except CallFailed as error:
            if error.errored:
                self._uncollected += 1
                reason = f"{error.message} The service gave no job. Run the same command to send it again."
                self._collector.note_failure(order, reason, drop_job=True)
                raise _Refused(reason) from error
            if error.refused:
                raise self._refusal(order, error) from error
            raise Unresolved(f"{error.message} {self._unconfirmed(order)}") from error

    def _send_once(self, order: Order) -> HostedJob:
        self._check_still_wanted(order)
        self._limit.wait_for_turn()
        self._check_still_wanted(order)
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
        """A download that arrives damaged is fetched again."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(VideoError),
            stop=tenacity.stop_after_attempt(_DOWNLOAD_ATTEMPTS),
            reraise=True,
        )
        try:
            for attempt in retrying:
                if attempt.retry_state.attempt_number > 1:
                    video = self._download(order, job)
                with attempt:
                    self._accept(order, job, video)
        except VideoError as error:
            raise Unresolved(f"Job {job.id} gave an unusable video: {error} {RESUME}") from error
        self._uncollected = 0

    def _accept(self, order: Order, job: HostedJob, video: bytes) -> None:
        incoming = self._collector.plan.incoming(order)
        write_bytes(incoming, video)
        try:
            self._collector.accept(order, job)
        finally:
            incoming.unlink(missing_ok=True)

    def _download(self, order: Order, job: HostedJob) -> bytes:
        if job.id is None:
            raise Unresolved(f"The request of {job.sent} was never confirmed. {self._unconfirmed(order)}")
        answered = (lambda: None) if self._service.may_refuse_polls else self._first_job.prove
        video = await_video(job.id, self._service, self._model, self._clock, answered)
        self._first_job.prove()
        return video


def _cannot_poll(error: CannotPoll) -> str:
    return f"The service does not let this key poll a job ({error})."


def _failed_call(state: tenacity.RetryCallState) -> CallFailed:
    error = last_error(state)
    assert isinstance(error, CallFailed)
    return error


def _is_safe_to_repeat(error: BaseException) -> bool:
    return isinstance(error, CallFailed) and error.refused and error.transient


def _has_been_sent_enough(state: tenacity.RetryCallState) -> bool:
    most_attempts = _BUSY_ATTEMPTS if _failed_call(state).sent else _CONNECT_ATTEMPTS
    return state.attempt_number >= most_attempts


def _backoff(state: tenacity.RetryCallState) -> float:
    """At least as long as the service asks for."""
    return max(_JITTERED_WAIT(state), _failed_call(state).wait or 0)


def _wait_for(events: Sequence[threading.Event]) -> None:
    for event in events:
        wait_interruptibly(event.wait)


def _next_of(queue: deque[Order]) -> Order | None:
    with suppress(IndexError):
        return queue.popleft()
    return None
