"""As much of the Hugging Face Hub as `datasets` asks for, on loopback, with faults on demand."""

import hashlib
import json
import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, unquote, urlsplit

COMMIT = "1" * 40


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        url, folder = urlsplit(self.path), self.server.folder
        path = unquote(url.path)
        entries = {
            entry.relative_to(folder).as_posix(): entry for entry in sorted(folder.rglob("*"))
        }
        if match := re.fullmatch(r"/datasets/owner/set/resolve/\w+/(.*)", path):
            return self.send_file(match[1], entries.get(match[1]))
        if match := re.fullmatch(r"/api/datasets/owner/set/tree/\w+/?(.*)", path):
            depth = ".+" if "true" in str(parse_qs(url.query).get("recursive")).lower() else "[^/]+"
            pattern = f"{match[1]}/{depth}".lstrip("/")
            names = [name for name in entries if re.fullmatch(pattern, name)]
        elif "/paths-info/" in path:
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            names = [name for name in parse_qs(body)["paths"] if name in entries]
        elif re.fullmatch(r"/api/datasets/owner/set(/revision/\w+)?", path):
            siblings = [{"rfilename": name} for name, entry in entries.items() if entry.is_file()]
            return self.send_json({"id": "owner/set", "sha": COMMIT, "siblings": siblings})
        else:
            return self.send(404)
        kinds = {name: "file" if entries[name].is_file() else "directory" for name in names}
        return self.send_json(
            [
                {"type": kind, "path": name, "oid": COMMIT, "size": entries[name].stat().st_size}
                for name, kind in kinds.items()
            ]
        )

    do_HEAD = do_POST = do_GET

    def send_json(self, content):
        self.send(200, json.dumps(content).encode(), {"Content-Type": "application/json"})

    def send_file(self, name, path):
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
    """Serves the folder as `owner/set`. `faults` has the statuses that a file fails with first."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.fetched, server.faults = folder, [], {}
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
