"""The console in Chromium, and the API that it signs in by."""

import gzip
import json
import os
import re
import shutil

import pytest
from browser import UPGRADE, Browser, play, read_until, send_message
from harness import ADA, BOB, ROOT, eventually, request
from models import SHAPES, Hub

CLOSE_FRAME = b"\x88\x02"


@pytest.mark.root
@pytest.mark.parametrize("spec", sorted(path.name for path in ROOT.glob("console/tests/*.spec.ts")))
def test_in_chromium(spec):
    play("--project=tests", spec)


@pytest.mark.root
def test_the_main_paths_in_firefox():
    if not (os.environ.get("FIREFOX") or shutil.which("firefox-esr")):
        pytest.skip("needs Firefox: install firefox-esr, or name another in FIREFOX")
    play("--project=firefox")


@pytest.mark.root
def test_jupyterlab_through_a_web_port_under_tls():
    if not (ROOT / "build/jupyter/bin/jupyter-lab").exists():
        pytest.skip("needs JupyterLab from conda-forge: install micromamba, and run scripts/test")
    play("--project=jupyter", JUPYTER=str(ROOT / "build/jupyter"))


def test_the_page_is_open_to_all_and_runs_only_its_own_scripts(server):
    page = Browser(server).send("GET", "/")
    assert "script-src 'self';" in page.headers["Content-Security-Policy"]
    [script] = re.findall(r'<script[^>]* src="(.*?)"', page.data.decode())
    plain, packed = (
        Browser(server).send("GET", script, Accept_Encoding=way) for way in (None, "gzip")
    )
    assert gzip.decompress(packed.data) == plain.data != b""
    assert Browser(server).send("GET", "/assets/../v1/jobs").status == 401


def test_a_session_needs_its_cookie_its_key_and_its_origin(server, ada):
    browser = Browser(server).sign_in(ada)
    server.stop()
    server.start(server.url.removeprefix("http://"))
    assert browser.send("GET", "/v1/jobs").status == 200
    for wrong in ({"Cookie": None}, {"Tranche_Key": None}, {"Tranche_Key": "0" * 48}):
        assert browser.send("GET", "/v1/jobs", **wrong).status == 401
    for origin in ("http://127.0.0.1:1", "null", server.url.replace("http", "https")):
        assert browser.send("POST", "/v1/tokens", {}, Origin=origin).status == 403
        assert browser.send("POST", "/v1/sign-in", {"token": "x"}, Origin=origin).status == 403
        assert browser.upgrade("/v1/events", Origin=origin).status == 403
    assert browser.send("GET", "/v1/jobs", Origin=None, Sec_Fetch_Site="same-site").status == 403
    assert browser.upgrade("/v1/events").status == 101


def test_a_session_is_no_token_and_its_secrets_are_kept_nowhere(server, admin, ada):
    browser = Browser(server).sign_in(ada)
    cookie, key = browser.headers["Cookie"].partition("=")[2], browser.headers["Tranche-Key"]
    link = ada.json("console")["url"].rpartition("/")[2]
    assert admin.json("token", "list") == []
    token = ada.json("token", "create")["token"]
    assert browser.send("POST", "/v1/sign-in", {"token": token}).status == 201
    stored = b"".join(path.read_bytes() for path in server.state.glob("tranche.db*"))
    for secret in (cookie, key, link, token):
        assert secret.encode() not in stored
    for secret in (cookie, key, link):
        assert request(server, "GET", "/v1/jobs", token=secret)[0] == 401
    assert browser.send("POST", "/v1/sign-in", {"link": f"{cookie} {key}"}).status == 401


def test_a_new_sign_in_ends_the_session_that_it_replaces(server, ada):
    browser, before = Browser(server).sign_in(ada), Browser(server)
    before.headers = dict(browser.headers)
    assert browser.sign_in(ada).send("GET", "/v1/jobs").status == 200
    assert before.send("GET", "/v1/jobs").status == 401


def test_a_session_runs_out(make_server):
    server = make_server(config='console.session_time = "2s"').start()
    browser = Browser(server).sign_in(server.admin)
    eventually(lambda: browser.send("GET", "/v1/jobs").status == 401)


