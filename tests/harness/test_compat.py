"""Each private name does what we rely on, and a version without it is refused in plain words."""

import re
import threading
from types import SimpleNamespace

import execnet
import pytest

from stevo_plugin.harness import _compat
from tests.support.project import QUICK_START
from tests.support.samples import CHECKOUT


def test_no_other_module_reaches_for_a_private_name():
    private = re.compile(r"\b_pytest\b|(?<!\bself)(?<!\bcls)\._[a-z]\w*|reportchars =(?!=)|nfplugin")
    for path in [*CHECKOUT.glob("stevo_plugin/harness/[!_]*.py"), CHECKOUT / "stevo_plugin/plugin.py"]:
        assert private.findall(path.read_text().replace("harness._compat", "")) == [], path


@pytest.mark.parametrize(
    "path",
    [
        "_getobj",
        "_getconftestmodules",
        "_dirpath2confmods",
        "_fixturemanager._arg2node2fixturedefs",
        "evaluate_skip_marks",
        "evaluate_xfail_marks",
        "_fixtureinfo.name2fixturedefs",
        "_setupstate.stack",
        "_setupstate.setup",
        "_initrequest",
        "_request.getfixturevalue",
        "locate_config",
        "add_global_property",
    ],
)
def test_a_pytest_without_a_name_is_refused_and_does_not_crash(project, monkeypatch, path):
    private = _compat._private
    monkeypatch.setattr(
        _compat,
        "_private",
        lambda owner, name, *rest: private(object() if name == path else owner, name, *rest),
    )
    one_item = ("--stevo-criteria=coherence", "--stevo-pattern=jug*", "--stevo-offline")
    result = project.judge(*one_item, "--junitxml=junit.xml", "--stevo-tasks", "benchmark/tasks")
    assert (result.ret, f"which lacks {path}." in result.text, "Traceback" in result.text) == (4, True, False)


def test_our_package_is_spared_the_rewriting_of_assertions(pytester):
    config = pytester.parseconfig(*QUICK_START)
    config.pluginmanager.rewrite_hook._must_rewrite.add("stevo_plugin")
    _compat.spare_assertion_rewriting(config)
    assert "stevo_plugin" not in config.pluginmanager.rewrite_hook._must_rewrite
    _compat.spare_assertion_rewriting(SimpleNamespace(pluginmanager=None))


def test_pytest_still_has_the_names_that_we_only_set(pytester):
    config = pytester.parseconfigure("--nf", "-pno:unraisableexception", *QUICK_START)
    assert config.pluginmanager.get_plugin("nfplugin").active
    _compat.ignore_new_first(config)
    assert not config.pluginmanager.get_plugin("nfplugin").active
    assert config.pluginmanager.get_plugin("terminalreporter").reportchars
    assert callable(pytest.Function._traceback_filter)


def test_a_gateway_carries_messages_from_many_threads_whole():
    gateway = execnet.makegateway("popen")
    try:
        _compat.serialize_writes(gateway)
        channel = gateway.remote_exec("channel.send([len(set(channel.receive())) for _ in range(8)])")
        threads = [threading.Thread(target=channel.send, args=(letter * 300_000,)) for letter in "abcdefgh"]
        for thread in threads:
            thread.start()
        assert channel.receive(60) == [1] * 8
    finally:
        gateway.exit()
    with pytest.raises(pytest.UsageError, match=r"execnet .* lacks _send"):
        _compat.serialize_writes(object())
