import json

import pytest

from stevo_plugin.benchmark import urls
from stevo_plugin.benchmark.submission import load_submission
from stevo_plugin.benchmark.task import load_tasks
from tests.support.hub_server import QuietHandler, serving
from tests.support.samples import write_task

SIGNED = "?signature=SECRET"


@pytest.fixture
def site(tmp_path, refusing_url):
    private = tmp_path / "private.txt"
    private.write_text("private")
    replies = {
        "/first": (200, b"first video"),
        "/my%20clip%C3%A9": (200, b"second video"),
        "/moved": (302, b"", {"Location": f"/first{SIGNED}"}),
        "/loop": (302, b"", {"Location": f"/loop{SIGNED}"}),
        "/to-file": (302, b"", {"Location": private.as_uri()}),
        "/to-ftp": (302, b"", {"Location": refusing_url.replace("http", "ftp") + SIGNED}),
        "/to-nowhere": (302, b"", {"Location": refusing_url + SIGNED}),
        "/expired": (403,),
        "/cut": (200, b"half", {"Content-Length": 8}),
        "/huge": (200, b"", {"Content-Length": 2**40}),
        "/undeclared": (200, b"x" * 100, {"Content-Length": None}),
        "/page": (200, b"<html>", {"Content-Type": "text/html; charset=utf-8"}),
    }

    class Site(QuietHandler):
        def do_GET(self):
            Site.requests.append(self.path)
            self.reply(*replies[self.path.removesuffix(SIGNED)])

    Site.requests = []
    with serving(Site) as Site.url:
        yield Site


def stage(root, url, wanted=True):
    (root / "map.json").write_text(json.dumps({"ice": url}))
    submission = load_submission(root, load_tasks(root / "tasks"))
    return urls.download_urls(
        submission, lambda key: root / "run" / key, staging=root / "staging", wanted=lambda _: wanted
    )


@pytest.fixture
def download(tmp_path, site):
    write_task(tmp_path / "tasks", "ice")

    def download(path, wanted=True):
        result = stage(tmp_path, f"{site.url}{path}{SIGNED}", wanted).commit()
        assert "SECRET" not in repr(result)
        assert not any(b"SECRET" in file.read_bytes() for file in tmp_path.glob("run/*"))
        return result.cases[0]

    return download


def test_a_download_is_reused_only_for_the_same_url(download, site):
    assert download("/first").video.read_bytes() == b"first video"
    assert download("/first").problem is None
    assert site.requests == [f"/first{SIGNED}"]
    assert download("/my clipé").video.read_bytes() == b"second video"
    assert download("/expired").video is None


def test_a_download_replaces_nothing_until_it_is_committed(download, site, tmp_path):
    kept = download("/first").video
    before = {file: file.read_bytes() for file in kept.parent.iterdir()}
    refused = stage(tmp_path, f"{site.url}/my clipé")
    assert refused.submission.cases[0].video.read_bytes() == b"second video"
    refused.discard()
    assert {file: file.read_bytes() for file in kept.parent.iterdir()} == before
    assert not (tmp_path / "staging").exists()
    assert stage(tmp_path, f"{site.url}/my clipé").commit().cases[0].video == kept
    assert kept.read_bytes() == b"second video"
    assert not (tmp_path / "staging").exists()


def test_a_video_staged_by_an_interrupted_run_is_not_fetched_again(download, site, tmp_path):
    first = stage(tmp_path, f"{site.url}/first{SIGNED}")
    assert download("/first").video.read_bytes() == b"first video"
    assert first.commit().cases[0].video.read_bytes() == b"first video"
    assert len(site.requests) == 1


def test_an_unwanted_case_costs_no_request_and_keeps_an_earlier_download(download, site):
    assert "--stevo-download-urls" in download("/moved", wanted=False).problem
    assert site.requests == []
    download("/moved")
    assert download("/moved", wanted=False).video.read_bytes() == b"first video"
    assert download("/first", wanted=False).video is None


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/expired", "HTTP 403"),
        ("/loop", "redirects"),
        ("/to-file", "not a valid http(s) address"),
        ("/to-ftp", "not a valid http(s) address"),
        ("/to-nowhere", "connection failed"),
        ("/cut", "stopped after 4 bytes"),
        ("/huge", "over the limit"),
        ("/undeclared", "over the limit"),
        ("/page", "web page"),
    ],
)
def test_a_failed_download_is_a_problem_and_leaves_no_file(download, tmp_path, monkeypatch, path, cause):
    monkeypatch.setattr(urls, "MAX_BYTES", 50)
    case = download(path)
    assert case.video is None
    assert cause in case.problem
    assert list(tmp_path.glob("run/*")) == []


def test_a_signed_url_reaches_no_log(download, caplog):
    caplog.set_level("INFO")
    assert download("/moved").video.read_bytes() == b"first video"
    assert "SECRET" not in caplog.text


def test_a_download_past_its_time_limit_is_given_up(download, monkeypatch):
    monkeypatch.setattr(urls, "MAX_SECONDS", -1)
    assert "took over" in download("/first").problem
