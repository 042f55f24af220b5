import json
import os
import socket
import urllib.parse

import jsonschema
import pytest
from harness import ADA, PATIENCE, ROOT, User, eventually, request
from images import free_port
from models import SHAPES
from targets import make_certificate

DESCRIPTION = json.loads((ROOT / "src/api/openapi.json").read_text())
OPERATIONS = [
    (method.upper(), path)
    for path, methods in DESCRIPTION["paths"].items()
    for method in methods
    if method != "parameters"
]


@pytest.mark.root
def test_every_operation_answers_as_it_is_described(server, image):
    tried = set()

    def check(method, path, body=None, **names):
        status, value = request(server, method, path.format(**names), body)
        content = DESCRIPTION["paths"][path][method.lower()]["responses"][str(status)]["content"]
        if schema := content.get("application/json", {}).get("schema"):
            jsonschema.validate(value, {**schema, "components": DESCRIPTION["components"]})
        tried.add((method, path))
        return value

    assert check("GET", "/v1/openapi.json") == DESCRIPTION
    check("POST", "/v1/departments", {"name": "d", "quota": 1})
    check("PATCH", "/v1/departments/{department}", {"weight": 2}, department="d")
    check("POST", "/v1/projects", {"name": "p", "quota": 0.5, "model_limits": {"a100-40gb": "1"}})
    check("PATCH", "/v1/projects/{project}", {"limit": 2}, project="p")
    for method in ("PUT", "DELETE"):
        check(method, "/v1/projects/{project}/members/{member}", project="p", member=ADA)
    job = check(
        "POST", "/v1/jobs", {"command": ["sleep", "99"], "gpu_memory": "1GiB", "directory": "/"}
    )["id"]
    for path in (
        "/healthz",
        "/v1/status",
        "/v1/jobs",
        "/v1/jobs/{job}",
        "/v1/jobs/{job}/why",
        "/v1/jobs/{job}/submission",
        "/v1/projects",
        "/v1/departments",
        "/metrics",
        "/v1/history",
        "/v1/queue",
    ):
        check("GET", path, job=job)
    check("PATCH", "/v1/jobs/{job}", {"time": "1h"}, job=job)
    eventually(lambda: server.admin.state_of(job) == "running")
    check("POST", "/v1/jobs/{job}/exec", job=job)
    assert check("POST", "/v1/jobs/{job}/suspend", job=job)["pause"]
    check("POST", "/v1/jobs/{job}/resume", job=job)
    node = check("GET", "/v1/nodes")[0]["name"]
    for path in ("/v1/nodes/{node}/drain", "/v1/nodes/{node}/resume"):
        check("POST", path, node=node)
    sweep = {"command": ["true"], "gpus": 0, "array": "0-1", "after": [job], "directory": "/"}
    assert len(check("POST", "/v1/jobs", sweep)["tasks"]) == 2
    check("POST", "/v1/jobs/{job}/cancel", job=job)
    waiting = check("POST", "/v1/jobs", {"command": ["sleep", "99"], "gpus": 0, "directory": "/"})[
        "id"
    ]
    assert waiting in check("POST", "/v1/job-cancellations", {})["jobs"]
    assert check("GET", "/v1/jobs/{job}/wait", job=job)["state"] == "cancelled"
    check("GET", "/v1/jobs/{job}/logs", job=job)
    check("POST", "/v1/contexts")
    assert check("POST", "/v1/doctor")["ok"]
    check("PUT", "/v1/prices/{subject}", {"credits_per_hour": 2}, subject="a100")
    check("PATCH", "/v1/projects/{project}", {"gpu_hours": "5/day"}, project="p")
    for way in ("grant", "revoke"):
        check("POST", "/v1/projects/{project}/credits/" + way, {"amount": "1"}, project="p")
    assert check("GET", "/v1/projects/{project}/credits/history", project="p")
    check("DELETE", "/v1/projects/{project}/credits", project="p")
    assert check("POST", "/v1/project-imports", {"rows": [{"user": "u", "project": "p"}]})["rows"]
    for path in ("prices", "usage", "ledger", "audit"):
        assert check("GET", f"/v1/{path}")[0]
    token = check("POST", "/v1/tokens", {})["id"]
    check("GET", "/v1/tokens")
    check("DELETE", "/v1/tokens/{token}", token=token)
    for method in ("GET", "DELETE"):
        check(method, "/v1/projects/{project}", project="p")
        check(method, "/v1/departments/{department}", department="d")
    check_console(server, check, job)
    check_lab(check, job)
    check_instances(check, image)
    check_upload(check)
    assert check("GET", "/v1/pools") == []
    # One server has no pool: tests/kubernetes checks those answers, and test_vms.py the WebSockets.
    untried = {path for _, path in set(OPERATIONS) - tried if "pools" not in path}
    doors = ("console", "vnc", "ssh", "terminal", "ports/{port}/link", "files", "reset-disks")
    in_browser = {"/v1/events", "/v1/jobs/{job}/terminal", "/v1/sign-in/provider"}
    in_browser |= {"/v1/port-links/{ticket}", "/v1/jobs/{job}/stream"}
    # These need a restore, or files that a container has left.
    elsewhere = {"/v1/nodes/{node}/release-disk", "/v1/jobs/{job}/files"}
    assert untried == {f"/v1/instances/{{instance}}/{it}" for it in doors} | in_browser | elsewhere


