"""Serve on loopback as much of the Hugging Face Hub as `datasets` needs, with faults on demand."""

import hashlib
import json
import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, unquote, urlsplit

COMMIT = "1" * 40


class Handler(BaseHTTPRequestHandler):
    """This answers one request for a file, a listing, or the facts of the data set."""

    def log_message(self, *_):
        pass

    def do_GET(self):
        url = urlsplit(self.path)
        path = unquote(url.path)
        folder = self.server.folder
        entries = {
            entry.relative_to(folder).as_posix(): entry for entry in sorted(folder.rglob("*"))
        }
        if match := re.fullmatch(r"/datasets/owner/set/resolve/\w+/(.*)", path):
            self.send_file(match[1], entries.get(match[1]))
        elif match := re.fullmatch(r"/api/datasets/owner/set/tree/\w+/?(.*)", path):
            is_recursive = "true" in str(parse_qs(url.query).get("recursive")).lower()
            below = ".+" if is_recursive else "[^/]+"
            pattern = f"{match[1]}/{below}".lstrip("/")
            self.send_listing([name for name in entries if re.fullmatch(pattern, name)], entries)
        elif "/paths-info/" in path:
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            wanted = dict.fromkeys(parse_qs(body)["paths"])
            self.send_listing([name for name in wanted if name in entries], entries)
        elif re.fullmatch(r"/api/datasets/owner/set(/revision/\w+)?", path):
            siblings = [{"rfilename": name} for name, entry in entries.items() if entry.is_file()]
            self.send_json({"id": "owner/set", "sha": COMMIT, "siblings": siblings})
        else:
            self.send(404)

    do_HEAD = do_POST = do_GET

    def send_listing(self, names, entries):
        """Send the type and the size of each named file or folder."""
        listing = []
        for name in names:
            kind = "file" if entries[name].is_file() else "directory"
            size = entries[name].stat().st_size
            listing.append({"type": kind, "path": name, "oid": COMMIT, "size": size})
        self.send_json(listing)

    def send_json(self, content):
        self.send(200, json.dumps(content).encode(), {"Content-Type": "application/json"})

    def send_file(self, name, path):
        """Send a file, or the next fault that is planned for it. A missing one has no `path`."""
        if not path:
            return self.send(
                404, headers={"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT}
            )
        content = path.read_bytes()
        headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
        if self.command == "GET":
            self.server.fetched.append(name)
            if statuses := self.server.faults.get(name):
                return self.send(statuses.pop(0))
        return self.send(200, content, headers)

    def send(self, status, content=b"", headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)


@contextmanager
def mock_hub(folder):
    """Serve a folder as the data set `owner/set`, and give the server.

    Its list `fetched` gets the name of each file that is asked for. In its `faults`, a test may set
    the HTTP statuses with which a file fails before it is served.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder = folder
        server.fetched = []
        server.faults = {}
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
