"""Secrets and text that must not reach other people."""

import json

import pytest
from harness import PYTHON, eventually, request
from images import free_port

pytestmark = pytest.mark.root


@pytest.mark.needs("own_server")
def test_the_environment_of_a_submission_that_came_to_nothing_is_deleted(server, ada):
    contexts = server.state / "contexts"
    ada.tranche("run", "--gpus", "99", "true")
    ada.tranche("run", "--priority", "high", "true")
    ada.tranche("instance", "create", "no name")
    assert list(contexts.iterdir()) == []
    (contexts / request(server, "POST", "/v1/contexts")[1]["id"]).write_text("SECRET=1")
    eventually(lambda: not any(contexts.iterdir()))


@pytest.mark.needs
def test_a_command_cannot_reorder_what_others_see(ada, bob):
    job = ada.json("run", "--detach", "--", "echo", "safe\u202egnp.exe\u2066\x7f\x9b")["id"]
    for words in (["ps", "--all"], ["show", job], ["show", job, "--json"]):
        shown = bob.out(*words)
        assert shown.isascii()
        assert "\\u202e" in shown
    assert json.loads(shown)["command"][1] == "safe\u202egnp.exe\u2066\x7f\x9b"


def test_a_port_with_no_address_is_its_owners_and_one_with_says_whose(server, admin, ada, bob):
    own, shared = free_port(), free_port()
    (server.work / "file").write_bytes(b"private" * 500_000)
    ports = ("--publish", f"{own}:8000", "--publish", f"127.0.0.1:{shared}:8000")
    said = ada.out("instance", "create", "web", *ports, "--", PYTHON, "-m", "http.server")
    assert f"127.0.0.1:{own}, for its owner alone" in ada.out("instance", "show", "web")
    assert f"127.0.0.1:{shared} is open to every user of the server" in said

    def fetched(user, port, host="127.0.0.1"):
        return len(user.call("curl", "-sg", "--noproxy", "*", f"http://{host}:{port}/file").stdout)

    eventually(lambda: fetched(ada, own) == 3_500_000)
    server.stop()
    assert [fetched(user, own) for user in (ada, bob, admin)] == [3_500_000, 0, 0]
    assert (fetched(ada, own, "[::ffff:127.0.0.1]"), fetched(ada, own, "127.0.0.2")) == (
        3_500_000,
        0,
    )
    assert fetched(bob, shared) == 3_500_000
    server.start()
    ada.instance("reboot", "web")
    eventually(lambda: fetched(ada, own) == 3_500_000)