def check_lab(check, job):
    assert check("POST", "/v1/jobs/{job}/retry", {"begin": "+1h"}, job=job)["retried"] == [job]
    for verb in ("hold", "release"):
        check("POST", "/v1/jobs/{job}/" + verb, job=job)
    check("PATCH", "/v1/jobs/{job}", {"begin": "now"}, job=job)
    eventually(lambda: check("GET", "/v1/jobs/{job}", job=job)["state"] == "running")
    check("POST", "/v1/jobs/{job}/requeue", job=job)
    window = {"name": "w", "project": "default", "gpus": 1, "start": "+1h", "duration": "1h"}
    check("POST", "/v1/reservations", window)
    assert check("GET", "/v1/reservations")
    assert check("POST", "/v1/setup", check("GET", "/v1/setup"))["changes"] == []
    for method in ("GET", "DELETE"):
        check(method, "/v1/reservations/{reservation}", reservation="w")
    assert check("GET", "/v1/users")
    for method, body in (("PATCH", {"notify": "none"}), ("GET", None), ("DELETE", None)):
        check(method, "/v1/users/{user}", body, user=ADA)
    check("POST", "/v1/jobs/{job}/cancel", job=job)


def check_console(server, check, job):
    link = check("POST", "/v1/sign-in-links", {})["url"]
    check("POST", "/v1/sign-in", {"link": link.rpartition("/")[2]})
    for path in ("/v1/sign-in", "/v1/session", "/v1/jobs/{job}/history"):
        check("GET", path, job=job)
    login = check("POST", "/v1/sign-in/device", {"machine": "laptop"})
    collect = ("POST", "/v1/sign-in/device/token", {"secret": login["secret"]})
    assert check(*collect) == {"token": None}
    assert check("GET", "/v1/device-logins/{code}", code=login["code"])["machine"] == "laptop"
    made = check("POST", "/v1/device-logins/{code}", code=login["code"])
    assert check(*collect)["token"]["id"] == made["id"]
    assert request(server, *collect)[1]["error"]["code"] == "not-found"
    assert check("POST", "/v1/environments", b"override=A=1\0")["id"]
    assert check("DELETE", "/v1/session") == {"ended": 1}
    assert check("POST", "/v1/job-previews", {"command": ["true"]})["gpus"] == 1
    assert check("POST", "/v1/instance-previews", {"name": "i"})["gpus"] == 0
    config = json.dumps(SHAPES["Llama-3.1-8B"]["config"])
    assert check("POST", "/v1/estimates", {"config": config})["fits"][0] == "a100-40gb.1of2"


def check_upload(check):
    upload = check("POST", "/v1/uploads", {"name": "vm", "os": "Debian 12"})["id"]
    check("PUT", "/v1/uploads/{upload}", bytes(510) + b"\x55\xaa", upload=upload)
    assert check("POST", "/v1/uploads/{upload}/finish", {"bytes": 1 << 20}, upload=upload)["os"]


