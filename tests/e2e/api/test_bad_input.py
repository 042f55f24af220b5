"""Each mistake gets one message, with the next step, and changes nothing."""

import json
import re

import pytest
from harness import ROOT


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        ("--gpu-memory 10", "invalid-argument", '--gpu-memory: "10" has no unit'),
        ("--gpu-memory lots", "invalid-argument", "not a size"),
        ("--gpu-memory 41GiB", "insufficient-capacity", "largest share is 40 GiB"),
        ("--gpus 3", "insufficient-capacity", "--gpus 2 or fewer"),
        ("--gpus 0 --gpu-memory 1G", "invalid-argument", "Leave one"),
        ("--gpu-model a1000", "invalid-argument", "nvidia-a100-40gb"),
        ("--gpu-model nvidia-t4", "insufficient-capacity", "nvidia-a100-40gb"),
        ("--cpus 17", "insufficient-capacity", "has 16"),
        ("--memory 65G", "insufficient-capacity", "has 64 GiB"),
        ("--time 30", "invalid-argument", "30m"),
        ("--project nope", "not-found", "tranche project list"),
        ("--name job-7", "invalid-argument", "--name"),
    ],
)
@pytest.mark.needs("own_server")
def test_a_request_that_cannot_be_met(ada, server, flags, code, words):
    assert ada.refusal("run", *flags.split(), "--", "true", status=125) == code
    assert words in ada.message
    done = ada.tranche("run", *flags.split(), "--", "true")
    assert (done.stdout, done.stderr) == (
        "",
        "tranche: " + ada.message.replace("\n", "\n  ") + "\n",
    )
    assert ada.json("ps", "--all") == []
    assert list((server.state / "contexts").iterdir()) == []


@pytest.mark.parametrize(
    "line",
    [
        "",
        "launch",
        "run",
        "run --",
        "run --gpu 1 -- true",
        "run --gpus two -- true",
        "show",
        "project",
        "ps extra",
    ],
)
def test_wrong_usage(make_server, line):
    user = make_server().admin
    assert user.refusal(*line.split(), status=2) == "invalid-argument"
    assert "--help" in user.message


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("stauts", "status"),
        ("run --mem=4G true", "--memory"),
        ("run --gpus 0.5 true", "--gpu-memory"),
    ],
)
def test_a_near_miss_gets_a_hint(make_server, line, hint):
    user = make_server().admin
    user.refusal(*line.split(), status=2)
    assert hint in user.message


def test_no_server(make_server):
    user = make_server().admin
    assert user.refusal("ps") == "unavailable"
    assert "tranche serve" in user.message
    assert user.refusal("run", "--", "true", status=125) == "unavailable"
    assert user.refusal("wait", "1", status=125) == "unavailable"
    assert user.refusal("ps", "--server", "gpu-1") == "invalid-argument"
    report = json.loads(user.tranche("doctor", "--json").stdout)
    statuses = {check["name"]: check["status"] for check in report["checks"]}
    assert (report["ok"], statuses["server"]) == (False, "failed")
    assert "programs" in statuses


@pytest.mark.needs("own_server")
def test_an_unknown_job(ada):
    for command in ("show", "why", "logs", "cancel"):
        assert ada.refusal(command, "job-9") == "not-found"
    assert ada.refusal("wait", "nothing", status=125) == "not-found"


@pytest.mark.parametrize(
    ("flag", "text", "words"),
    [
        ("--config", '[gpus]\nnvml_library = "/no/libnvidia-ml.so.1"', "no working NVIDIA driver"),
        ("--config", "[gpus]\nclose_nodes = true", 'file:2: unknown key "gpus.close_nodes"'),
        ("--config", "[node]\nmemory = 64", "needs a unit"),
        ("--config", "listen = ", "not valid TOML"),
        ("--demo", '[[cards]]\nmodel = "a1000"', "is no known model"),
        ("--demo", 'name = "empty"', "1 to 32 cards"),
        ("--demo", None, "Check the path"),
        ("--demo --config", 'listen = "0.0.0.0:0"', "needs TLS"),
        ("--demo --config", 'listen = "7447"', "HOST:PORT"),
        ("--demo --config", '[tls]\nkey = "/no/key"\ncertificate = "/no/pem"', "PEM files"),
        ("--demo --config", '[sandbox]\nconmon = "no-conmon"', "apt-get install conmon"),
    ],
)
def test_a_server_that_cannot_start(make_server, flag, text, words):
    server = make_server()
    if text is not None:
        (server.work / "file").write_text(text)
    server.admin.refusal("serve", "--state-dir", server.state, *flag.split(), "file")
    assert words in server.admin.message
    assert not server.state.exists()


def test_a_second_server_on_one_folder_or_port(server, admin):
    assert admin.refusal("serve", "--demo", "--state-dir", server.state) == "invalid-state"
    assert "another server" in admin.message
    admin.refusal(
        "serve", "--demo", "--state-dir", "other", "--listen", server.url.removeprefix("http://")
    )
    assert "--listen" in admin.message
    assert not (server.work / "other").exists()
    assert admin.sh("echo well") == "well\n"


def test_a_folder_that_others_can_write_is_left_as_it_is(make_server):
    server = make_server()
    (server.work / "theirs").touch()
    assert (
        server.admin.refusal("serve", "--demo", "--state-dir", ".", "--listen", "none")
        == "permission-denied"
    )
    assert server.work.stat().st_mode & 0o777 == 0o777


@pytest.mark.needs("own_server")
def test_a_damaged_store_is_refused_and_kept(server, admin):
    server.stop()
    store = server.state / "tranche.db"
    saved = {path: path.read_bytes() for path in server.state.glob("tranche.db*")}
    for path in saved:
        path.unlink()
    store.write_bytes(b"not a database" * 100)
    admin.refusal("serve", "--demo", "--state-dir", server.state, "--listen", "none")
    assert store.read_bytes() == b"not a database" * 100
    for path, content in saved.items():
        path.write_bytes(content)


def test_every_key_of_the_sample_configuration_is_known(make_server):
    server = make_server()
    sample = (ROOT / "deploy/tranche.toml").read_text()
    (server.work / "secret").write_text("hush")
    sample = re.sub(
        r"/etc/tranche/(oidc-secret|smtp-password)|/dev/disk/[^\"]*",
        f"{server.work}/secret",
        sample,
    )
    sample = sample.replace("/dev/infiniband/uverbs0", "/dev/null")
    (server.work / "file").write_text(re.sub(r"(?m)^#(?=\S)", "", sample))
    server.admin.refusal("serve", "--demo", "--state-dir", server.state, "--config", "file")
    assert "cannot load the TLS certificate" in server.admin.message
