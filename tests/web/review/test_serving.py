"""What the server sends, and to whom."""

import av
import pytest
from starlette.testclient import TestClient

from stevo_plugin.video.check import check_video
from stevo_plugin.web.review.server import Access
from tests.support.samples import noise
from tests.web.review.support import (
    GOOD,
    IDS,
    JUDGE_NOTE,
    MODEL,
    Annotator,
    app_of,
    judged_run,
    video_of,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Shared, so the tests that use it save nothing."""
    return judged_run(tmp_path_factory.mktemp("serving"))


@pytest.fixture(scope="module")
def ana(folder):
    return Annotator(app_of(folder))


def encode(path, container, codec, **tags):
    with av.open(str(path), "w", container) as output:
        output.metadata.update(tags)
        stream = output.add_stream(codec, rate=5)
        stream.width, stream.height = 64, 48
        for number in range(3):
            output.mux(stream.encode(av.VideoFrame.from_ndarray(noise(number, (64, 48)), format="rgb24")))
        output.mux(stream.encode())


def test_no_response_names_the_model_a_file_a_task_or_what_the_judge_said(tmp_path):
    ana = Annotator(app_of(judged_run(tmp_path)))
    seen = []
    ana.http.event_hooks["response"] = [seen.append]
    item = ana.open(0, "split")
    for url in ("/", item["video"], item["frame"], "/api/items/nothing?annotator=ana"):
        ana.http.get(url)
    ana.answer(item, "split", **GOOD)
    assert len(seen) == 7
    sent = b" ".join(f"{each.url} {each.headers}".encode() + each.content for each in seen)
    for secret in (MODEL, JUDGE_NOTE, "judge-1", "clip1", ".mp4", "init_frame", tmp_path.name, *IDS):
        assert secret.encode() not in sent
    assert "1970" in ana.http.get(item["video"]).headers["last-modified"]


def test_what_is_sent_does_not_depend_on_the_verdicts(tmp_path):
    def everything(**verdicts):
        ana = Annotator(app_of(judged_run(tmp_path, **verdicts)))
        return [ana.queue(), *(ana.open(position) for position in range(4))]

    assert everything() == everything(failing=IDS)


def test_a_playable_video_is_sent_as_it_is_and_in_ranges(folder, ana):
    url, content = ana.open(0)["video"], video_of(folder, IDS[0]).read_bytes()
    assert ana.http.get(url).content == content
    part = ana.http.get(url, headers={"Range": "bytes=10-19"})
    assert (part.status_code, part.content) == (206, content[10:20])


@pytest.mark.parametrize(("container", "codec"), [("matroska", "mpeg4"), ("mp4", "libx264")])
def test_an_unplayable_or_tagged_video_is_converted_once(tmp_path, container, codec):
    folder = judged_run(tmp_path)
    encode(video_of(folder, IDS[0]), container, codec, title=MODEL)
    ana = Annotator(app_of(folder))
    sent = ana.http.get(ana.open(0)["video"]).content
    [copy] = folder.glob(".review/*")
    assert (copy.read_bytes(), check_video(copy).codec) == (sent, "h264")
    assert MODEL.encode() not in sent
    inode = copy.stat().st_ino
    assert Annotator(app_of(folder)).open(0)["times"] == [0, 0.2, 0.4]
    assert copy.stat().st_ino == inode


def test_a_content_credential_is_not_sent(folder, ana):
    manifest = bytes(16) + b"manifest\0jumbc2pa claim_generator " + MODEL.encode()
    with video_of(folder, IDS[0]).open("ab") as video:
        video.write((8 + len(manifest)).to_bytes(4) + b"uuid" + manifest)
    response = ana.http.get(ana.open(0)["video"])
    assert (response.status_code, MODEL.encode() in response.content) == (200, False)


def test_a_file_that_is_no_video_is_never_sent(tmp_path, capsys):
    folder = judged_run(tmp_path)
    video_of(folder, IDS[0]).write_text("private notes")
    ana = Annotator(app_of(folder))
    item = ana.open(0)
    response = ana.http.get(f"/media/{item['id']}/{item['version']}/video")
    assert (item["video"], response.status_code) == (None, 500)
    assert "private" not in response.text
    assert "clip0.mp4" in capsys.readouterr().err


@pytest.mark.parametrize(
    "path", ["/media/summary.json/x/video", f"/media/{IDS[0]}/x/frame", "/static/%2e%2e/app.py", "/file?p=x"]
)
def test_only_ids_are_served(ana, path):
    assert ana.http.get(path).status_code == 404


@pytest.mark.parametrize("name", ["../ana", "a/b", "a\\b", "..", "", "a\0", "x" * 41, "<b>", "LLM"])
def test_a_name_cannot_become_a_path(folder, ana, name):
    response = Annotator(ana.http.app, name).answer(ana.open(0), state_evol=True)
    assert response.status_code == 400
    assert not list(folder.parents[1].rglob("human_*"))


@pytest.mark.parametrize("answers", [{"state_evol": "false"}, {"task_success": True}, {"x" * 5000: True}])
def test_only_answers_to_the_questions_are_taken(folder, ana, answers):
    assert ana.answer(ana.open(0), **answers).status_code in (400, 413)
    assert not list(folder.rglob("human_*"))


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000"}, 200),
        ({"Host": "[::1]:7860"}, 200),
        ({"Origin": "http://127.0.0.1:7860"}, 200),
        ({"Host": "other.example:7860"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:9000"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(ana, headers, status):
    assert ana.http.get("/api/queues?annotator=ana", headers=headers).status_code == status


def test_a_form_cannot_post_answers(ana):
    assert ana.http.post(f"/api/items/{ana.open(0)['id']}/answers", data={"a": "b"}).status_code == 415


def test_only_loopback_with_no_proxy_goes_without_a_token():
    assert [Access.for_address(host).token for host in ("127.0.0.1", "::1", "localhost")] == [None] * 3
    tokens = {Access.for_address(host).token for host in ("0.0.0.0", "::", "", "192.0.2.1", "lab.example")}
    assert len(tokens - {None}) == 5
    assert Access.for_address("127.0.0.1", ["proxy.example"]).token


def test_the_token_is_needed_everywhere_and_then_moves_to_a_cookie(folder, ana):
    access = Access.for_address("0.0.0.0", ["lab.example"])
    client = TestClient(app_of(folder, access=access), base_url="http://lab.example:7860")
    paths = ["/", "/static/main.js", "/api/queues?annotator=ana", ana.open(0)["video"]]
    assert {client.get(path).status_code for path in [*paths, "/?token=wröng"]} == {401}
    assert client.get("/", headers={"Host": "localhost"}).status_code == 401
    entered = client.get(f"/?token={access.token}&annotator=ana")
    assert entered.url == "http://lab.example:7860/?annotator=ana"
    assert "httponly" in entered.history[0].headers["set-cookie"].lower()
    assert {client.get(path).status_code for path in paths} == {200}
    assert client.get("/", headers={"Host": "other.example"}).status_code == 403
