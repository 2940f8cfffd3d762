import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.recording.labels import save_label
from stevo_plugin.runs.labels import Label
from stevo_plugin.runs.result import Result
from stevo_plugin.web.report.build import build_report
from tests.support.browser import PHONE, watch_seeks
from tests.support.darkened import write_darkened
from tests.support.samples import write_task, write_video
from tests.support.simulated_runs import add_criterion, judge_settings, lose_video, simulated_run
from tests.video.clips import write_clip
from tests.web.report.runs import cast, plain_text, save_with_reports, show
from tests.web.review.support import label_file

IDS = ["ice_lightoff", "ice_curtain", "ball_curtain", "jug_curtain", "fuse_curtain"]
MARKUP = """</template></script></title><img src=x onerror=alert(1)>"'&amp; {{7*7}} #?%é"""
LONG_REASON = "The board slides in, rests, and slides out again. " * 8 + "The ice is as whole as before."
ROWS = "#list tbody tr:visible a"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A published report. Against the baseline, ice_curtain flipped; jug has an error and fuse no video."""
    root = tmp_path_factory.mktemp("report")
    write_darkened(root / "dark.mp4", 8, (2.5, 5.5))

    run = simulated_run("new", IDS, failing=["ice_curtain"])
    baseline = simulated_run("old", IDS, failing=["ball_curtain"])
    run.tasks["ice_lightoff"].frame = write_task(root / "tasks", "ice") / "ice_init_frame.png"
    show(run, "ice_lightoff", root / "dark.mp4")
    show(run, "ice_curtain", write_clip(root / "unplayable.mkv", "mpeg4"))
    show(baseline, "ice_curtain", write_video(root / "old.mp4"))
    cast(run, "ball_curtain", "state_evol", True, False, False)
    run.active["state"].results["jug_curtain"] = Result(CRITERIA["state"], error="The reply was blocked.")
    lose_video(run, "fuse_curtain")
    folder = save_with_reports(
        run, root / "runs", lambda *where: LONG_REASON if where[0] == "ice_curtain" else plain_text(*where)
    )
    for task_id, answers, queue in [
        ("ice_lightoff", {"artifact": True, "state_evol": True}, "random"),
        ("ice_curtain", {"artifact": False, "state_evol": True}, "random"),
        ("ball_curtain", {"state_evol": True}, "split"),
    ]:
        save_label(run, run.tasks[task_id], Label("simulated", answers, queue=queue))
    build_report(folder, baselines=[save_with_reports(baseline, root / "runs")], copy_videos=True)
    shutil.move(folder, root / "published")
    return root


@pytest.fixture
def url(root):
    return (root / "published/report.html").as_uri()


def wait_for_videos(page, condition):
    videos = "[...document.querySelectorAll('video')]"
    page.wait_for_function(f"() => {videos}.length && {videos}.every(video => {condition})")


def wait_for_pictures(page):
    page.wait_for_function(
        "() => [...document.querySelectorAll('dialog img')].every(img => img.naturalWidth)"
    )


def test_each_filter_narrows_the_list(visit, url):
    page = visit(f"{url}#").page
    for chosen, expected in [
        ({"outcome": "failed"}, ["ice_curtain", "ball_curtain"]),
        ({"outcome": "passed"}, ["ice_lightoff"]),
        ({"outcome": "error"}, ["jug_curtain"]),
        ({"outcome": "missing"}, ["fuse_curtain"]),
        (
            {"criterion": "coherence", "outcome": "passed", "category": "continuous"},
            [*IDS[:2], "jug_curtain"],
        ),
        ({"criterion": "coherence", "votes": "split"}, []),
        ({"votes": "split"}, ["ball_curtain"]),
        ({"criterion": "state_progress", "votes": "early"}, IDS[:2]),
        ({"occlusion": "darkness"}, ["ice_lightoff"]),
        ({"change": "worse"}, ["ice_curtain"]),
        ({"labels": "disputed"}, IDS[:2]),
        ({"labels": "lenient"}, ["ice_lightoff"]),
        ({"criterion": "state_progress", "labels": "harsh"}, ["ice_curtain"]),
        ({"criterion": "state_progress", "stage": "undecided"}, ["jug_curtain"]),
        ({"criterion": "coherence", "stage": "undecided"}, []),
    ]:
        for name, value in chosen.items():
            page.select_option(f"[name={name}]", value)
        expect(page.locator(ROWS)).to_have_text(expected)
        page.dispatch_event("#clear", "click")
    expect(page.locator("#count")).to_have_text("5 of 5 shown")
    expect(page.locator("#early")).to_contain_text("Early stopping skipped votes on 18 verdicts")


def test_links_keep_the_filter_through_reloading_and_going_back(visit, url):
    page = visit(f"{url}#").page
    page.click("#funnel >> text=2 no progress")
    page.fill("[name=q]", "NOTES 2 on")
    page.click("nav >> text=Scores")
    page.fill("[name=q]", "ball simulated")
    expect(page.locator(ROWS)).to_have_text(["ball_curtain"])
    assert page.get_attribute(ROWS, "href") == "#q=ball+simulated&stage=state_progress&task=ball_curtain"
    page.click(ROWS)
    page.reload()
    expect(page.locator("#task-title")).to_have_text("ball_curtain")
    expect(page.locator("dialog [data-question=state_evol] .votes b")).to_have_text(["Pass", "Fail", "Fail"])
    page.go_back()
    expect(page.locator("dialog")).to_be_hidden()
    expect(page.locator(ROWS)).to_have_text(["ball_curtain"])

    page.click("#breakdown >> text=Coherence")
    page.click("[data-breakdown]:visible >> text=Darkness")
    assert page.url.endswith("#criterion=coherence&occlusion=darkness")


def test_a_link_from_outside_leads_to_the_list_and_what_it_names_in_vain_is_said(visit, url):
    page = visit(f"{url}#").page
    page.goto(f"{url}#outcome=unheard-of&colour=red&task=gone&occlusion=darkness")
    expect(page.locator("#unknown bdi")).to_have_text("outcome=unheard-of, colour=red, task=gone")
    expect(page.locator("#unknown")).to_be_in_viewport()
    expect(page.locator(ROWS)).to_have_text(["ice_lightoff"])
    page.select_option("[name=outcome]", "passed")
    expect(page.locator("#unknown")).to_be_hidden()


def test_each_press_of_back_undoes_one_step(visit, url):
    page = visit(f"{url}#").page
    page.select_option("[name=outcome]", "failed")
    page.locator("[name=q]").press_sequentially("ball")
    for close in (lambda: page.click("#close"), lambda: page.keyboard.press("Escape")):
        page.click(ROWS)
        expect(page.locator("dialog")).to_be_visible()
        close()
        expect(page).to_have_url(f"{url}#q=ball&outcome=failed")
    page.fill("[name=q]", "")
    page.go_back()
    expect(page.locator(ROWS)).to_have_text(["ball_curtain"])
    page.go_back()
    expect(page.locator(ROWS)).to_have_text(["ice_curtain", "ball_curtain"])
    page.go_back()
    expect(page.locator(ROWS)).to_have_text(IDS)

    flipped = page.get_by_text("See the 1 flipped task side by side")
    flipped.click()
    expect(page.locator("dialog")).to_be_visible()
    page.go_back()
    expect(flipped).to_be_focused()
    expect(flipped).to_be_in_viewport()

    page.click("#breakdown >> text=Coherence")
    flipped.click()
    page.reload()
    page.click("#close")
    expect(flipped).to_be_in_viewport()
    page.goto("about:blank")
    page.go_back()
    chosen = page.input_value("#breakdown :checked")
    expect(page.locator(f"[data-breakdown={chosen}]")).to_be_visible()


def test_a_count_of_the_judges_errors_leads_to_its_tasks(visit, url):
    page = visit(f"{url}#").page
    page.click("#judge_vs_people tr:has-text('artifact') a")
    assert page.url.endswith("#criterion=physical_plausibility&labels=lenient")
    expect(page.locator(ROWS)).to_have_text(["ice_lightoff"])


def test_a_failed_task_opens_on_a_failing_votes_reason_and_jumps_to_the_votes(visit, url):
    page = visit(f"{url}#task=ball_curtain", viewport=PHONE).page
    expect(page.locator("dialog .why")).to_have_text(
        "No progress. Simulated notes 1 on state_evol of ball_curtain."
    )
    votes = page.locator("dialog [data-question=coherence]")
    expect(votes).not_to_be_in_viewport()
    page.click("dialog .glance >> text=Coherence")
    expect(votes).to_be_in_viewport()


def test_the_keyboard_searches_opens_steps_and_closes(visit, url):
    page = visit(f"{url}#").page
    page.keyboard.type("/ice_")
    expect(page.locator(ROWS)).to_have_text(IDS[:2])
    page.locator(ROWS).first.press("Enter")
    for key, title in [("k", "ice_lightoff"), ("j", "ice_curtain"), ("j", "ice_curtain")]:
        page.keyboard.press(key)
        expect(page.locator("#task-title")).to_have_text(title)
    page.keyboard.press("Escape")
    expect(page.locator(ROWS).last).to_be_focused()
    expect(page).to_have_url(f"{url}#q=ice_")


def test_a_task_that_was_closed_does_not_clear_the_next_address(visit, url):
    page = visit(f"{url}#task=ice_curtain").page
    expect(page.locator("dialog")).to_be_visible()
    page.evaluate("""() => new Promise(resolve => {
        document.querySelector("dialog").addEventListener("close", resolve, { once: true });
        document.getElementById("close").click();
        history.pushState(null, "", "#task=ball_curtain");
    })""")
    assert page.url.endswith("#task=ball_curtain")


def test_a_video_plays_and_seeks_and_its_hidden_window_is_marked(visit, url):
    page = visit(f"{url}#task=ice_lightoff").page
    expect(page.locator("dialog .filmstrip")).to_contain_text("(darkness). This is a pixel estimate")
    expect(page.locator("dialog .pair b")).to_have_text(
        ["Clear view before hiding", "Clear view after the reveal"]
    )
    wait_for_pictures(page)
    page.keyboard.press("p")
    wait_for_videos(page, "video.currentTime > 0")
    covered = page.locator("dialog .covered").first
    covered.click()
    time = covered.get_attribute("data-time")
    wait_for_videos(page, f"video.paused && !video.seeking && Math.abs(video.currentTime - {time}) < 0.01")

    watch_seeks(page.locator("video"))
    stills = page.locator("dialog .stills button")
    stills.evaluate_all("stills => stills.forEach(still => still.click())")
    time = stills.last.get_attribute("data-time")
    wait_for_videos(page, f"!video.seeking && Math.abs(video.currentTime - {time}) < 0.01")
    assert page.locator("video").evaluate("video => video.interruptedSeeks") == 0


def test_a_flipped_task_plays_both_videos_side_by_side(visit, url):
    page = visit(f"{url}#").page
    page.click("text=See the 1 flipped task side by side")
    page.click("text=Play both from the start")
    wait_for_videos(page, "video.currentTime > 0 && video.videoWidth > 0")
    wait_for_pictures(page)
    left, right = (video.bounding_box() for video in page.locator("video").all())
    assert left["y"] == right["y"]
    assert left["x"] + left["width"] <= right["x"]
    expect(page.locator("dialog .earlier")).to_contain_text("In the baseline")


def test_a_page_without_its_videos_says_how_to_bring_them(visit, root, tmp_path):
    shutil.copy(root / "published/report.html", tmp_path)
    tab = visit(f"{(tmp_path / 'report.html').as_uri()}#task=ice_lightoff")
    expect(tab.page.get_by_text("--copy-videos")).to_be_visible()
    expect(tab.page.locator("dialog .stills img").first).to_be_visible()
    assert all("ERR_FILE_NOT_FOUND" in error for error in tab.errors)
    tab.errors.clear()


def test_nothing_overflows_a_phone(visit, url):
    page = visit(f"{url}#", viewport=PHONE, color_scheme="dark").page
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    page.click("#list >> text=ice_curtain")
    assert page.locator("dialog").evaluate("dialog => dialog.scrollWidth") == PHONE["width"]


def test_markup_stays_text_and_no_other_script_can_run(visit, tmp_path):
    run = simulated_run("model", [MARKUP], settings=judge_settings(MARKUP))
    task = run.tasks[MARKUP]
    task.prompt = f"{MARKUP} \ud83d"
    show(run, MARKUP, write_video(tmp_path / "a #1? <b>%20é.mp4"))
    run.active["coherence"].results[MARKUP] = Result(CRITERIA["coherence"], error=MARKUP)
    cast(run, MARKUP, "state_evol", False, False)
    folder = save_with_reports(run, tmp_path, lambda *_: MARKUP)
    save_label(run, task, Label(MARKUP, {"state_evol": True}))
    tab = visit(build_report(folder).as_uri())
    page = tab.page

    page.click("text=1 error >> nth=0")
    page.click("#errors a")
    for selector in (
        "#task-title",
        ".prompt",
        ".expected",
        ".remark",
        ".votes dd",
        ".label",
        "header",
        ".why",
        ROWS,
    ):
        assert MARKUP in page.locator(selector).first.text_content()
    assert page.locator("img:not([data-picture])").count() == 0
    wait_for_videos(page, "video.videoWidth > 0")
    assert tab.errors == []

    with page.expect_console_message(lambda message: "Content Security Policy" in message.text):
        page.evaluate(
            "document.body.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))"
        )
    assert page.evaluate("window.ran") is None
    tab.errors.clear()


@pytest.mark.parametrize("control", ["play", "timeline"])
def test_the_keys_work_after_the_mouse_has_used_the_videos_own_controls(visit, url, control):
    page = visit(f"{url}#task=ice_lightoff").page
    wait_for_videos(page, "video.readyState === 4")
    video = page.locator("video")
    video.evaluate("video => { video.loop = true }")
    box = video.bounding_box()
    if control == "play":
        video.click(position={"x": 24, "y": box["height"] - 48})
        wait_for_videos(page, "video.currentTime > 0")
    else:
        video.hover(position={"x": 100, "y": box["height"] - 22})
        page.mouse.down()
        wait_for_videos(page, "video.currentTime > 0 && !video.seeking")
        page.mouse.move(box["x"] + 0.7 * box["width"], box["y"] + box["height"] - 22, steps=2)
        page.mouse.up()
        wait_for_videos(page, "video.currentTime > video.duration / 2 && !video.seeking")
    expect(page.locator("dialog .player")).to_be_focused()
    page.keyboard.press("p")
    wait_for_videos(page, "video.paused" if control == "play" else "!video.paused")
    page.keyboard.press("J")
    expect(page.locator("#task-title")).to_have_text("ice_curtain")


def test_on_a_phone_both_videos_play_in_view_and_no_stop_of_the_tab_key_loses_the_keys(visit, url):
    page = visit(f"{url}#task=ice_curtain", viewport=PHONE).page
    page.tap("text=Play both from the start")
    for video in page.locator("video").all():
        expect(video).to_be_in_viewport(ratio=0.99)

    page.locator("dialog .player").first.focus()
    page.evaluate(
        "() => { window.heard = 0; addEventListener('keydown', (e) => { heard += e.key === 'x' }) }"
    )
    for _ in range(4):
        page.keyboard.press("Tab")
        page.keyboard.press("x")
    assert page.evaluate("heard") == 4
    page.locator("video").first.tap()
    page.keyboard.press("j")
    expect(page.locator("#task-title")).to_have_text("ball_curtain")


@pytest.fixture
def host_without_ranges(root):
    handler = partial(SimpleHTTPRequestHandler, directory=root / "published")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield f"http://127.0.0.1:{server.server_port}/report.html"
        server.shutdown()


def test_a_video_seeks_on_a_host_without_ranges_or_says_why_not(host_without_ranges, visit):
    page = visit(f"{host_without_ranges}#task=ice_lightoff").page
    still = page.locator("dialog .stills button").nth(5)
    still.click()
    time = still.get_attribute("data-time")
    wait_for_videos(page, f"!video.seeking && Math.abs(video.currentTime - {time}) < 0.01")
    expect(page.locator("dialog .no-seeking")).to_be_hidden()

    page.evaluate("() => { window.fetch = () => Promise.reject(new TypeError()) }")
    page.keyboard.type("jk")
    expect(page.locator("dialog .no-seeking")).to_be_visible()


def test_a_flipped_task_on_a_phone_has_wide_videos_and_its_whole_reason(visit, url):
    page = visit(f"{url}#task=ice_curtain", viewport=PHONE).page
    reason = page.locator("dialog .why p")
    expect(reason).to_have_text(f"No progress. {LONG_REASON}")
    assert reason.evaluate("text => text.scrollHeight <= text.clientHeight")
    upper, lower = (video.bounding_box() for video in page.locator("video").all())
    assert min(upper["width"], lower["width"]) > 0.9 * PHONE["width"]
    assert lower["y"] + lower["height"] - upper["y"] < 0.7 * PHONE["height"]


def test_a_users_own_criterion_has_a_section_a_column_a_filter_and_votes(visit, tmp_path):
    run = simulated_run("model", ["ice", "jug", "fuse"])
    add_criterion(run, "text_appears", failing=["jug"], question=MARKUP, good=False)
    run.active["text_appears"].results["fuse"] = Result(run.criteria["text_appears"], pending=True)
    folder = save_with_reports(run, tmp_path)
    label_file(folder, "ice").write_text("{")
    page = visit(build_report(folder).as_uri()).page
    expect(page.locator(".notice").first).to_contain_text("model/per_task/ice/human_ana_report.json is not")
    expect(page.locator("#own")).to_contain_text(f"{MARKUP} No passes.")
    expect(page.locator("#own .figure")).to_contain_text("Unfinished It will end from 33.3 to 66.7%")
    expect(page.locator("#funnel .survivors")).to_contain_text("3 of 3 tasks")
    expect(page.locator("#list thead th").last).to_have_text("Text appears")
    page.select_option("[name=outcome]", "passed")
    expect(page.locator(ROWS)).to_have_text(["ice"])
    page.click("#own >> text=Pending: 1")
    expect(page.locator(ROWS)).to_have_text(["fuse"])
    page.click("#own >> text=Fail: 1")
    page.click(ROWS)
    expect(page.locator("dialog .why")).to_have_text(
        "Text appears. Simulated notes 0 on text_appears of jug."
    )
    expect(page.locator("dialog [data-question=text_appears] .votes b")).to_have_text(["Fail", "Fail"])
