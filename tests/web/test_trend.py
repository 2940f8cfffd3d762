import pytest

from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.scoring.trend import Curve, CurveGap, Point
from stevo_plugin.web.trend import render_trend
from tests.support.browser import PHONE, visit  # noqa: F401
from tests.support.simulated_runs import simulated_run, task_ids

IDS = task_ids(12)
METRICS = [PROTOCOLS["paper"].metrics[name] for name in ("state_progress", "coherence")]


def test_the_page_draws_the_points_breaks_at_a_gap_and_leads_to_the_reports(tmp_path, visit):  # noqa: F811
    points = [
        Point(step, [tmp_path / f"step{step}"], [simulated_run(f"step{step}", IDS, failing=IDS[passing:])])
        for step, passing in ((0, 0), (100, 6), (300, 12), (400, 24))
    ]
    points.append(Point(200, [tmp_path / "step200"], gap=CurveGap("failed", "/home/me/<b>.mp4 is damaged.")))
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
