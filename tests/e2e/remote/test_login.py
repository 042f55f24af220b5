"""`tranche login`, from a machine that has nothing of the server's."""

import json
import re
import stat
import subprocess

import pytest
from harness import ADA, BOB, PATIENCE, eventually
from targets import make_certificate

pytestmark = pytest.mark.needs("own_server")


def fingerprint_of(certificate):
    command = ["openssl", "x509", "-noout", "-fingerprint", "-sha256", "-in", certificate]
    return subprocess.check_output(command, text=True).strip().partition("=")[2]


def log_in(laptop, server, uid, *flags):
    trust = ("--fingerprint", fingerprint_of(server.certificate))
    return laptop.out("login", server.url, "--token", *trust, *flags, input=server.token_for(uid))


def test_a_private_authority_is_shown_and_pinned_before_any_token_is_sent(server, new_laptop):
    token, fingerprint = server.token_for(ADA), fingerprint_of(server.certificate)
    for flags in ([], ["--fingerprint", "00" * 32]):
        refused = new_laptop.tranche("login", server.url, "--token", *flags, input=token)
        assert (refused.returncode, fingerprint in refused.stderr) == (1, True)
    tokens = server.on_socket.json("token", "list")
    assert [it["last_used_at"] for it in tokens if it["user"] == str(ADA)] == [None]

    assert f"logged in as {ADA}" in log_in(new_laptop, server, ADA)
    saved = new_laptop.home / ".config/tranche/servers.json"
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert new_laptop.json("whoami")["user"] == str(ADA)

    server.stop()
    make_certificate(server.folder)
    server.start()
    trusting = new_laptop.env | server.trust
    refused = new_laptop.tranche("whoami", env=trusting)
    assert (refused.returncode, "not the one that was pinned" in refused.stderr) == (1, True)


def test_the_fingerprint_is_asked_about_at_a_terminal(server, new_laptop, make_terminal):
    terminal = make_terminal(new_laptop)
    terminal.type(f"echo {server.token_for(ADA)} | tranche login {server.url}/#/jobs --token\n")
    terminal.expect(f"(?s){fingerprint_of(server.certificate)}.*y/N")
    terminal.type("y\n")
    terminal.expect_status(0)
    assert new_laptop.json("whoami")["server"] == server.url


def test_a_code_that_is_approved_gives_a_token_that_logout_revokes(server, new_laptop, ada, bob):
    trust = ("--fingerprint", fingerprint_of(server.certificate))
    with new_laptop.start("login", server.url, *trust) as login:
        code = eventually(lambda: re.search(r"code (\S{4}-\S{4})$", login.stderr.readline()))[1]

        def approve(user, typed):
            bearer = f"Authorization: Bearer {user.env['TRANCHE_TOKEN']}"
            curl = ("curl", "-sXPOST", "--cacert", server.certificate, "-H", bearer)
            return json.loads(user.call(*curl, f"{server.url}/v1/device-logins/{typed}").stdout)

        assert approve(ada, "BBBB-BBBB")["error"]["code"] == "not-found"
        made = approve(ada, code.lower().replace("-", ""))["id"]
        assert approve(bob, code)["error"]["code"] == "not-found"
        assert login.wait(PATIENCE) == 0
    who = new_laptop.json("whoami")
    assert (who["user"], who["administrator"]) == (str(ADA), False)
    assert new_laptop.out("run", "--", "id", "-u") == f"{ADA}\n"
    new_laptop.out("logout")
    assert made not in [token["id"] for token in ada.json("token", "list")]
    assert new_laptop.refusal("logout") == "invalid-state"


def test_one_of_several_logins_is_chosen_by_name(server, new_laptop):
    log_in(new_laptop, server, ADA, "--name", "lab")
    log_in(new_laptop, server, BOB, "--name", "course")
    assert new_laptop.json("whoami")["user"] == str(BOB)
    assert new_laptop.json("whoami", "--server", "lab")["user"] == str(ADA)
    assert new_laptop.refusal("ps", "--server", "lap") == "invalid-argument"
    assert "course, lab" in new_laptop.message
    new_laptop.out("logout")
    assert new_laptop.json("whoami")["name"] == "lab"
    # It was not this login's to revoke.
    assert str(BOB) in [token["user"] for token in server.on_socket.json("token", "list")]


def test_an_expired_token_says_to_log_in_again(server, new_laptop):
    token = server.token_for(ADA, "--expires", "2s")
    new_laptop.out("login", server.url, "--token", input=token, env=new_laptop.env | server.trust)
    eventually(lambda: new_laptop.tranche("ps").returncode != 0, pause=0.3)
    assert new_laptop.refusal("run", "--", "true", status=125) == "unauthenticated"
    assert re.fullmatch(r".*expired.*\nLog in again: tranche login 127.0.0.1", new_laptop.message)
