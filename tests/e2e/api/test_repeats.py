"""A request that is sent twice acts once."""

import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import User, request

GRANT = ("POST", "/v1/projects/default/credits/grant", {"amount": "5"})
MAKING = {
    "jobs": {"command": ["sleep", "99"], "gpus": 0},
    "instances": {"name": "dev", "stopped": True},
    "gpus": {"model": "a100-40gb"},
    "projects": {"name": "vision"},
    "departments": {"name": "lab"},
}


def credits(admin):
    return admin.json("project", "show", "default")["credits"]


@pytest.mark.parametrize("crashes", [False, True])
@pytest.mark.needs("own_server")
def test_the_second_gets_what_the_first_made(server, admin, crashes):
    asked = [(kind, body) for kind, body in MAKING.items()]
    asked.append(("jobs", MAKING["jobs"] | {"array": "0-1"}))

    def send_all():
        assert request(server, *GRANT, key="grant")[1]["credits"] == "5"
        answers = [request(server, "POST", f"/v1/{kind}", it, key=str(it)) for kind, it in asked]
        return [(status, made.get("id", made.get("name"))) for status, made in answers]

    first = send_all()
    if crashes:
        server.stop(signal.SIGKILL)
        server.start()
    assert send_all() == first
    assert {status for status, _ in first} == {201}
    assert [len(admin.json(*words)) for words in (["ps"], ["gpu", "list"])] == [3, 1]


def test_a_secret_is_given_again_or_said_to_be_lost(server, admin):
    first, second = (request(server, "POST", "/v1/tokens", {}, key="k") for _ in range(2))
    assert first == second
    server.restart()
    status, answer = request(server, "POST", "/v1/tokens", {}, key="k")
    assert (status, first[1]["id"] in answer["error"]["message"]) == (409, True)
    assert len(admin.json("token", "list")) == 1


def test_many_at_once_act_once_and_a_key_is_for_one_request_of_one_caller(server, admin):
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: request(server, *GRANT, key="k")[0], range(16))) == {200}
    assert request(server, *GRANT[:2], {"amount": "6"}, key="k")[0] == 400
    assert credits(admin) == "5"
    other = admin.json("token", "create", "--user", "other", "--admin")["token"]
    assert request(server, *GRANT, token=other, key="k")[1]["credits"] == "10"


def test_the_cli_asks_again_when_an_answer_is_lost(server, admin):
    listener = socket.create_server(("127.0.0.1", 0))
    keys = []

    def relay():
        for passes_answer in (False, True):
            with listener.accept()[0] as caller, socket.socket(socket.AF_UNIX) as line:
                line.connect(str(server.state / "tranche.sock"))
                asked = b""
                while not asked.endswith(b"}"):
                    asked += caller.recv(65536)
                keys.extend(it for it in asked.lower().split(b"\r\n") if b"idempotency" in it)
                line.sendall(asked.replace(b"\r\n", b"\r\nConnection: close\r\n", 1))
                answer = b"".join(iter(lambda: line.recv(65536), b""))
                caller.sendall(answer if passes_answer else b"")

    threading.Thread(target=relay, daemon=True).start()
    with listener:
        afar = User(server, TRANCHE_SERVER=f"http://127.0.0.1:{listener.getsockname()[1]}")
        assert afar.json("credits", "grant", "default", "5")["credits"] == "5"
    assert keys == [keys[0]] * 2
    assert credits(admin) == "5"


@pytest.mark.needs("own_server")
def test_resuming_a_node_again_leaves_its_cards_as_they_are(admin):
    admin.out("node", "drain", "demo", "--card", "1")
    admin.out("node", "drain", "demo")
    for _ in range(2):
        assert "resume demo --card 1" in admin.tranche("node", "resume", "demo").stderr
        assert [bool(card["drained"]) for card in admin.json("status")["cards"]] == [False, True]