def check_instances(check, reference):
    host = reference.partition("/")[0]
    check("PUT", "/v1/logins/{registry}", {"username": "u", "password": "p"}, registry=host)
    assert check("GET", "/v1/logins")
    check("DELETE", "/v1/logins/{registry}", registry=host)
    assert check("POST", "/v1/pulls", {"image": reference})["image"] is None
    quoted = urllib.parse.quote(reference, safe="")
    image = eventually(lambda: check("GET", "/v1/pulls/{image}", image=quoted)["image"])["id"]
    check(
        "POST",
        "/v1/instances",
        {"name": "i", "image": image, "publish": [f"127.0.0.1:{free_port()}"]},
    )
    gpu = check("POST", "/v1/gpus", {"model": "a100"})["id"]
    for method, path, body in [
        ("POST", "/exec", None),
        ("POST", "/suspend", None),
        ("POST", "/resume", None),
        ("POST", "/reboot", None),
        ("POST", "/stop", None),
        ("PATCH", "", {"disk": "51GiB"}),
        ("PUT", "/snapshots/{snapshot}", None),
        ("POST", "/snapshots/{snapshot}/restore", None),
        ("DELETE", "/snapshots/{snapshot}", None),
        ("POST", "/resize", {"size": "tinav5.c1r1"}),
        ("POST", "/start", None),
        ("GET", "", None),
    ]:
        assert check("GET", "/v1/instances/{instance}/wait", instance="i")["error"] is None
        check(method, "/v1/instances/{instance}" + path, body, instance="i", snapshot="s")
    check("POST", "/v1/gpus/{gpu}/attach", {"instance": "i"}, gpu=gpu)
    check("PATCH", "/v1/gpus/{gpu}", {"delete_with_instance": True}, gpu=gpu)
    key = check("POST", "/v1/access-keys", {})["access_key"]
    for path in (
        "instances",
        "gpus",
        "gpus/{gpu}",
        "gpu-catalog",
        "sizes",
        "images",
        "access-keys",
    ):
        assert check("GET", "/v1/" + path, gpu=gpu)
    check("DELETE", "/v1/access-keys/{key}", key=key)
    check("POST", "/v1/gpus/{gpu}/detach", gpu=gpu)
    check("DELETE", "/v1/gpus/{gpu}", gpu=gpu)
    check("DELETE", "/v1/instances/{instance}", instance="i")
    check("GET", "/v1/instances/{instance}/wait", instance="i")
    check("DELETE", "/v1/images/{image}", image=image)


def test_without_a_token_only_health_metrics_the_description_and_sign_in_are_open(server):
    for token in ("", "tranche_wrong"):
        statuses = {
            path: request(server, method, path, token=token)[0]
            for method, path in [
                (method, path.translate({ord("{"): "", ord("}"): ""}))
                for method, path in OPERATIONS
            ]
        }
        assert {path for path, status in statuses.items() if status != 401} == {
            "/metrics",
            "/healthz",
            "/v1/openapi.json",
            "/v1/sign-in",
            "/v1/sign-in/provider",
            "/v1/sign-in/device",
            "/v1/sign-in/device/token",
            "/v1/port-links/ticket",
        }


def test_a_token_is_stored_hashed_and_can_be_revoked(server, admin):
    made = admin.json("token", "create", "--user", "somebody")
    server.restart()
    assert request(server, "GET", "/v1/jobs", token=made["token"]) == (200, [])
    stored = b"".join(path.read_bytes() for path in server.state.glob("tranche.db*"))
    assert made["id"].encode() in stored
    assert made["token"].encode() not in stored
    assert made["token"] not in admin.out("token", "list", "--json")
    admin.out("token", "revoke", made["id"])
    assert request(server, "GET", "/v1/jobs", token=made["token"])[0] == 401


@pytest.mark.parametrize("flags", [[], ["--admin"]])
def test_an_account_called_root_gets_no_sandbox(server, admin, flags):
    token = admin.json("token", "create", "--user", "root", *flags)["token"]
    assert request(server, "POST", "/v1/jobs", {"command": ["id"]}, token)[0] == 403
    assert request(server, "POST", "/v1/projects", {"name": "p"}, token)[0] == (
        201 if flags else 403
    )


