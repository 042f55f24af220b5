import json
import re
import subprocess
import urllib.parse
import urllib.request

import pytest
from harness import ADA, ROOT, eventually, request
from images import free_port
from pauses import WORK, start

PROMETHEUS = ROOT / "build/prometheus/usr/bin"
DEPLOY = ROOT / "deploy/prometheus"
CARDS = """
cpus = 32
memory = "256GiB"
[[cards]]
model = "nvidia-h100-80gb"
[[cards]]
model = "nvidia-a100-40gb"
mig = "auto"
"""
SHARE = ("--gpu-model", "h100-80gb", "--gpu-memory", "20GiB")
ESCAPING = r"ln -s /run/tranche/*/libexec/gpu-work $(printf '\033[2Jx'); exec ./*2Jx 2GiB 1h"


@pytest.fixture
def server(make_server):
    return make_server(cards=CARDS).start()


@pytest.fixture
def busy(server, admin):
    """Two shares, of which one works; a partition; and a job that waits."""
    admin.out("price", "set", "h100-80gb", "4")
    admin.out("credits", "grant", "default", "1000")
    admin.out("project", "set", "default", "--gpu-hours", "100/week")
    start(admin, WORK, *SHARE, "--name", "works")
    start(admin, "echo up; sleep 999", *SHARE, "--name", "rests")
    start(admin, ESCAPING, "--mig", "1g.5gb")
    admin.submit("true", "--gpu-model", "h100-80gb", "--name", "waits")
    eventually(lambda: slices(admin)["job-1"]["utilization_percent"])
    return server


def slices(user):
    return {each["job"]: each for card in user.json("status")["cards"] for each in card["slices"]}


def promtool(*arguments, **options):
    command = [PROMETHEUS / "promtool", *arguments]
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_c5_m7_utilisation_is_each_slices_own_or_unknown(busy, admin):
    seen = slices(admin)
    assert seen["job-2"]["utilization_percent"] == 0
    assert seen["job-3"]["utilization_percent"] is None
    (process,) = seen["job-1"]["processes"]
    assert (process["program"], process["memory_mib"] >= 2048) == ("gpu-work", True)
    assert process["utilization_percent"] == seen["job-1"]["utilization_percent"]


@pytest.mark.root
def test_other_projects_processes_and_metrics_are_not_shown(admin, ada, bob):
    admin.out("project", "create", "p", "--quota", "1")
    admin.out("project", "add-member", "p", str(ADA))
    job = start(ada, WORK, *SHARE)
    waiting = ada.submit("true", "--gpu-model", "h100-80gb")
    assert slices(ada)[job]["processes"]
    assert [each["id"] for each in ada.json("top")["queue"]] == [waiting]
    seen = bob.json("top")
    assert ("processes" in slices(bob)[job], seen["queue"]) == (False, [])
    assert [each["name"] for each in seen["history"] if each["kind"] == "project"] == ["default"]


def test_promtool_passes_the_metrics_and_the_rules(busy):
    text = request(busy, "GET", "/metrics")[1].decode()
    complaints = promtool("check", "metrics", input=text).stderr.splitlines()
    # NVIDIA's own label, modelName.
    assert all(re.match(r"DCGM_\w+ label names .* 'camelCase'", each) for each in complaints)
    ours = "".join(line for line in text.splitlines(keepends=True) if "DCGM_" not in line)
    assert promtool("check", "metrics", input=ours).returncode == 0
    for arguments in (
        ["check", "config", "prometheus.yml"],
        ["test", "rules", ROOT / "tests/alerts.yml"],
    ):
        done = promtool(*arguments, cwd=DEPLOY)
        assert done.returncode == 0, done.stdout + done.stderr


def test_prometheus_scrapes_all_that_the_dashboards_and_rules_ask_for(busy, folder):
    config = (
        (DEPLOY / "prometheus.yml").read_text().replace("alerts.yml", str(DEPLOY / "alerts.yml"))
    )
    config = config.replace("127.0.0.1:7447", busy.url.removeprefix("http://")).replace("15s", "1s")
    (folder / "prometheus.yml").write_text(config)
    address = f"127.0.0.1:{free_port()}"
    command = [PROMETHEUS / "prometheus", f"--web.listen-address={address}"]
    command += ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]
    prometheus = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def query(text):
        try:
            url = f"http://{address}/api/v1/query?query={urllib.parse.quote(text)}"
            return json.load(opener.open(url))["data"]["result"]
        except OSError:
            return []

    try:
        # What NVIDIA's dashboard draws.
        for name in ("GPU_TEMP", "POWER_USAGE", "SM_CLOCK", "GPU_UTIL", "FB_USED"):
            eventually(lambda name=name: query(f'DCGM_FI_DEV_{name}{{gpu="0",instance!=""}} > 0'))
        eventually(lambda: query('DCGM_FI_PROF_PIPE_TENSOR_ACTIVE{gpu="0"}'))
        assert not query(
            'DCGM_FI_DEV_GPU_UTIL{gpu="1"} or tranche_slice_utilization_ratio{gpu="1"}'
        )
        assert query('tranche_jobs{state="queued"}')[0]["value"][1] == "1"
        assert query("tranche_wait_seconds_count")[0]["value"][1] == "3"
        for panel in json.loads((ROOT / "deploy/grafana/tranche.json").read_text())["panels"]:
            for target in panel["targets"]:
                eventually(lambda target=target: query(target["expr"]))
        for name in set(re.findall(r"(?:tranche|DCGM)_\w+", (DEPLOY / "alerts.yml").read_text())):
            assert query(name), name
    finally:
        prometheus.kill()
        prometheus.wait()


@pytest.mark.full
def test_history_outlives_the_server(server, admin):
    def first_point():
        return request(server, "GET", "/v1/history?span=2h")[1][0]["points"][:1]

    for _ in range(3):
        if not first_point():
            admin.out("run", "--", "sleep", "30")
    stored = first_point()
    server.restart()
    assert first_point()[0]["at"] == stored[0]["at"]


def test_top_fits_its_window_scrolls_and_outlives_the_server(busy, admin, folder):
    def tmux(*words):
        return admin.call("env", "LANG=C.UTF-8", "tmux", "-S", folder / "tmux", *words).stdout

    def shows(*parts):
        return eventually(lambda: all(part in tmux("capture-pane", "-p") for part in parts))

    tmux("new-session", "-d", "-x", "80", "-y", "24", "tranche top; echo left $?; sleep 99")
    try:
        shows("simulated", "works default/", "gpu-work", "[2Jx", "waits", "1g.5gb", "PROJECT", "█")
        tmux("resize-window", "-x", "80", "-y", "8")
        shows("more lines", "show processes")
        tmux("send-keys", "NPage", "NPage")
        shows("PROJECT")
        tmux("resize-window", "-x", "160", "-y", "40")
        shows("simulated", "PROJECT")
        busy.stop()
        shows("NOT LIVE", "works default/")
        busy.start()
        shows("q quit")
        tmux("send-keys", "q")
        shows("left 0")
    finally:
        tmux("kill-server")
    printed = admin.out("top")
    assert "\x1b" not in printed
    assert "[2Jx" in printed
