"""A loopback server that answers as BioModels does."""

import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

import viaspace

ID, FILE = "BIOMD0000000777", "Ca+ model [v2] (final).xml"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        query = {
            key: unquote(value) for key, _, value in (pair.partition("=") for pair in url.query.split("&"))
        }
        server.asked.append(url.path)
        if server.troubles:
            trouble = server.troubles.pop(0)
            return time.sleep(0.3) if trouble == "silence" else self.send(*trouble)
        if url.path.startswith("/old/"):
            return self.send(301, b"", Location=self.path.removeprefix("/old"))
        if url.path == "/search":
            first = int(query["offset"])
            page = [{"id": f"BIOMD{n:010}", "name": query["query"], "format": "SBML"} for n in range(25)]
            return self.send_json({"matches": 25, "models": page[first : first + 10]})
        route, _, name = url.path.rpartition("/")
        accession, _, revision = name.partition(".")
        revision = int(revision or max(server.revisions))
        if accession != ID or revision not in server.revisions:
            return self.send(404, b"<html>No such model</html>")
        content = server.revisions[revision]
        checksum = hashlib.sha256(content or b"").hexdigest()
        main = [{"name": FILE, "fileSize": str(len(content)), "sha256sum": checksum}] if content else []
        if route == "/model/files":
            return self.send_json({"main": main, "additional": []})
        if route == "/model/download" and query.get("filename") == FILE:
            return self.send(302, b"", Location=f"/store/{ID}.{revision}")
        if route == "/store":
            return self.send(200, server.served_instead or content)
        history = {"revisions": [{"version": each} for each in server.revisions]}
        return self.send_json({"name": "A decay", "files": {"main": main}, "history": history})

    def send_json(self, content):
        self.send(200, json.dumps(content).encode())

    def send(self, status, body, **headers):
        self.send_response(status)
        for key, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *message):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.troubles, server.served_instead, server.revisions = [], [], None, {}
    for revision in (1, 2):
        (tmp_path / "m.ant").write_text(f"A -> ; k*A\nA = 1; k = {revision}")
        server.revisions[revision] = viaspace.load_model(tmp_path / "m.ant").sbml.encode()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("VIASPACE_BIOMODELS_URL", f"http://127.0.0.1:{server.server_port}/old/")
    monkeypatch.setenv("VIASPACE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("viaspace.biomodels.service.PAUSES", (0.01, 0.02, 0.04))
    yield server
    server.shutdown()
    server.server_close()