@pytest.mark.root
def test_a_token_runs_jobs_as_its_user_from_afar(server, admin):
    token = admin.json("token", "create", "--user", str(ADA))["token"]
    remote = User(server, TRANCHE_SERVER=server.url, TRANCHE_TOKEN=token)
    done = remote.tranche("run", "--", "sh", "-c", "id -u; exit 5")
    assert (done.stdout, done.returncode) == (f"{ADA}\n", 5)
    assert remote.out("run", "--directory", "/usr", "--", "pwd") == "/usr\n"

    roots = request(server, "POST", "/v1/contexts")[1]["id"]
    for stolen in ({"context": roots}, {"context": "../tranche.db"}, {"user": "root"}):
        assert request(server, "POST", "/v1/jobs", {"command": ["id"], **stolen}, token)[0] == 400


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[" * 500_000,
        b'{"command": ["\xff"]}',
        {"command": []},
        {"command": "true"},
        {"command": ["a\0b"]},
        {"command": ["true"], "gpus": -1},
        {"command": ["true"], "gpus": 2**64 - 1},
        {"command": ["true"], "gpu_memory": 10},
        {"command": ["true"], "cpus": 1e300},
        {"command": ["true"], "directory": "relative"},
        {"command": ["true"], "attached": True},
    ],
    ids=lambda body: repr(body)[:50],
)
@pytest.mark.needs("own_server")
def test_a_bad_body_is_refused(server, admin, body):
    status, value = request(server, "POST", "/v1/jobs", body)
    assert (status, value["error"]["code"]) == (400, "invalid-argument")
    assert admin.json("ps", "--all") == []


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"POST /v1/jobs HTTP/1.1\r\nContent-Length: 9999999999\r\n\r\n", b"413"),
        (b"POST /v1/jobs HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nffffff\r\n", b"413"),
        (b"GET /healthz HTTP/1.1\r\nX: " + b"x" * 20_000 + b"\r\n\r\n", b"413"),
        (b"POST /v1/jobs HTTP/1.1\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n", b"100"),
        (b"GET /%zz HTTP/1.1\r\n\r\n", b"400"),
        (b"\x16\x03\x01 nonsense\r\n\r\n", b"400"),
    ],
    ids=["long body", "long chunk", "long header", "continue", "bad path", "not HTTP"],
)
def test_the_header_alone_gets_an_answer(server, sent, status):
    url = urllib.parse.urlsplit(server.url)
    with socket.create_connection((url.hostname, url.port), PATIENCE) as connection:
        connection.sendall(sent)
        assert connection.recv(100).split()[1] == status


def test_a_usual_mistake_is_named(server):
    for body, words in (
        ({"command": "true"}, 'command must be of type "array"'),
        ({"command": ["true"], "gpu_mem": "1G"}, 'unknown key "gpu_mem"'),
    ):
        assert words in request(server, "POST", "/v1/jobs", body)[1]["error"]["message"]


@pytest.mark.needs("own_server")
def test_jobs_are_listed_in_pages(server, admin):
    for _ in range(3):
        admin.submit("true", "--gpus", "0")
    page = request(server, "GET", "/v1/jobs?all=true&limit=1&before=job-3")[1]
    assert [job["id"] for job in page] == ["job-2"]


def test_tls(make_server, folder):
    config, certificate = make_certificate(folder)
    server = make_server(config=config).start()
    token = server.admin.json("token", "create", "--user", str(os.geteuid()))["token"]
    assert server.url.startswith("https://")

    trusting = User(
        server, TRANCHE_SERVER=server.url, TRANCHE_TOKEN=token, SSL_CERT_FILE=str(certificate)
    )
    assert trusting.json("status")["simulated"]
    assert (
        trusting.refusal("ps", "--server", server.url.replace("127.0.0.1", "localhost"))
        == "invalid-argument"
    )
    assert (
        User(server, TRANCHE_SERVER=server.url, TRANCHE_TOKEN=token).refusal("ps")
        == "invalid-argument"
    )
