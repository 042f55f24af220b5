"""`tranche run`, instances and flexible GPUs, as pods."""

import json
import threading

import pytest
from browser import play
from cluster import IMAGE, STAY, soon

pytestmark = pytest.mark.root


def test_a_job_runs_as_its_caller_among_the_shared_trees(cluster):
    cluster.pool("whole", "count=4")
    home = cluster.folder / "home"
    script = (
        'id -u >who; nvidia-smi --query-gpu=memory.total --format=csv,noheader; echo "$1"; exit 3'
    )
    command = ("--gpu-memory", "10GiB", "--", "sh", "-c", script, "sh", "$(HOME) $$")
    done = cluster.call("tranche", "run", *command, cwd=home)
    assert (done.returncode, done.stdout) == (3, "10240 MiB\n$(HOME) $$\n"), done.stderr
    assert (home / "who").read_text() == "1000\n"
    assert (home / "who").stat().st_uid == 1000
    assert cluster.call("tranche", "run", "--image", IMAGE, "--", "nothing").returncode == 127


def test_a_job_gets_a_partition_of_a_fixed_layout_and_keeps_its_log_when_it_is_ended(cluster):
    cluster.pool("small", "count=1,gpu-partition-size=1g.5gb")
    script = f"nvidia-smi -L; {STAY}"
    job = cluster.tranche("run", "--detach", "--mig", "1g.5gb", "--", "sh", "-c", script)["id"]
    listed = soon(lambda: cluster.run("tranche", "logs", job))
    assert listed.count("MIG 1g.5gb") == 1
    # How the console learns a log's length.
    url = f"{cluster.env['TRANCHE_SERVER']}/v1/jobs/{job}/logs?offset={2**53 - 1}"
    bearer = f"Authorization: Bearer {cluster.env['TRANCHE_TOKEN']}"
    head = cluster.run("curl", "--include", "--noproxy", "*", "-H", bearer, url)
    assert f"Tranche-Offset: {len(listed)}" in head.splitlines()
    cluster.tranche("cancel", job)
    assert cluster.tranche("show", job)["state"] == "cancelled"
    assert cluster.run("tranche", "logs", job) == listed


def test_a_log_is_followed_whole_through_its_rotations(cluster):
    cluster.pool("whole", "count=1")
    # 30 MB, where the kubelet looks every 10 s for a file of over 10 MiB.
    script = (
        "for part in $(seq 10 39); do yes $part$(printf %0997d 0) | head -n 1000; sleep 1; done"
    )
    job = cluster.tranche("run", "--detach", "--", "sh", "-c", script)["id"]
    written = "".join(f"{part}{0:0997}\n" * 1000 for part in range(10, 40))
    for flags in (["--follow"], []):
        log = cluster.run("tranche", "logs", *flags, job)
        assert (len(log), log == written) == (len(written), True)


def test_a_log_that_the_server_may_not_read_is_not_taken_for_an_empty_one(cluster):
    cluster.pool("whole", "count=1")

    def let_it_read(resource):
        change = [{"op": "replace", "path": "/rules/1/resources", "value": [resource]}]
        role = ("-n", "tranche-jobs", "role", "tranche-jobs")
        cluster.kubectl("patch", *role, "--type=json", "-p", json.dumps(change))

    let_it_read("pods/status")
    try:
        job = cluster.tranche("run", "--detach", "--", "sh", "-c", f"echo here; {STAY}")["id"]
        soon(lambda: "pods/log" in cluster.call("tranche", "logs", job).stderr)
    finally:
        let_it_read("pods/log")
    soon(lambda: cluster.call("tranche", "logs", job).stdout == "here\n")
    cluster.tranche("cancel", job)


def test_the_log_of_a_job_whose_pod_has_no_node_yet_is_empty(cluster):
    cluster.pool("whole", "count=1")
    cluster.kill("control", "^kube-scheduler", "STOP")
    try:
        job = cluster.tranche("run", "--detach", "--", "sh", "-c", f"echo here; {STAY}")["id"]
        soon(lambda: cluster.pods("tranche-jobs"))
        assert cluster.run("tranche", "logs", job) == ""
    finally:
        cluster.kill("control", "^kube-scheduler", "CONT")
    assert soon(lambda: cluster.run("tranche", "logs", job)) == "here\n"


