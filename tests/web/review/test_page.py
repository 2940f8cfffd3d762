"""The labelling page in headless Chromium."""

from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from stevo_plugin.criteria.extra import ExtraCriterion
from stevo_plugin.recording.editing import editing
from stevo_plugin.web.review.server import Access
from tests.support.browser import PHONE, watch_seeks
from tests.support.samples import write_video
from tests.web.review.support import (
    GOOD,
    IDS,
    Annotator,
    app_of,
    judged_run,
    label_file,
    serving,
    stored_label,
    video_of,
)

MARKUP = '<img src=x onerror="alert(1)"></p><script>alert(2)</script>'


class RestartableServer(ExitStack):
    """`close` stops it, and `start` brings a new one up at the same address."""

    address = "http://127.0.0.1:0"

    def start(self, folder):
        self.address = self.enter_context(serving(app_of(folder), port=urlsplit(self.address).port))


@pytest.fixture
def server(folder):
    with RestartableServer() as server:
        server.start(folder)
        yield server


@pytest.fixture
def address(server):
    return server.address


@pytest.fixture
def page(address, visit):
    """Ana's page, at her first video. Requests may fail on it, and it tries them again five times as soon."""
    tab = visit(f"{address}?annotator=ana")
    at_video(tab.page, 1)
    tab.page.evaluate(
        "() => { const wait = setTimeout; window.setTimeout = (then, ms) => wait(then, ms / 5) }"
    )
    yield tab.page
    tab.leave()
    tab.errors[:] = [error for error in tab.errors if not error.startswith("Failed to load resource")]


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def wait_for_place(page, number):
    page.locator(f'main[aria-busy=false] #place:has-text("Video {number} of")').wait_for()


def at_video(page, number):
    wait_for_place(page, number)
    # Playing with no GPU takes half a core, so this video stops, and the next ones as they start.
    page.evaluate("() => { video.onplay = () => video.pause(); video.pause() }")


def let_videos_start(page):
    page.evaluate("""() => {
        video.onplay = null;
        video.ontimeupdate = () => video.currentTime && video.pause();
    }""")


def playing(page):
    page.wait_for_function("() => video.currentTime > 0")
    expect(page.locator("#unplayable, #waiting").locator("visible=true")).to_have_count(0)


def button(page, question, text):
    return page.locator(".question").nth(question).get_by_role("button", name=text)


def saved_answers(page, folder, task_id, name="ana"):
    page.locator("#saving[data-state=saved]").wait_for()
    return {key: answer for key, answer in stored_label(folder, task_id, name).items() if key in GOOD}


def pressed(page):
    return page.locator("[aria-pressed=true]").all_inner_texts()


def test_signing_in_in_any_script_and_labelling_by_keyboard_with_undo_and_a_reload(address, folder, visit):
    name = "प्रिया สมศักดิ์ O\u2019Brien"
    page = visit(address).page
    page.fill("#name", name)
    press(page, "Enter")
    at_video(page, 1)
    press(page, "y", "y", "n", "y", "Enter", "y")
    assert saved_answers(page, folder, IDS[0], name) == GOOD
    press(page, "Enter")
    at_video(page, 2)
    assert page.inner_text("#progress-text") == "1 of 4 done"

    press(page, "u")
    at_video(page, 1)
    press(page, "ArrowUp", "Backspace", "ArrowUp", "y")
    assert saved_answers(page, folder, IDS[0], name) == {
        "occlusion_done": True,
        "trigger_applied": True,
        "artifact": True,
    }

    press(page, "]")
    at_video(page, 2)
    press(page, "n")
    assert saved_answers(page, folder, IDS[1], name) == {"occlusion_done": False}
    page.reload()
    at_video(page, 2)
    assert (pressed(page), page.inner_text("#skipped")) == (["No"], "1 skipped")


def test_the_video_plays_seeks_and_steps_by_frames(address, visit):
    page = visit(f"{address}?annotator=ana").page
    wait_for_place(page, 1)
    let_videos_start(page)
    playing(page)
    watch_seeks(page.locator("video"))
    page.locator("#scrubber").fill("4")
    page.locator("#step-on").evaluate("button => { button.click(); button.click() }")
    press(page, "ArrowRight", "ArrowRight", "ArrowLeft")
    assert page.inner_text("#clock") == "1.17 s · frame 8/12"
    page.wait_for_function(
        "() => video.readyState > 1 && Math.floor(new VideoFrame(video).timestamp / 1e4) === 116"
    )
    assert page.evaluate("[video.paused, video.interruptedSeeks]") == [True, 0]
    page.evaluate("video.ontimeupdate = null")
    press(page, "s", "Space")
    assert page.evaluate("[video.paused, video.playbackRate]") == [False, 0.5]