def test_behind_a_proxy_the_link_and_the_cookie_are_for_its_url(make_server):
    server = make_server(config='console.url = "https://GPU.example.org/"').start()
    address, _, link = server.admin.json("console")["url"].partition("/#/link/")
    assert address == "https://gpu.example.org"
    response = Browser(server).send("POST", "/v1/sign-in", {"link": link}, Origin=address)
    assert response.headers["Set-Cookie"].endswith("; HttpOnly; SameSite=Strict; Secure")
    assert Browser(server).send("GET", "/metrics", Host="gpu.example.org").status == 401
    assert Browser(server).send("GET", "/metrics").status == 200


@pytest.mark.root
def test_a_link_has_no_more_rights_than_its_maker_and_never_roots_uid(server, admin, ada):
    for flags in (["--admin"], ["--user", str(BOB)], ["--sign-out", "--user", "root"]):
        assert ada.refusal("console", *flags) == "permission-denied"
    root = Browser(server).sign_in(admin)
    job = root.json("POST", "/v1/jobs", {"command": ["id", "-u"], "directory": "/"})["id"]
    assert admin.first_line(job) == "65534"
    admin.env["SUDO_USER"] = str(ADA)
    caller = Browser(server).sign_in(admin).json("GET", "/v1/session")
    assert (caller["account"], caller["administrator"]) == (str(ADA), True)
    assert admin.json("console", "--sign-out") == {"ended": 1}
    assert root.send("POST", "/v1/sign-in-links", {}).status == 403


@pytest.mark.root
def test_a_terminal_is_its_owners_and_ends_with_the_session(server, admin, ada, bob):
    path = f"/v1/jobs/{ada.submit('sleep 99')}/terminal"
    for other in (bob, admin):
        assert Browser(server).sign_in(other).upgrade(path).status == 403
    stream = Browser(server).sign_in(ada).upgrade(path).socket
    # A size may be cut anywhere.
    for part in (b"stty \xff\x01", b"\x2c\x00\x21size\n"):
        send_message(stream, part)
    read_until(stream, b"33 300")
    assert admin.json("console", "--sign-out", "--user", str(ADA)) == {"ended": 1}
    read_until(stream, CLOSE_FRAME)


def test_a_kept_terminal_is_one_sessions_and_ends_with_it(server, admin, ada):
    path = f"/v1/jobs/{ada.submit('sleep 99')}/terminal?keep=0"
    browser = Browser(server).sign_in(ada)
    stream = browser.upgrade(path).socket
    # It writes far more than any buffer holds, with nobody there to read.
    send_message(stream, b"echo pid=$$.$?; sleep 1; seq 500000; echo done$?\n")
    pid = int(re.search(rb"pid=(\d+)\.0", read_until(stream, b".0\r"))[1])
    stream.close()
    other = Browser(server).sign_in(ada).upgrade(path).socket
    send_message(other, b"echo pid=$$.$?\n")
    assert b"pid=%d." % pid not in read_until(other, b".0\r")
    stream = browser.upgrade(path).socket
    read_until(stream, b"done0")
    stream.close()
    assert os.path.exists(f"/proc/{pid}")
    admin.out("console", "--sign-out", "--user", str(ADA))
    eventually(lambda: not os.path.exists(f"/proc/{pid}"))


def test_jobs_are_searched_past_any_page(server, admin):
    admin.out("run", "--gpus", "0", "--name", "Früh", "--", "echo", "50%_done")
    gate = admin.submit("sleep 99", "--gpus", "0")
    array = admin.submit("true", "--gpus", "0", "--array", "1-450", "--after", gate)

    def found(query):
        return [job["id"] for job in request(server, "GET", f"/v1/jobs?limit=2&{query}")[1]]

    for query in (
        "all=true&search=FR%C3%9CH+50%25_",
        "state=succeeded",
        "all=true&search=job-1+echo",
    ):
        assert found(query) == ["job-1"]
    assert found("all=true&search=5_%25") == found("all=true&search=%FF%00") == []
    assert found("all=true&fold=true") == ["job-452", gate]
    assert found(f"all=true&fold=true&before={array}") == [gate, "job-1"]
    assert request(server, "GET", "/v1/jobs?state=asleep")[1]["error"]["field"] == "state"


