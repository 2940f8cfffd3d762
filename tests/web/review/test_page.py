"""The labelling page in headless Chromium."""

import pytest

from stevo_plugin.web.review.server import Access
from tests.support.browser import PHONE
from tests.support.samples import write_video
from tests.web.review.support import GOOD, IDS, Annotator, app_of, judged_run, serving, stored_label, video_of

MARKUP = '<img src=x onerror="alert(1)"></p><script>alert(2)</script>'


@pytest.fixture
def address(folder):
    with serving(app_of(folder)) as address:
        yield address


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def at_video(page, number):
    page.wait_for_selector(f'main[aria-busy=false] #place:has-text("Video {number} of")')


def saved_answers(page, folder, task_id):
    page.wait_for_selector("#saving[data-state=saved]")
    return {name: answer for name, answer in stored_label(folder, task_id).items() if name in GOOD}


def pressed(page):
    return page.locator("[aria-pressed=true]").all_inner_texts()


def test_labelling_by_keyboard_with_undo_and_a_reload(address, folder, visit):
    page = visit(address).page
    page.fill("#name", "ana")
    press(page, "Enter")
    at_video(page, 1)
    press(page, "y", "y", "n", "y", "Enter", "y")
    assert saved_answers(page, folder, IDS[0]) == GOOD
    press(page, "Enter")
    at_video(page, 2)
    assert page.inner_text("#progress-text") == "1 of 4 done"

    press(page, "u")
    at_video(page, 1)
    press(page, "ArrowUp", "Backspace", "ArrowUp", "y")
    assert saved_answers(page, folder, IDS[0]) == {
        "occlusion_done": True,
        "trigger_applied": True,
        "artifact": True,
    }

    press(page, "]")
    at_video(page, 2)
    press(page, "n")
    assert saved_answers(page, folder, IDS[1]) == {"occlusion_done": False}
    page.reload()
    at_video(page, 2)
    assert (pressed(page), page.inner_text("#skipped")) == (["No"], "1 skipped")


def test_the_video_plays_seeks_and_steps_by_frames(address, visit):
    page = visit(f"{address}?annotator=ana").page
    at_video(page, 1)
    page.wait_for_function("() => video.currentTime > 0")
    page.locator("#scrubber").fill("6")
    press(page, "ArrowRight", "ArrowRight", "ArrowLeft")
    page.wait_for_function("() => !video.seeking")
    assert page.inner_text("#clock") == "1.17 s · frame 8/12"
    assert page.evaluate("[video.paused, Math.floor(new VideoFrame(video).timestamp / 1e4)]") == [True, 116]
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
        for button in page.locator("[data-answer=false]").all():
            button.click()
        page.click("#next")
        page.wait_for_selector("text=All done")
        assert access.token not in page.url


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
    page.wait_for_selector("text=The video was replaced")
    at_video(page, 3)
    assert pressed(page) == []

    page.route("**/answers", lambda route: route.abort(), times=1)
    press(page, "n", "y")
    page.wait_for_selector("text=goes on trying to save")
    assert saved_answers(page, folder, IDS[2]) == {"occlusion_done": False, "trigger_applied": True}
    assert all(error.startswith("Failed to load resource") for error in tab.errors)
    tab.errors.clear()