def test_markup_stays_text_on_a_phone_behind_a_token(tmp_path, visit):
    folder = judged_run(tmp_path, ids=[f"{MARKUP}1", f"{MARKUP}2"], prompt=MARKUP, trigger=MARKUP + "x" * 200)
    access = Access.for_address("0.0.0.0")
    with serving(app_of(folder, access=access), access) as address:
        page = visit(f"{address}&annotator=ana&queue=split", viewport=PHONE).page
        at_video(page, 1)
        assert page.inner_text("#prompt") == MARKUP
        assert page.locator(".request").nth(1).inner_text().startswith(MARKUP)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        for no in page.locator("[data-answer=false]").all():
            no.click()
        page.click("#next")
        page.locator("text=All done").wait_for()
        assert access.token not in page.url
        page.goto("about:blank")


def test_confirming_a_split_label_a_replaced_video_and_a_lost_connection(address, folder, visit):
    ana = Annotator(app_of(folder))
    ana.answer(ana.open(0), **GOOD)
    ana.answer(ana.open(0, "split"), "split", **GOOD)
    tab = visit(f"{address}?annotator=ana")
    page = tab.page
    at_video(page, 2)
    assert (page.is_visible("#confirm-note"), page.inner_text("#next-text")) == (True, "Confirm")
    press(page, "Enter")
    at_video(page, 3)
    assert stored_label(folder, IDS[1])["queue"] == "random"

    page.wait_for_function("() => video.readyState === 4")
    write_video(video_of(folder, IDS[2]), seed="new")
    press(page, "y")
    page.locator("text=The video was replaced").wait_for()
    at_video(page, 3)
    assert pressed(page) == []

    page.route("**/answers", lambda route: route.abort(), times=1)
    press(page, "n", "y")
    page.locator("text=goes on trying to save").wait_for()
    assert saved_answers(page, folder, IDS[2]) == {"occlusion_done": False, "trigger_applied": True}
    assert all(error.startswith("Failed to load resource") for error in tab.errors)
    tab.errors.clear()


def test_moving_on_while_the_server_restarts_waits_for_it(page, server, folder):
    let_videos_start(page)
    server.close()
    press(page, "]")
    expect(page.locator("#waiting")).to_be_visible()
    expect(page.locator("#unplayable")).to_be_hidden()
    server.start(folder)
    playing(page)
    expect(page.locator("#alert")).to_be_hidden()
    press(page, "n")
    assert saved_answers(page, folder, IDS[1]) == {"occlusion_done": False}


def test_a_video_or_frame_that_fails_to_arrive_is_fetched_again_but_not_for_ever(page):
    let_videos_start(page)
    for kind, number in (("video", 2), ("frame", 3)):
        page.route(f"**/{kind}", lambda route: route.abort(), times=1)
        press(page, "]")
        wait_for_place(page, number)
        page.wait_for_function("() => frame.naturalWidth > 0")
        playing(page)
    page.route("**/video", lambda route: route.fulfill(body="no video", content_type="video/mp4"))
    press(page, "]")
    expect(page.locator("#unplayable")).to_be_visible()
    expect(button(page, 0, "Yes")).to_be_disabled()


@pytest.mark.parametrize("moved_on", ["before", "after"])
def test_an_undo_into_the_previous_video_outlasts_a_stopped_server(page, server, folder, moved_on):
    press(page, "y", "n")
    assert len(saved_answers(page, folder, IDS[0])) == 2
    if moved_on == "before":
        press(page, "]")
        at_video(page, 2)
    server.close()
    press(page, *(["u"] if moved_on == "before" else ["y", "]", "u", "u"]))
    expect(page.locator("#saving")).to_have_text("Not saved")
    expect(page.locator("#place")).to_contain_text("Video 1 of")
    assert pressed(page) == ["Yes"]
    server.start(folder)
    assert saved_answers(page, folder, IDS[0]) == {"occlusion_done": True}
    at_video(page, 1)
    assert pressed(page) == ["Yes"]


def test_a_refusal_is_not_covered_by_the_saves_around_it(page, server, folder):
    press(page, "y", "]")
    at_video(page, 2)
    press(page, "y")
    saved_answers(page, folder, IDS[1])
    server.close()
    write_video(video_of(folder, IDS[1]), seed="new")
    press(page, "u", "u")
    server.start(folder)
    expect(page.locator("#refusal")).to_contain_text("A change to video 2 was not saved.")
    at_video(page, 2)
    assert "occlusion_done" not in stored_label(folder, IDS[0])
    expect(page.locator("#saving")).to_have_text("Not saved")
    press(page, "n")
    assert saved_answers(page, folder, IDS[1]) == {"occlusion_done": False}
    page.click("#dismiss")
    expect(page.locator("#refusal")).to_be_hidden()


def test_every_refused_change_is_named(page, server, folder):
    press(page, "y", "]")
    at_video(page, 2)
    press(page, "y")
    saved_answers(page, folder, IDS[1])
    server.close()
    for task_id in IDS[:2]:
        write_video(video_of(folder, task_id), seed=f"new {task_id}")
    press(page, "u", "u")
    server.start(folder)
    expect(page.locator("#refusal p")).to_contain_text(["video 2 was not saved", "video 1 was not saved"])


