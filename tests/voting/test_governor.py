import random

import pytest

from stevo_plugin.reporting.session_opening import progress_line
from stevo_plugin.voting.governor import Governor, Pace
from stevo_plugin.voting.messages import CallReport, GaveUp, Permit, PermitRequest
from stevo_plugin.voting.usage import Budget, Usage


class GovernedRun:
    """A governor on a clock that the test turns, and two workers that note what they are told."""

    def __init__(self, concurrency, *, rpm=None, budget=None):
        self.now, self.alarms, self.granted, self.halts = 0.0, [], [], []
        self.governor = Governor(
            Pace(concurrency, rpm),
            None if budget is None else Budget(budget),
            clock=lambda: self.now,
            call_later=lambda delay, action: self.alarms.append((self.now + delay, action)),
        )
        self.workers = [lambda message: self.hear(message) for _ in range(2)]
        for worker in self.workers:
            self.governor.join(worker)

    def hear(self, message):
        if isinstance(message, Permit):
            self.granted.append(message.ticket)
        else:
            self.halts.append(message.reason)

    def request(self, tickets, *, likely=0.0, most=0.0):
        for ticket in tickets:
            self.governor.receive(
                self.workers[ticket % 2],
                PermitRequest(ticket, ticket, likely, most, "judge", f"video {ticket // 8}"),
            )

    def finish(self, ticket, outcome="answered", *, cost=0.0, retry_after=None, may_last=0):
        self.granted.remove(ticket)
        usage = Usage(calls=1, cost_usd=cost)
        self.governor.receive(
            self.workers[ticket % 2],
            CallReport(ticket, 0, usage, cost, outcome, "The service's words.", retry_after, may_last),
        )

    def next_alarm(self):
        self.now, action = self.alarms.pop(0)
        action()


def test_the_earliest_item_goes_first():
    run = GovernedRun(1)
    run.request([9, 5, 2])
    run.finish(9)
    assert run.granted == [2]


def test_no_minute_holds_more_calls_than_the_limit():
    run, starts = GovernedRun(1000, rpm=30), [0.0]
    run.request(range(100))
    while run.alarms:
        run.next_alarm()
        starts.append(run.now)
    assert len(run.granted) == len(starts) == 100
    assert all(later - earlier > 60 for earlier, later in zip(starts, starts[30:], strict=False))
    assert starts[-1] < 1.05 * 99 * 2


def test_a_429_pauses_every_worker_halves_the_calls_once_and_recovers():
    run = GovernedRun(8)
    run.request(range(100))
    for ticket in range(8):
        run.finish(ticket, "throttled", retry_after=7)
    assert run.granted == []
    run.next_alarm()
    assert (run.now, len(run.granted)) == (7, 4)
    for _ in range(4):
        run.finish(run.granted[0])
    assert len(run.granted) == 8


def test_an_absurd_wait_is_capped():
    run = GovernedRun(1)
    run.request([0, 1])
    run.finish(0, "throttled", retry_after=2.0**63)
    run.next_alarm()
    assert (run.now, run.granted) == (120, [1])


def test_the_budget_is_used_but_not_passed_even_when_calls_cost_more_than_estimated():
    for seed in range(20):
        run, dice = GovernedRun(64, budget=5), random.Random(seed)
        run.request(range(1000), likely=0.01, most=0.2)
        peak = 0
        while run.granted:
            peak = max(peak, len(run.granted))
            run.finish(dice.choice(run.granted), cost=dice.choice([0.02, 0.05, 0.15]))
        assert 4.8 < run.governor.total().cost_usd <= 5 + 1e-9
        assert peak > 10
        assert len(run.halts) == 2


def test_a_dead_workers_calls_go_to_the_living():
    run = GovernedRun(2)
    run.request([0, 2, 4, 1, 3])
    run.governor.leave(run.workers[0])
    assert run.granted == [0, 2, 1, 3]


def test_a_service_that_only_fails_stops_the_run():
    run = GovernedRun(2)
    for _ in range(20):
        assert run.halts == []
        run.governor.receive(run.workers[0], GaveUp("Connection refused."))
    assert "Connection refused." in run.halts[0]
    run.request([0])
    assert run.granted == []


def test_progress_tells_what_is_done_the_time_left_and_the_cost():
    line = progress_line(100, 884, 0.5, Usage(calls=1234, cost_usd=3.5), paused_for=20)
    assert line == (
        "stevo: 100 of 884 items done, about 7 min left, 1,234 calls, $3.50 so far; "
        "rate-limited, waiting 20 s"
    )


def test_stray_429s_stop_pausing_the_run_but_a_burst_still_does():
    run = GovernedRun(8)
    run.request(range(400))

    def answer(calls):
        for _ in range(calls):
            run.finish(run.granted[0])

    for _ in range(2):
        run.finish(run.granted[-1], "throttled")
        assert run.governor.paused_for() > 0
        run.now += 1
        answer(20)
    run.finish(run.granted[-1], "throttled", retry_after=9)
    assert run.governor.paused_for() == 0
    for _ in range(3):
        run.finish(run.granted[-1], "throttled", retry_after=9)
    assert run.governor.paused_for() == 9


@pytest.mark.parametrize(("may_last", "least", "most"), [(0, 60, 300), (660, 660, 800)])
def test_429s_with_no_end_stop_the_run_within_minutes_and_quote_the_service(may_last, least, most):
    run = GovernedRun(8)
    run.request(range(400))
    while not run.halts:
        run.finish(run.granted[0], "throttled", may_last=may_last) if run.granted else run.next_alarm()
    assert "The service's words." in run.halts[0]
    assert least < run.now < most


@pytest.mark.parametrize("concurrency", [4, 8, 64])
def test_unusable_replies_stop_the_run_within_twice_the_calls_in_flight(concurrency):
    run = GovernedRun(concurrency)
    run.request(range(400))
    while run.granted:
        run.finish(run.granted[0], "unusable")
    assert "nothing usable: The service's words." in run.halts[0]
    assert run.governor.total().calls <= 2 * concurrency


@pytest.mark.parametrize("concurrency", [1, 4, 64])
def test_two_videos_that_get_only_unusable_replies_do_not_stop_the_others(concurrency):
    run = GovernedRun(concurrency)
    run.request(range(100))
    while run.granted:
        run.finish(run.granted[0], "unusable" if run.granted[0] < 16 else "answered")
    assert (run.halts, run.governor.total().calls) == ([], 100)


def test_progress_gives_the_services_reason_for_a_pause():
    assert progress_line(0, 4, None, Usage(), 20, "Too many tokens.").endswith("20 s (Too many tokens.)")
