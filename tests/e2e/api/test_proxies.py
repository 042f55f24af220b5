"""Requests that Tranche makes, by way of a proxy. Names under .test lead nowhere without it."""

import http.client
import http.server
import json
import os
import select
import socket
import ssl
import subprocess
import threading

import pytest
from harness import User, eventually
from models import SHAPES, Hub


class Forwarder(http.server.BaseHTTPRequestHandler):
    """Takes every name for loopback, and spells the headers of plain answers in lower case."""

    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.server.seen.append(self.path)
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as far:
            self.send_response(200)
            self.end_headers()
            other = {self.connection: far, far: self.connection}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def do_POST(self):
        self.server.seen.append(self.path)
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()

    def do_GET(self):
        """As a front end to the server at `behind`."""
        line = http.client.HTTPConnection(self.server.behind)
        line.request("GET", self.path, headers={"Authorization": self.headers["Authorization"]})
        answer = line.getresponse()
        self.send_response(answer.status)
        for name, value in answer.getheaders():
            self.send_header(name.lower(), value)
        self.end_headers()
        self.wfile.write(answer.read())


@pytest.fixture
def proxy():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Forwarder) as made:
        made.url, made.seen = f"http://127.0.0.1:{made.server_port}", []
        threading.Thread(target=made.serve_forever, args=(0.01,), daemon=True).start()
        yield made
        made.shutdown()


@pytest.fixture
def identity(folder):
    """A certificate and its key."""
    paths = folder / "certificate.pem", folder / "key.pem"
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=t -addext"
    names = "subjectAltName=DNS:far.test,DNS:near.localhost,IP:127.0.0.1"
    command = [*command.split(), names, "-out", paths[0], "-keyout", paths[1]]
    subprocess.run(command, check=True, capture_output=True)
    return paths


def test_the_hub_is_reached_by_https_proxy_unless_no_proxy_names_it(server, proxy, identity):
    hub, shape = Hub(), next(iter(SHAPES.values()))
    hub.files = {"config.json": json.dumps(shape["config"]).encode()}
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*identity)
    hub.socket = tls.wrap_socket(hub.socket, server_side=True)
    for host, no_proxy, is_proxied in [
        ("far.test", "", True),
        ("near.localhost", "other.test", True),
        ("near.localhost", "other.test,.localhost", False),
        ("127.0.0.1", "", False),
    ]:
        proxy.seen.clear()
        variables = {"HTTPS_PROXY": proxy.url, "NO_PROXY": no_proxy, "SSL_CERT_FILE": identity[0]}
        user = User(server, HF_ENDPOINT=f"https://{host}:{hub.server_port}", **variables)
        assert user.json("estimate", "lab/model")["parameters"] == shape["parameters"]
        assert bool(proxy.seen) == is_proxied, host
    hub.close()


@pytest.mark.root
def test_a_client_reaches_its_server_by_a_proxy_and_gives_it_no_token(make_server, proxy, identity):
    server = make_server(config='[tls]\ncertificate = "{}"\nkey = "{}"'.format(*identity)).start()
    token = server.admin.json("token", "create", "--user", "61001")["token"]
    variables = {"HTTPS_PROXY": proxy.url, "http_proxy": proxy.url, "SSL_CERT_FILE": identity[0]}
    far = server.url.replace("127.0.0.1", "far.test")
    user = User(server, TRANCHE_SERVER=far, TRANCHE_TOKEN=token, **variables)
    assert user.sh("echo one; sleep 1; echo two") == "one\ntwo\n"
    # The refusal of a WebSocket comes from the server itself.
    assert user.refusal("instance", "console", "none") == "not-found"

    proxy.seen.clear()
    user.refusal("ps", "--server", server.url.replace("https://127.0.0.1", "http://near.localhost"))
    assert proxy.seen == []


def test_a_log_is_followed_whatever_the_letter_case_of_its_headers(server, admin, proxy):
    proxy.behind = server.url.removeprefix("http://")
    token = admin.json("token", "create", "--user", str(os.geteuid()), "--admin")["token"]
    server.configure('sandbox.log_size = "1MiB"')
    server.stop()
    server.start(proxy.behind)
    # Its start is lost, so only a header says where the rest begins.
    job = admin.submit("seq 300000")
    admin.out("wait", job)
    user = User(server, TRANCHE_SERVER=proxy.url, TRANCHE_TOKEN=token)
    assert user.out("logs", "-f", job) == admin.out("logs", job)
    assert "simulated" in user.out("ps")


def run_out_of_credits(make_server, webhook, *variables):
    server = make_server(config=f'[billing]\nwebhook = "{webhook}"')
    server.wrapper = ["env", "-u", "no_proxy", "-u", "NO_PROXY", *variables]
    server.start().admin.out("price", "set", "a100", "3600")
    server.admin.out("credits", "grant", "default", "2")
    server.admin.submit("sleep 999", "--no-pause")
    return server


def test_the_webhook_goes_by_the_servers_proxy(make_server, proxy):
    run_out_of_credits(make_server, "http://far.test/hook", f"http_proxy={proxy.url}")
    assert eventually(lambda: proxy.seen)[0] == "http://far.test/hook"


def test_a_name_lookup_that_hangs_ends_at_the_deadline(make_server, folder):
    # The resolver reads this file before it asks anybody, and nothing ever writes to it.
    os.mkfifo(folder / "aliases")
    hanging = ("-u", "http_proxy", "-u", "all_proxy", f"HOSTALIASES={folder}/aliases")
    server = run_out_of_credits(make_server, "http://hook/", *hanging)
    eventually(lambda: "did not answer in time" in server.log.read_text())
