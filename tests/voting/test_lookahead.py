"""The order in which the look-ahead asks for its calls."""

from concurrent.futures import wait
from itertools import product

from stevo_plugin.benchmark.submission import load_submission
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.prompts import Rubrics
from stevo_plugin.digests import file_sha256
from stevo_plugin.judges.prices import Prices
from stevo_plugin.voting import Ensemble
from stevo_plugin.voting.deliberation import EvalItem, VotingContext
from stevo_plugin.voting.governor import Governor, Pace
from stevo_plugin.voting.lookahead import LookAhead
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.voting.messages import PermitRequest
from stevo_plugin.voting.store import VoteStore


def test_items_keep_their_order_until_the_last_videos_whose_longest_questions_go_first(workspace):
    store, governor, requests = workspace.path / "runs/.votes", Governor(Pace(8)), []
    cases = load_submission(workspace.outputs, load_tasks(workspace.tasks)).cases
    criteria = [CRITERIA["artifact"], CRITERIA["coherence"]]
    items = [
        EvalItem(case, criterion, Ensemble(workspace.judge, mode=criterion.mode), priority=place)
        for place, (case, criterion) in enumerate(product(cases, criteria))
    ]

    def send(message):
        if isinstance(message, PermitRequest):
            requests.append(message)
        governor.receive(driver.receive, message)

    context = VotingContext(VoteStore(store), MediaCache(store), Rubrics())
    driver = LookAhead(context, send, Prices.load(None), attempts=1, offline=False)
    governor.join(driver.receive)
    assert not wait(driver.start(items, 8).values(), timeout=60).not_done
    driver.close(0)

    priorities = [
        sorted(request.priority for request in requests if request.video == file_sha256(case.video))
        for case in cases
    ]
    # Two votes on artifacts and one on coherence, whose priority is 1, 3 and 5 before it moves up.
    assert priorities == [[0, 0, 1], [2, 2, 2], [2, 4, 4]]
