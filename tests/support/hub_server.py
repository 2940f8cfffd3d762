"""A loopback stand-in for the Hugging Face hub, serving the benchmark's dataset from a folder."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from stevo_plugin.benchmark.dataset import REPOSITORY

_API = f"/api/datasets/{REPOSITORY}"
_FILES = f"/datasets/{REPOSITORY}/resolve"
_PAGE = 4


class QuietHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


@contextmanager
def serving(handler):
    """Yields the server's address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Hub:
    """Images are LFS files and the rest are git blobs, as on the real hub."""

    def __init__(self, source):
        paths = sorted(path for path in source.rglob("*") if path.is_file())
        self.url = None
        self.commits = {}
        self.head = self.publish({path.relative_to(source).as_posix(): path.read_bytes() for path in paths})
        self.downloads = []
        self.status = None  # answers every request
        self.refused = set()  # files that get a 403
        self.garbled = {}  # file -> how many more times it arrives with the wrong bytes

    def publish(self, files):
        self.head = hashlib.sha1(repr(files).encode()).hexdigest()
        self.commits[self.head] = files
        return self.head

    def answer(self, method, target):
        url = urlsplit(target)
        path = unquote(url.path)
        if self.status:
            return self.status, b"{}"
        if path == _API or path.startswith(f"{_API}/revision/"):
            revision = path.partition("/revision/")[2].replace("main", "") or self.head
            if revision not in self.commits:
                return 404, b"{}", {"X-Error-Code": "RevisionNotFound"}
            files = [{"rfilename": name} for name in self.commits[revision]]
            return 200, json.dumps({"id": REPOSITORY, "sha": revision, "siblings": files}).encode()
        if (commit := path.removeprefix(f"{_API}/tree/")) in self.commits:
            return self._page(commit, parse_qs(url.query))
        commit, _, name = path.removeprefix(f"{_FILES}/").partition("/")
        if name in self.commits.get(commit, {}):
            return self._file(method, commit, name)
        return 404, b"{}", {"X-Error-Code": "EntryNotFound"}

    def _page(self, commit, query):
        if query.get("recursive", [""])[0].lower() != "true":
            return 400, b"{}"
        files = self.commits[commit]
        folders = sorted({name.rpartition("/")[0] for name in files} - {""})
        entries = [{"type": "directory", "path": folder, "size": 0, "oid": commit} for folder in folders]
        entries += [_entry(name, data) for name, data in files.items()]
        start = int(query.get("cursor", [0])[0])
        link = f'<{self.url}{_API}/tree/{commit}?recursive=true&cursor={start + _PAGE}>; rel="next"'
        more = start + _PAGE < len(entries)
        return 200, json.dumps(entries[start : start + _PAGE]).encode(), {"Link": link if more else None}

    def _file(self, method, commit, name):
        data = self.commits[commit][name]
        entry = _entry(name, data)
        if method == "GET":
            if name in self.refused:
                return 403, b"{}"
            self.downloads.append(name)
            if self.garbled.get(name):
                self.garbled[name] -= 1
                data = data[::-1]
        return 200, data, {"X-Repo-Commit": commit, "ETag": f'"{entry.get("lfs", entry)["oid"]}"'}


def _entry(name, data):
    entry = {"type": "file", "path": name, "size": len(data)}
    if name.endswith((".png", ".jpeg")):
        entry["lfs"] = {"oid": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 130}
        data = b"the pointer that git holds"
    return entry | {"oid": hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()}


@contextmanager
def hub_server(source):
    """Set HF_ENDPOINT to the `url` of the Hub that this yields.

    Leave the client's `constants.ENDPOINT` alone: with that patched, it asks its default host for the files.
    """
    hub = Hub(source)

    class Handler(QuietHandler):
        def do_GET(self):
            self.reply(*hub.answer(self.command, self.path))

        do_HEAD = do_GET

    with serving(Handler) as hub.url:
        yield hub
