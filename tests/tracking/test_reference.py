from stevo_plugin.errors import ExitCode
from tests.support.checkouts import reply_to, write_checkout
from tests.tracking.conftest import THROUGH_THE_SDK


@THROUGH_THE_SDK
def test_a_curve_under_the_authors_prompts_takes_no_point_under_ours(lab):
    write_checkout(lab.path / "authors")
    lab.server.respond = lambda call: reply_to(call.prompt)
    assert lab.track(lab.checkpoint("step100"), "--reference=authors") == ExitCode.OK
    assert lab.track(lab.checkpoint("step200")) == ExitCode.USAGE
    assert (lab.calls, lab.points()) == ([], {100: 1})
