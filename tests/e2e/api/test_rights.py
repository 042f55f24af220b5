"""Tokens, keys and sessions have the rights that their makers have now."""

import datetime
import shutil

import pytest
from browser import Browser
from harness import eventually, request
from outscale import Client
from provider import Provider

DAY_MS = 86_400_000
AUDIT = ("GET", "/v1/audit")


@pytest.fixture
def provider():
    with Provider() as started:
        yield started
        started.shutdown()


def let_time_pass(server, milliseconds):
    """The port stays, since a browser's cookie is named for it."""
    server.stop()
    earlier = f"json_extract(document, '$.confirmed_at') - {milliseconds}"
    server.sql(f"UPDATE people SET document = json_set(document, '$.confirmed_at', {earlier})")
    server.start(server.url.removeprefix("http://"))


def test_a_token_expires_and_shows_when_and_its_last_use(server, admin):
    usual, never = (admin.json("token", "create", *it) for it in ([], ["--expires", "never"]))
    made, ends = (
        datetime.datetime.fromisoformat(usual[key]) for key in ("created_at", "expires_at")
    )
    assert ((ends - made).days, never["expires_at"], usual["last_used_at"]) == (90, None, None)
    request(server, "GET", "/v1/jobs", token=usual["token"])
    used = {token["id"]: token["last_used_at"] for token in admin.json("token", "list")}
    assert (used[usual["id"]] >= usual["created_at"], used[never["id"]]) == (True, None)
    assert usual["expires_at"] in admin.out("token", "list")
    assert admin.refusal("token", "create", "--expires", "90") == "invalid-argument"

    brief = admin.json("token", "create", "--expires", "3s")["token"]
    browser = Browser(server)
    browser.keep_session(browser.send("POST", "/v1/sign-in", {"token": brief}))
    eventually(lambda: "expired" in str(request(server, "GET", "/v1/jobs", token=brief)))
    assert browser.send("GET", "/v1/jobs").status == 401


def test_what_an_administrators_token_made_loses_those_rights_with_it(server, admin):
    first = admin.json("token", "create", "--user", "op", "--admin")
    tokens = [first["token"]]
    for _ in range(2):
        made = request(server, "POST", "/v1/tokens", {"administrator": True}, tokens[-1])
        tokens.append(made[1]["token"])
    assert request(server, *AUDIT, token=tokens[-1])[0] == 200
    brief = admin.json("token", "create", "--admin", "--user", "op", "--expires", "2s")
    lasting = {"administrator": True, "expires": "never"}
    heir = request(server, "POST", "/v1/tokens", lasting, brief["token"])[1]["token"]
    eventually(lambda: request(server, *AUDIT, token=heir)[0] == 403)
    admin.out("token", "revoke", brief["id"])
    admin.out("token", "revoke", first["id"])
    assert [request(server, *AUDIT, token=token)[0] for token in tokens] == [401, 403, 403]
    assert not any(token["administrator"] for token in admin.json("token", "list"))


def test_groups_as_keycloak_entra_and_google_give_them(make_server, provider):
    config = provider.config.replace('"operators"', '"user:Boss@example.org"')
    server = make_server(config=config).start()
    server.admin.out("project", "add-member", "default", "@oidc:vision-lab")
    provider.groups = {"ada@example.org": ["/vision-lab"], "boss@example.org": []}
    provider.groups["ada@example.org"].append("user:boss@example.org")
    provider.groups["eve@example.org"] = ["/other/vision-lab"]

    def members():
        return str(server.admin.json("project", "show", "default")["members"])

    assert provider.sign_in(server, "ada@example.org").send(*AUDIT).status == 403
    assert provider.sign_in(server, "boss@example.org").send(*AUDIT).status == 200
    assert provider.try_to_sign_in(server, "eve@example.org")[1].status == 403
    provider.groups["ada@example.org"] = None
    assert provider.try_to_sign_in(server, "ada@example.org")[1].status == 401
    assert "ada@example.org" in members()
    assert "eve@" not in members()


def test_the_provider_is_asked_again_and_what_it_no_longer_vouches_for_ends(make_server, provider):
    server = make_server(config=provider.config).start()
    server.admin.out("project", "add-member", "default", "@oidc:lab")
    names = [f"{name}@example.org" for name in ("stays", "demoted", "disabled")]
    provider.groups = {name: ["operators", "lab"] for name in names}
    browsers = [provider.sign_in(server, name) for name in names]
    tokens = [it.json("POST", "/v1/tokens", {"administrator": True})["token"] for it in browsers]

    def statuses():
        of_tokens = [request(server, *AUDIT, token=token)[0] for token in tokens]
        return [browser.send(*AUDIT).status for browser in browsers], of_tokens

    assert statuses() == ([200] * 3,) * 2
    provider.groups = {names[0]: ["operators"], names[1]: ["lab"]}
    let_time_pass(server, DAY_MS // 2)
    eventually(lambda: statuses() == ([200, 403, 200],) * 2)
    members = server.admin.json("project", "show", "default")["members"]
    assert names[0] not in [member["name"] for member in members]
    let_time_pass(server, DAY_MS // 2)
    assert statuses() == ([200, 403, 401],) * 2

    server.configure(provider.config.replace("operators", "others"))
    let_time_pass(server, 0)
    assert statuses() == ([403, 403, 401],) * 2


@pytest.mark.parametrize("moves", [False, True])
def test_what_was_revoked_stays_so_after_a_restore(server, admin, moves):
    kept, revoked = (admin.json("token", "create") for _ in range(2))
    outscale = Client(server, admin)
    browser = Browser(server).sign_in(admin)
    admin.out("backup", "saved")
    admin.out("token", "revoke", revoked["id"])
    admin.out("access-key", "revoke", admin.json("access-key", "list")[0]["access_key"])
    admin.out("console", "--sign-out")
    server.stop()
    if moves:
        server.state = server.folder / "new"
    admin.out("restore", "saved", "--state-dir", server.state)
    server.start(server.url.removeprefix("http://"))
    admin.env["TRANCHE_SERVER"] = f"unix:{server.state}/tranche.sock"
    assert [request(server, "GET", "/v1/jobs", token=it["token"])[0] for it in (kept, revoked)] == [
        200,
        401,
    ]
    assert outscale.refusal("ReadVms")[0] == 401
    assert browser.send("GET", "/v1/jobs").status == 401


@pytest.mark.parametrize(("flags", "left"), [([], 0), (["--keep-credentials"], 1)])
def test_with_no_later_store_to_ask_they_are_all_revoked(server, admin, flags, left):
    admin.out("token", "create")
    admin.out("backup", "saved")
    server.stop()
    shutil.rmtree(server.state)
    # As a package does when it is installed.
    server.start().stop()
    done = admin.tranche("restore", "saved", "--state-dir", server.state, *flags)
    assert ("--keep-credentials" in done.stderr) == (left == 0)
    server.start()
    assert len(admin.json("token", "list")) == left
