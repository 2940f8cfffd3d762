"""The report's memory curve, and where its counts lead."""

from playwright.sync_api import expect

from stevo_plugin.web.report.build import build_report
from tests.support.browser import PHONE
from tests.support.simulated_runs import leave_open, measured_as, save, simulated_run, task_ids, timed_run
from tests.web.report.reading import text_of


def test_each_count_opens_its_videos_in_every_seed_and_the_chart_fits_a_phone(tmp_path, visit):
    ids = task_ids(2)
    first = measured_as(simulated_run("a", ids), [0.5, 40, 40, None])
    leave_open(first, "state", ids[1:2], "error")
    second = measured_as(simulated_run("b", ids), [33, 0.5, 3, 3])
    page = visit(build_report(save(first, tmp_path), save(second, tmp_path)).as_uri(), viewport=PHONE).page
    expect(page.locator("#memory circle")).to_have_count(3)
    expect(page.locator("#memory")).to_contain_text("descriptive")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    expect(page.locator("#memory td a")).to_have_text(["2", "2", "2", "1"])
    page.locator("#memory td a").nth(2).click()
    expect(page.locator("#list tbody tr:visible a")).to_have_text([f"{ids[0]}@b", f"{ids[2]}@a"])
    page.locator("#list tbody tr:visible a").first.click()
    expect(page.locator("dialog .hidden-for")).to_have_text("33.0 s, as estimated from pixels.")


def test_timed_twins_beside_their_tasks_have_a_curve_but_no_link_to_rows_that_are_not_listed(tmp_path):
    run, own = timed_run("t", ["1100"] * 6), simulated_run("t", task_ids(1))
    assert "#length=4" in build_report(save(run, tmp_path)).read_text()
    run.tasks |= own.tasks
    for name, judging in run.active.items():
        judging.results |= own.active[name].results
    page = build_report(save(run, tmp_path))
    assert "95% interval 2 to 4 s" in text_of(page, "memory")
    assert "#length=" not in page.read_text()


def test_an_unfinished_curve_has_no_chart(tmp_path):
    run = leave_open(timed_run("t", ["1100"] * 6), "state", ["scene00x_hidden_8s"], "pending")
    text = text_of(build_report(save(run, tmp_path)), "memory")
    assert ("1 state verdict" in text, "%" in text) == (True, False)
