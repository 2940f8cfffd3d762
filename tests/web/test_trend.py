import shutil

import pytest
from playwright.sync_api import expect

from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.scoring.curve import Curve
from stevo_plugin.scoring.curve_gaps import CannotBeJudged, CurveGap
from stevo_plugin.scoring.curve_points import Point
from stevo_plugin.web.trend import render_trend
from tests.support.browser import LAPTOP, PHONE, visit  # noqa: F401
from tests.support.judge_server import JudgeServer
from tests.support.samples import write_outputs, write_task
from tests.support.simulated_runs import simulated_run, task_ids

IDS = task_ids(12)
METRICS = [PROTOCOLS["paper"].metrics[name] for name in ("state_progress", "coherence")]


def test_the_page_draws_the_points_breaks_at_a_gap_and_leads_to_the_reports(tmp_path, visit):  # noqa: F811
    points = [
        Point(step, [tmp_path / f"step{step}"], [simulated_run(f"step{step}", IDS, failing=IDS[passing:])])
        for step, passing in ((0, 0), (100, 6), (300, 12), (400, 24))
    ]
    points.append(Point(200, [tmp_path / "step200"], gap=CurveGap(CannotBeJudged("<b>.mp4 is damaged."))))
    (tmp_path / "step300").mkdir()
    (tmp_path / "step300/report.html").write_text("<h1>The report</h1>")
    curve = Curve("<i>toy", points, METRICS, judges=["screen"], screening=True)
    (tmp_path / "trend.html").write_bytes(render_trend(curve, {tmp_path / "step300"}))

    page = visit((tmp_path / "trend.html").as_uri(), viewport=PHONE, color_scheme="dark").page
    chart = page.locator("#curve-state_progress")
    assert page.inner_text("h1") == "<i>toy"
    assert "Screening estimate" in page.inner_text(".screening")
    assert "Rising" in chart.inner_text()
    assert "No clear trend" in page.inner_text("#curve-coherence")
    assert "Failed <b>.mp4 is damaged." in page.inner_text("#step-200")
    assert (chart.locator("polyline").count(), chart.locator(".gap").count()) == (2, 1)
    heights = [float(each.get_attribute("cy")[:-1]) for each in chart.locator("circle").all()]
    assert heights == pytest.approx([100, 75, 50, 0])
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    chart.locator("circle").nth(2).click()
    page.wait_for_url("**/step300/report.html")


def test_a_curve_with_no_checkpoint_has_a_page():
    curve = Curve("toy", [], METRICS, judges=["judge"], screening=False)
    assert b"None has been found yet" in render_trend(curve, set())


@pytest.fixture(scope="module")
def long_curve(tmp_path_factory):
    """Forty checkpoints that peak in the middle, with more metrics than a phone has room for."""
    folder, ids, points = tmp_path_factory.mktemp("curve"), task_ids(24)[::2], []
    for number in range(40):
        run = simulated_run(f"step{number}", ids, failing=ids[max(0, 24 - 2 * abs(number - 20)) :])
        points.append(Point(500 * number, [folder / f"step{500 * number}"], [run]))
    metrics = [*METRICS, *(PROTOCOLS["paper"].metrics[name] for name in ("task_success", "control_success"))]
    curve = Curve("toy", points, metrics, judges=["judge"], screening=False)
    (folder / "trend.html").write_bytes(render_trend(curve, {point.folders[0] for point in points}))
    return (folder / "trend.html").as_uri()


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_a_click_on_or_near_any_of_forty_points_leads_to_its_own_report(long_curve, visit, viewport):  # noqa: F811
    chart = visit(long_curve, viewport=viewport).page.locator("#curve-coherence")
    chart.evaluate("chart => chart.scrollIntoView({block: 'center'})")
    opened = chart.locator("circle").evaluate_all("""dots => dots.map(dot => {
        const {x, y, width, height} = dot.getBoundingClientRect();
        const at = (right, down) => document.elementFromPoint(x + width / 2 + right, y + height / 2 + down);
        return [at(0, 0), at(-2, 20), at(2, 5)].map(each => each.closest("a").getAttribute("href"));
    })""")
    assert opened == [[f"step{500 * number}/report.html"] * 3 for number in range(40)]


def test_on_a_phone_the_step_and_the_header_stay_in_view(long_curve, visit):  # noqa: F811
    page = visit(long_curve, viewport=PHONE).page
    page.locator("#checkpoints").evaluate("section => section.scrollIntoView()")
    table = page.locator("#checkpoints .scroller")
    table.evaluate("table => table.scrollTo(1e5, 1e5)")
    assert table.evaluate("table => table.scrollLeft") > 100
    for cell in ("#step-19500 th", "#step-19500 td:last-child", "#checkpoints thead th:last-child"):
        expect(page.locator(cell)).to_be_in_viewport(ratio=0.9)
    expect(page.locator("#step-0 td:last-child")).not_to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_the_page_names_the_best_checkpoint_its_ties_and_the_fall_after_it(long_curve, visit):  # noqa: F811
    page = visit(long_curve).page
    assert "step 10000" in page.inner_text("#best .verdict")
    standings = [page.inner_text(f"#step-{step} .standing") for step in (9500, 10000, 19500)]
    assert standings == ["Tied", "Best", "Below"]
    assert "Below its peak at 10000" in page.inner_text("#curve-state_progress")
    assert page.locator("#curve-state_progress .ring").count() == 1
    assert "24 tasks" in page.inner_text("#next-round")


def test_a_shared_curve_names_its_gap_and_a_report_leads_back_to_it(tmp_path, monkeypatch, stevo, visit):  # noqa: F811
    project = tmp_path / "project"
    write_task(project / "benchmark/tasks", "ice_cardboard")
    for step in (1, 2):
        write_outputs(project / f"outputs/step{step}", ["ice_cardboard"])
    damaged = project / "outputs/step2/ice_cardboard.mp4"
    damaged.write_bytes(b"no video")
    monkeypatch.chdir(project)
    track = ("track", str(project / "outputs"), "--name=toy", "--criteria=coherence", "--settle=0.001")
    with JudgeServer() as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        assert stevo(*track)[0] == 10
    damaged.unlink()
    assert stevo(*track, "--copy-videos")[0] == 10
    monkeypatch.chdir(tmp_path)
    shared = (project / "runs/toy").rename(tmp_path / "shared")
    shutil.rmtree(project)

    page = visit((shared / "trend.html").as_uri(), viewport=PHONE).page
    expect(page.locator("#step-2")).to_contain_text("outputs/step2 no longer has the video of ice_cardboard")
    assert str(tmp_path) not in page.content() + (shared / "trend.csv").read_text()
    page.click("#step-1 a")
    page.locator("#list tbody a").first.click()
    video = page.locator("#task video").first
    video.evaluate("video => video.play()")
    assert video.evaluate("video => video.videoWidth") == 64
    page.click("#close")
    page.click("nav >> text=Curve")
    page.wait_for_url("**/shared/trend.html")
