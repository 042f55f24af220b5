"""An instance's web server, behind the console's sign-in."""

import json
import urllib.parse

import pytest
from browser import UPGRADE, Browser, read_until, send_message
from harness import PYTHON, eventually

pytestmark = pytest.mark.root

# It answers with what it was sent, and keeps the connection open whatever it is told.
MIRROR = """
import http.server, json
class Mirror(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def do_GET(self):
        length = len(self.rfile.read(int(self.headers.get("content-length", 0))))
        with open("paths", "a") as paths: print(self.path, file=paths)
        if "upgrade" in self.headers:
            self.wfile.write(b"HTTP/1.1 101 Switching\\r\\nConnection: upgrade\\r\\n\\r\\n")
            return self.wfile.write(self.rfile.readline().upper())
        body = json.dumps({**self.headers, "length": length}).encode()
        self.wfile.write(b"HTTP/1.1 200 OK\\r\\nLocation: http://localhost:8888/lab\\r\\n")
        self.wfile.write(b"Content-Length: %d\\r\\n\\r\\n%s" % (len(body), body))
        self.close_connection = False
    do_PUT = do_GET
http.server.ThreadingHTTPServer(("127.0.0.1", 8888), Mirror).serve_forever()
"""
LINK = "/v1/instances/dev/ports/8888/link"


def follow(browser, url):
    """As a navigation does, which has the cookies and not the session's key."""
    return browser.send("GET", urllib.parse.urlsplit(url).path, Tranche_Key=None, Origin=None)


@pytest.fixture
def console(server, ada):
    ada.instance("create", "dev", "--size", "a100-40gb.x1", "--", PYTHON, "-c", MIRROR)
    browser = Browser(server).sign_in(ada)
    eventually(lambda: browser.send("POST", LINK).status == 200)
    return browser


@pytest.fixture
def tab(server, console):
    url = urllib.parse.urlsplit(
        follow(console, console.json("POST", LINK)["url"]).headers["Location"]
    )
    opened = Browser(server)
    opened.headers = {"Host": url.netloc}
    cookie = opened.send("GET", f"{url.path}?{url.query}").headers["Set-Cookie"]
    opened.headers |= {"Cookie": cookie.partition(";")[0], "Origin": f"http://{url.netloc}"}
    return opened


def test_it_sees_itself_at_localhost_and_none_of_tranches_cookies(tab, console):
    cookies = f"own=1; {tab.headers['Cookie']}; {console.headers['Cookie']}"
    response = tab.send("PUT", "/big", bytes(5 << 20), Cookie=cookies)
    seen = json.loads(response.data)
    assert (seen["host"], seen["origin"]) == ("localhost:8888", "http://localhost:8888")
    assert (seen["cookie"], seen["length"]) == ("own=1", 5 << 20)
    assert response.headers["Location"] == "/lab"


def test_a_link_works_once_and_only_in_the_browser_that_asked(server, console, ada):
    link = console.json("POST", LINK)["url"]
    for other in (Browser(server), Browser(server).sign_in(ada)):
        assert follow(other, link).status == 403
    entrance = urllib.parse.urlsplit(follow(console, link).headers["Location"])
    assert follow(console, link).status == 403
    entering = ("GET", f"{entrance.path}?{entrance.query}")
    statuses = [Browser(server).send(*entering, Host=entrance.netloc).status for _ in range(2)]
    assert statuses == [303, 403]


def test_a_websocket_goes_both_ways(tab):
    stream = tab.send("GET", "/", **UPGRADE).socket
    stream.sendall(b"hello\n")
    read_until(stream, b"HELLO")


def test_a_websocket_ends_with_its_session_and_no_other(tab, console, server, ada):
    stream = tab.send("GET", "/", **UPGRADE).socket
    other = Browser(server).sign_in(ada).upgrade("/v1/instances/dev/terminal").socket
    console.json("DELETE", "/v1/session")
    assert stream.recv(1) == b""
    send_message(other, b"echo $((6 * 7))ok\n")
    read_until(other, b"42ok")


def test_nothing_after_the_one_request_reaches_it(tab, server):
    head = "".join(f"{name}: {text}\r\n" for name, text in tab.headers.items())
    with tab.connect() as stream:
        stream.sendall(f"GET /first HTTP/1.1\r\n{head}\r\nGET /early HTTP/1.1\r\n\r\n".encode())
        assert b"Connection: close" in read_until(stream, b"}")
        stream.sendall(b"GET /late HTTP/1.1\r\n\r\n")
        tab.send("GET", "/last")
    assert (server.work / "paths").read_text().split() == ["/first", "/last"]


def test_only_its_owners_session_and_its_own_pages_reach_it(tab, console, server, admin, bob):
    for other in (admin, bob):
        assert Browser(server).sign_in(other).send("POST", LINK).status == 403
    for wrong in (
        {"Cookie": None},
        {"Cookie": tab.headers["Cookie"][:-1]},
        {"Host": tab.headers["Host"].replace("-8888-", "-22-"), "Origin": None},
        {"Origin": server.url},
        {"Origin": None, "Sec_Fetch_Site": "same-site", "Sec_Fetch_Dest": "script"},
    ):
        assert tab.send("GET", "/", **wrong).status == 403, wrong
    assert tab.send("GET", "/v1/session").status == 200
    assert (server.work / "paths").read_text() == "/v1/session\n"
    console.json("DELETE", "/v1/session")
    assert tab.send("GET", "/").status == 403


def test_the_hosts_own_ports_are_out_of_reach(console, server):
    port = urllib.parse.urlsplit(server.url).port
    response = console.send("POST", LINK.replace("8888", str(port)))
    assert (response.status, b"nothing answers" in response.data) == (503, True)


@pytest.mark.parametrize("door", ["port", "terminal"])
def test_a_visit_wakes_an_idle_instance(tab, console, admin, ada, door):
    admin.out("project", "set", "default", "--idle-time", "1s")
    eventually(lambda: ada.instance("show", "dev")["state"] == "suspended")
    admin.out("project", "set", "default", "--idle-time", "none")
    if door == "port":
        assert tab.send("GET", "/").status == 200
    else:
        read_until(console.upgrade("/v1/instances/dev/terminal").socket, b"$ ")
