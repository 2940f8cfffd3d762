import random
from dataclasses import asdict

from stevo_plugin.harness.progress import progress_line
from stevo_plugin.voting.governor import Governor
from stevo_plugin.voting.limits import Budget, Pace
from stevo_plugin.voting.usage import Usage


class Office:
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
        (self.granted if message[0] == "grant" else self.halts).append(message[1])

    def request(self, tickets, *, likely=0.0, most=0.0):
        for ticket in tickets:
            self.governor.receive(self.workers[ticket % 2], ("request", ticket, ticket, likely, most))

    def finish(self, ticket, outcome="answered", *, cost=0.0, retry_after=None):
        self.granted.remove(ticket)
        usage = asdict(Usage(calls=1, cost_usd=cost))
        self.governor.receive(
            self.workers[ticket % 2], ("finish", ticket, 0, usage, cost, outcome, retry_after)
        )

    def next_alarm(self):
        self.now, action = self.alarms.pop(0)
        action()


def test_the_earliest_item_goes_first():
    office = Office(1)
    office.request([9, 5, 2])
    office.finish(9)
    assert office.granted == [2]


def test_no_minute_holds_more_calls_than_the_limit():
    office, starts = Office(1000, rpm=30), [0.0]
    office.request(range(100))
    while office.alarms:
        office.next_alarm()
        starts.append(office.now)
    assert len(office.granted) == len(starts) == 100
    assert all(later - earlier > 60 for earlier, later in zip(starts, starts[30:], strict=False))
    assert starts[-1] < 1.05 * 99 * 2


def test_a_429_pauses_every_worker_halves_the_calls_once_and_recovers():
    office = Office(8)
    office.request(range(100))
    for ticket in range(8):
        office.finish(ticket, "throttled", retry_after=7)
    assert office.granted == []
    office.next_alarm()
    assert (office.now, len(office.granted)) == (7, 4)
    for _ in range(4):
        office.finish(office.granted[0])
    assert len(office.granted) == 8


def test_an_absurd_wait_is_capped():
    office = Office(1)
    office.request([0, 1])
    office.finish(0, "throttled", retry_after=2.0**63)
    office.next_alarm()
    assert (office.now, office.granted) == (120, [1])


def test_the_budget_is_used_but_not_passed_even_when_calls_cost_more_than_estimated():
    for seed in range(20):
        office, dice = Office(64, budget=5), random.Random(seed)
        office.request(range(1000), likely=0.01, most=0.2)
        peak = 0
        while office.granted:
            peak = max(peak, len(office.granted))
            office.finish(dice.choice(office.granted), cost=dice.choice([0.02, 0.05, 0.15]))
        assert 4.8 < office.governor.total().cost_usd <= 5 + 1e-9
        assert peak > 10
        assert len(office.halts) == 2


def test_a_dead_workers_calls_go_to_the_living():
    office = Office(2)
    office.request([0, 2, 4, 1, 3])
    office.governor.leave(office.workers[0])
    assert office.granted == [0, 2, 1, 3]


def test_a_service_that_only_fails_stops_the_run():
    office = Office(2)
    for _ in range(20):
        assert office.halts == []
        office.governor.receive(office.workers[0], ("gave up", "Connection refused."))
    assert "Connection refused." in office.halts[0]
    office.request([0])
    assert office.granted == []


def test_progress_tells_what_is_done_the_time_left_and_the_cost():
    line = progress_line(100, 884, 0.5, Usage(calls=1234, cost_usd=3.5), paused_for=20)
    assert line == (
        "stevo: 100 of 884 items done, about 7 min left, 1,234 calls, $3.50 so far; "
        "rate-limited, waiting 20 s"
    )
