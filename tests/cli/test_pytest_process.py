from stevo_plugin.cli.pytest_process import log_lines, run_isolated


def test_an_isolated_run_gives_its_exit_code_and_logs_its_errors(tmp_path):
    log = tmp_path / "logs/run.log"
    assert run_isolated(["--disable-plugin-autoload", "--no-such-option"], log) == 4
    assert "unrecognized arguments: --no-such-option" in " ".join(log_lines(log))
