"""Browsers: a real one, and what one sends, for the cases that a real one would refuse to make."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import urllib.parse

import pytest
from harness import PATIENCE, ROOT

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


class Browser:
    def __init__(self, server):
        self.server, self.headers = server, {"Origin": server.url}

    def connect(self):
        return socket.create_connection(
            ("127.0.0.1", urllib.parse.urlsplit(self.server.url).port), PATIENCE
        )

    def send(self, method, path, body=None, **headers):
        """A header that is None is left out. The response has its `data`, and its `socket`."""
        line = http.client.HTTPConnection(urllib.parse.urlsplit(self.server.url).netloc)
        line.sock = self.connect()
        stream = line.sock.dup()
        headers = self.headers | {name.replace("_", "-"): text for name, text in headers.items()}
        text = body if isinstance(body, bytes | None) else json.dumps(body)
        line.request(method, path, text, {name: text for name, text in headers.items() if text})
        # Unbuffered, so that what follows an upgrade stays in the socket.
        response = http.client.HTTPResponse(line.sock)
        response.fp = line.sock.makefile("rb", 0)
        response.begin()
        response.data = b"".join(iter(lambda: response.read(65536), b""))
        response.socket = stream
        line.close()
        return response

    def json(self, method, path, body=None):
        response = self.send(method, path, body)
        assert response.status < 300, response.data
        return json.loads(response.data)

    def sign_in(self, user, *flags):
        link = user.json("console", *flags)["url"].rpartition("/")[2]
        return self.keep_session(self.send("POST", "/v1/sign-in", {"link": link}))

    def keep_session(self, response):
        self.headers["Cookie"] = response.headers["Set-Cookie"].partition(";")[0]
        self.headers["Tranche-Key"] = json.loads(response.data)["key"]
        return self

    def upgrade(self, path, **headers):
        key = self.headers["Tranche-Key"]
        target = f"{path}{'&' if '?' in path else '?'}key={key}"
        return self.send("GET", target, **UPGRADE | {"Tranche_Key": None} | headers)


def send_message(stream, data):
    """A short binary one, with a mask of zeros."""
    stream.sendall(bytes([0x82, 0x80 | len(data), 0, 0, 0, 0]) + data)


def read_until(stream, wanted):
    """All that came, with its framing."""
    seen = b""
    while wanted not in seen:
        more = stream.recv(65536)
        assert more, seen
        seen += more
    return seen


def play(*arguments, **variables):
    """Runs Playwright's tests."""
    if not (os.environ.get("CHROMIUM") or shutil.which("chromium")):
        pytest.skip("needs Chromium: install it, or name it in CHROMIUM")
    command = ["node_modules/.bin/playwright", "test", *arguments]
    assert subprocess.run(command, cwd=ROOT / "console", env=os.environ | variables).returncode == 0