def test_events_name_what_has_changed_and_no_more(server, admin, ada):
    stream = Browser(server).sign_in(ada).upgrade("/v1/events").socket
    admin.out("project", "create", "secret-plan")
    assert b"secret" not in read_until(stream, b'"projects"')
    ada.submit("true")
    read_until(stream, b'"jobs"')


def test_a_websocket_ends_with_its_token(server, admin):
    token = admin.json("token", "create")
    bearer = {"Authorization": f"Bearer {token['token']}"}
    stream = Browser(server).send("GET", "/v1/events", **UPGRADE | bearer).socket
    # Past the first time that the token is looked at again.
    for _ in range(3):
        read_until(stream, b'"samples"')
    admin.out("token", "revoke", token["id"])
    eventually(lambda: CLOSE_FRAME in stream.recv(65536))


def test_a_preview_changes_nothing_and_pulls_nothing(server, admin, ada):
    admin.out("price", "set", "a100-40gb", "3")
    browser = Browser(server).sign_in(ada)
    ada.submit("sleep 99", "--gpus", "2", "--cpus", "1")
    before = admin.json("audit")
    image = {"image": "127.0.0.1:1/absent"} if os.geteuid() == 0 else {}
    preview = browser.json("POST", "/v1/job-previews", {"command": ["true"], **image})
    assert (preview["waits"], preview["credits_per_hour"]) == (True, "3")
    assert browser.send("POST", "/v1/job-previews", {"command": ["true"], "gpus": 3}).status == 409
    browser.json("POST", "/v1/instance-previews", {"name": "dev", **image})
    assert admin.json("audit") == before
    assert (len(admin.json("ps")), admin.instance("list")) == (1, [])


def test_the_server_estimates_from_the_hub_and_never_from_its_own_files(make_server, folder):
    hub, shape = Hub(), SHAPES["Llama-3.1-8B"]
    hub.files["config.json"] = json.dumps(shape["config"]).encode()
    (folder / "config.json").write_bytes(hub.files["config.json"])
    server = make_server(config=f'console.hub = "{hub.url}"').start()
    status, estimate = request(server, "POST", "/v1/estimates", {"model": "lab/model"})
    assert (status, estimate["parameters"]) == (200, shape["parameters"])
    for model in (f"{folder}/config.json", str(folder), f"{hub.url}/lab/model", "../lab/model"):
        assert request(server, "POST", "/v1/estimates", {"model": model})[0] == 400
    hub.shutdown()


@pytest.mark.root
@pytest.mark.needs("own_server", "pause", "sandbox_instances")
def test_a_manager_changes_members_and_halts_work_and_no_more(admin, ada, bob):
    admin.out("project", "create", "vision", "--quota", "1")
    admin.out("project", "create", "speech")
    admin.out("project", "add-member", "vision", str(ADA), "--role", "Manager")
    ada.out("project", "add-member", "vision", str(BOB))
    assert f"{ADA} (manager)" in bob.out("project", "show", "vision")
    bob.instance("create", "dev")
    job, elsewhere = bob.submit("sleep 99"), bob.submit("sleep 99", "--project", "default")
    for refused in (
        ["project", "set", "vision", "--quota", "2"],
        ["credits", "grant", "vision", "5"],
        ["project", "add-member", "speech", str(ADA)],
        ["logs", job],
        ["cancel", elsewhere],
        ["instance", "delete", "dev"],
    ):
        assert ada.refusal(*refused) == "permission-denied", refused
    assert bob.refusal("project", "remove-member", "vision", str(ADA)) == "permission-denied"
    assert ada.json("suspend", job)["state"] == "suspended"
    ada.out("cancel", job)
    assert ada.instance("stop", "dev")["state"] == "stopped"
    ada.out("project", "remove-member", "vision", str(ADA))
    assert ada.refusal("project", "show", "vision") == "permission-denied"