def test_an_error_page_from_a_proxy_loses_no_answer(page, folder):
    page.route("**/answers", lambda route: route.fulfill(status=404, body="<h1>No backend</h1>"), times=1)
    press(page, "y")
    assert saved_answers(page, folder, IDS[0]) == {"occlusion_done": True}


@pytest.mark.parametrize("touch", [False, True])
def test_a_double_click_or_tap_counts_once(page, folder, touch):
    if touch:
        page.set_viewport_size(PHONE)
    # Each pair is 0.2 s apart by the events' own clock, however slow this machine is.
    page.evaluate("Object.defineProperty(Event.prototype, 'timeStamp', {get: () => window.now})")

    def twice(control, then_video):
        control.evaluate(
            "control => { control.scrollIntoView({block: 'end'}); window.now = (window.now ?? 0) + 1e4 }"
        )
        box = control.bounding_box()
        for _ in range(2):
            (page.touchscreen.tap if touch else page.mouse.click)(box["x"] + 20, box["y"] + 15)
            at_video(page, then_video)
            page.evaluate("window.now += 200")

    button(page, 0, "Yes").dblclick()
    button(page, 1, "No").dblclick()
    assert saved_answers(page, folder, IDS[0]) == {"occlusion_done": True, "trigger_applied": False}
    twice(page.locator("#next"), 2)
    twice(page.locator("#undo"), 1)
    assert saved_answers(page, folder, IDS[0]) == {"occlusion_done": True}
    assert not label_file(folder, IDS[1]).exists()
    page.evaluate("window.now += 1e4")
    button(page, 0, "Clear").click()
    assert saved_answers(page, folder, IDS[0]) == {}


def test_enter_on_an_answer_never_erases_or_reverses_it(page, folder):
    button(page, 0, "Yes").focus()
    press(page, "Enter", "Enter")
    assert saved_answers(page, folder, IDS[0]) == {"occlusion_done": True}
    button(page, 1, "No").focus()
    press(page, "y", "Enter", "n", "y", "y")
    button(page, 4, "Yes").press("Enter")
    at_video(page, 2)
    assert saved_answers(page, folder, IDS[0]) == GOOD


def test_two_tabs_and_another_device_show_what_is_stored(page, folder):
    other = page.context.new_page()
    other.goto(page.url)
    at_video(other, 1)
    press(page, "y")
    expect(other.locator("[aria-pressed=true]")).to_have_text(["Yes"])
    press(other, "n")
    expect(page.locator("[aria-pressed=true]")).to_have_text(["No"])
    other.close()

    elsewhere = Annotator(app_of(folder))
    elsewhere.answer(elsewhere.open(0), occlusion_done=True, coherence=True)
    button(page, 0, "No").click()
    assert saved_answers(page, folder, IDS[0]) == {"occlusion_done": False, "coherence": True}
    assert pressed(page) == ["No", "Yes"]
    elsewhere.answer(elsewhere.open(0), coherence=None)
    expect(page.locator("[aria-pressed=true]")).to_have_text(["No"])


def test_a_malformed_label_stops_neither_others_nor_its_owner(address, folder, visit):
    for name in ("ana", "ben"):
        label_file(folder, IDS[0], name).write_text('{"state_evol": tr')
    page = visit(f"{address}?annotator=ana").page
    at_video(page, 1)
    expect(page.locator("#unreadable-note")).to_be_visible()
    press(page, "y")
    assert saved_answers(page, folder, IDS[0]) == {"occlusion_done": True}
    expect(page.locator("#unreadable-note")).to_be_hidden()
    [kept] = folder.glob("per_task/*/earlier_labels/human_ana_*")
    assert kept.read_text() == label_file(folder, IDS[0], "ben").read_text() == '{"state_evol": tr'


def test_a_users_own_question_is_optional_only_where_the_label_is_older(page, folder):
    press(page, "y", "y", "n", "y", "y")
    saved_answers(page, folder, IDS[0])
    with editing(folder) as run:
        run.extra_criteria["same_object"] = ExtraCriterion(f"Is it the same {MARKUP}?")
    page.reload()
    at_video(page, 1)
    own = page.locator(".question").last
    assert own.locator(".text").inner_text() == f"Is it the same {MARKUP}?"
    assert (own.locator(".optional").is_visible(), page.inner_text("#next-text")) == (True, "Next")
    press(page, "Enter")
    at_video(page, 2)
    press(page, "y", "y", "n", "y", "y", "Enter")
    assert (own.locator(".optional").is_visible(), page.inner_text("#next-text")) == (False, "Skip")
    press(page, "n", "Enter")
    at_video(page, 3)
    assert stored_label(folder, IDS[1])["same_object"] is False
    assert page.inner_text("#progress-text") == "2 of 4 done"