def test_logs_waits_for_a_slow_kubelet(cluster):
    cluster.pool("whole", "count=1")
    soon(lambda: any(cluster.offered().values()))
    cluster.kill("control", "^kubelet ", "STOP")
    wake = threading.Timer(4, cluster.kill, ("control", "^kubelet ", "CONT"))
    try:
        job = cluster.tranche("run", "--detach", "--", "sh", "-c", STAY)["id"]
        soon(
            lambda: any(it["spec"].get("nodeName") for it in cluster.pods("tranche-jobs").values())
        )
    finally:
        wake.start()
    logs = cluster.call("tranche", "logs", job)
    wake.join()
    assert (logs.returncode, logs.stderr) == (0, "")


def test_sizes_that_could_start_are_listed_as_available(cluster):
    cluster.pool("whole", "count=1")
    sizes = {size["name"]: size for size in cluster.tranche("sizes", "--available")}
    assert "a100-40gb.1of4" in sizes
    node_gib = cluster.tranche("node", "list")[0]["memory_mib"] / 1024
    assert sizes["cpu"]["memory_gib"] == pytest.approx(min(8, node_gib / 16), abs=0.01)


def test_an_operator_works_in_the_console(cluster):
    link = cluster.tranche("console", "--admin")["url"]
    assert link.split("/#/link/")[0] == cluster.env["TRANCHE_SERVER"]
    administrator = {key: cluster.env[key] for key in cluster.env if key.startswith("TRANCHE_")}
    play("--project=cluster", LINK=link, IMAGE=IMAGE, **administrator)


def test_an_instance_keeps_its_files_while_its_gpu_comes_and_goes(cluster):
    cluster.pool("whole", "count=1", "--num-nodes", "2")
    flags = ("--image", IMAGE, "--zone", "zone-b", "--size", "tinav5.c1r1p1")
    cluster.tranche("instance", "create", "dev", *flags)

    def inside(script):
        return cluster.run("tranche", "instance", "exec", "dev", "--", "sh", "-c", script)

    assert inside("echo kept >file; ls /dev | grep -c nvidia; true") == "0\n"
    inside("echo echo installed >/bin/tool; chmod +x /bin/tool; rm /bin/yes")
    inside("mkdir /app; echo own >/app/a")
    gpu = cluster.tranche("gpu", "allocate", "--model", "nvidia-a100-40gb", "--zone", "zone-b")[
        "id"
    ]
    refused = cluster.answer("gpu", "allocate", "--model", "nvidia-a100-40gb", "--zone", "zone-b")
    assert refused["error"]["code"] == "insufficient-capacity"
    cluster.tranche("instance", "stop", "dev")
    cluster.tranche("gpu", "attach", gpu, "dev")
    started = cluster.tranche("instance", "start", "dev")
    assert inside("cat file; nvidia-smi --query-gpu=uuid --format=csv,noheader").split() == [
        "kept",
        started["devices"][0]["card"],
    ]
    assert cluster.tranche("show", started["job"])["node"] == "node2"
    look = "tool; cat /app/a; ls /bin/yes; true"
    assert inside(look) == "installed\nown\n"
    # Now it is on the volume, and outlasts even a kill.
    inside("echo changed >/app/a")
    cluster.tranche("instance", "stop", "--now", "dev")
    cluster.tranche("instance", "start", "dev")
    assert inside(look) == "installed\nchanged\n"
    inside("mv /app /old; mkdir /app; echo new >/app/a; ln -s /old/a /link")
    cluster.tranche("instance", "reboot", "dev")
    assert inside("cat /old/a /app/a /link") == "changed\nnew\nchanged\n"
    cluster.tranche("instance", "delete", "dev")
    cluster.tranche("gpu", "release", gpu)
    soon(
        lambda: all(
            "deletionTimestamp" in it["metadata"] for it in cluster.get("-A", "pvc")["items"]
        )
    )
