"""Pausing and shares of time, which the node part does with one server's code."""

import pytest
from cluster import IMAGE, STAY, pod, soon

pytestmark = pytest.mark.root
BORROWS = {"tranche.dev/preemptible": "true"}
PAUSES = {"tranche.dev/pause": "true"}
WORK = "exec gpu-work 2GiB 1h"


@pytest.fixture
def cluster(cluster):
    """With a pool of one card."""
    cluster.pool("one", "count=1")
    soon(lambda: sum(cluster.offered().values()) == 1)
    return cluster


def start(cluster, script=WORK, *flags):
    job = cluster.tranche("run", "--detach", *flags, "--", "sh", "-c", script)["id"]
    soon(lambda: cluster.run("tranche", "logs", job) and cluster.tranche("show", job)["can_pause"])
    return job


def step_of(cluster, job):
    shown = cluster.answer("show", job)
    return "error" not in shown and (shown["pause"] or {"step": shown["state"]})["step"]


def kernels(cluster, job):
    def look():
        done = cluster.call("tranche", "logs", job)
        return done.returncode == 0 and done.stdout

    return int(soon(look).split()[-2])


def goes_on(cluster, job):
    before = kernels(cluster, job)
    return soon(lambda: kernels(cluster, job) > before)


def on_its_node(cluster, job, script):
    return cluster.on(cluster.tranche("show", job)["node"], script)


def test_a_borrowers_pod_is_paused_for_an_owners_and_ends_with_the_same_result(cluster):
    cluster.project("visitor", "--limit", "1")
    # The owner's comes from the device plugin, and takes nearly all of the card.
    script = "httpd -p 8080; gpu-work 4GiB 8s"
    borrower = pod(
        "borrower", script=script, labels=BORROWS, annotations=PAUSES, restartPolicy="Never"
    )
    probe = {"exec": {"command": ["true"]}, "periodSeconds": 1, "failureThreshold": 1}
    borrower["spec"]["containers"][0] |= {
        "livenessProbe": {
            "httpGet": {"port": 8080, "path": "/etc/hosts"},
            "periodSeconds": 1,
            "failureThreshold": 2,
        },
        "readinessProbe": probe,
    }
    assert "liveness probe" in cluster.try_to_create(borrower, space="visitor").stderr
    cluster.log("borrower", "visitor")
    [job] = [each["id"] for each in cluster.tranche("ps")]
    soon(lambda: cluster.tranche("show", job)["can_pause"])
    cluster.create(pod("owner", script=f"gpu-fill 38GiB; {STAY}"))
    assert cluster.log("owner") == "holding 38912 MiB"
    assert cluster.tranche("show", job)["pause"]["cause"] == "preempted"
    assert cluster.tranche("project", "show", "visitor")["allocated"] == 0
    soon(lambda: "Liveness probe failed" in cluster.kubectl("describe", "pod", "-n", "visitor"))
    assert "8000 kernels" not in cluster.log("borrower", "visitor")

    cluster.kubectl("delete", "pod", "owner")
    done = cluster.tranche("wait", job)
    assert (done["state"], done["attempt"]) == ("succeeded", 1)
    assert done["paused_seconds"] > 1
    assert cluster.log("borrower", "visitor").endswith("8000 kernels")


def test_a_job_is_suspended_resumed_and_cancelled_within_its_memory_limit(cluster):
    job = start(cluster, "exec gpu-work 6GiB 1h", "--memory", "64MiB")
    limits = "cat $(find /sys/fs/cgroup -name memory.max -o -name memory.limit_in_bytes)"
    count_limits = f"{limits} | grep -c {64 << 20} || true"
    assert on_its_node(cluster, job, count_limits) == "2\n"
    paused = cluster.tranche("suspend", job)
    assert paused["state"] == "suspended"
    assert paused["pause"]["memory_mib"] > 96
    filled = cluster.run("tranche", "run", "--no-wait", "--", "gpu-fill", "38GiB")
    assert filled == "holding 38912 MiB\n"
    assert cluster.tranche("resume", job)["state"] == "running"
    assert goes_on(cluster, job)
    assert on_its_node(cluster, job, count_limits) == "2\n"
    cluster.tranche("suspend", job)
    done = cluster.tranche("cancel", job)
    assert (done["state"], done["exit_code"]) == ("cancelled", 143)
    assert done["usage"]["peak_memory_mib"] < 64
    soon(lambda: on_its_node(cluster, job, "ls /var/lib/tranche/attempts") == "")


def test_a_pod_that_did_not_ask_is_not_paused(cluster):
    cluster.create(pod("plain"))
    cluster.log("plain")
    [job] = cluster.tranche("ps")
    soon(lambda: "tranche.dev/pause" in cluster.answer("suspend", job["id"])["error"]["message"])


def test_busy_shares_get_time_by_their_weights(cluster):
    light, heavy = (start(cluster, f"{WORK} 100", "--gpu-compute", part) for part in ("15", "85"))
    assert cluster.tranche("show", light)["devices"][0]["isolation"]["compute"] == "weighted"

    def is_uneven_for_a_while():
        before = [kernels(cluster, job) for job in (light, heavy)]
        soon(lambda: kernels(cluster, heavy) > before[1] + 4000)
        return 0 < kernels(cluster, light) - before[0] < (kernels(cluster, heavy) - before[1]) / 2

    soon(is_uneven_for_a_while)


@pytest.mark.full
def test_an_idle_instance_is_paused_and_wakes_at_exec_and_at_its_port(cluster):
    cluster.tranche("project", "set", "default", "--idle-time", "2s")
    try:
        flags = ("--image", IMAGE, "--size", "tinav5.c1r1p1", "--publish", "0.0.0.0:8080")
        made = cluster.tranche(
            "instance", "create", "nap", *flags, "--", "httpd", "-f", "-p", "8080"
        )
        cluster.tranche("instance", "stop", "nap")
        gpu = cluster.tranche("gpu", "allocate", "--model", "a100-40gb")["id"]
        cluster.tranche("gpu", "attach", gpu, "nap")
        cluster.tranche("instance", "start", "nap")

        def sleeps():
            soon(lambda: cluster.tranche("instance", "show", "nap")["state"] == "suspended", 120)

        sleeps()
        assert cluster.run("tranche", "instance", "exec", "nap", "--", "echo", "up") == "up\n"
        sleeps()
        address = cluster.get("-n", "tranche-jobs", "service", made["id"])["spec"]["clusterIP"]
        assert (
            cluster.on("node1", f"curl -sm 30 -o /dev/null -w %{{http_code}} {address}:8080")
            == "404"
        )
    finally:
        cluster.tranche("project", "set", "default", "--idle-time", "none")


def crash(cluster, job, part):
    node = cluster.tranche("show", job)["node"]
    if part == "leader":
        leader = ("-n", "tranche", "pods", "-l", "tranche.dev/leader")
        cluster.kubectl("delete", *leader, "--force", "--grace-period=0")
    else:
        cluster.kill(node, {"node part": "^[^ ]*/tranche-node serve", "kubelet": "^kubelet"}[part])


@pytest.mark.full
@pytest.mark.parametrize("part", ["node part", "kubelet", "leader"])
def test_a_crash_in_the_middle_of_a_step_leaves_it_paused_or_running(cluster, part):
    job = start(cluster)
    node = cluster.tranche("show", job)["node"]
    for verb, call, step in (("suspend", "checkpoint", "paused"), ("resume", "restore", "running")):
        for card in range(4):
            cluster.set_fault(node, card, f"{call}-hangs")
        cluster.call("timeout", "1", "tranche", verb, job)
        soon(lambda: cluster.on(node, "pgrep -f '^[^ ]*tranche-pause step' || true"))
        crash(cluster, job, part)
        for card in range(4):
            cluster.set_fault(node, card, "")
        soon(lambda step=step: step_of(cluster, job) == step, patience=120)
    assert goes_on(cluster, job)
    assert soon(lambda: cluster.answer("show", job).get("attempt")) == 1


@pytest.mark.full
def test_a_strict_share_is_not_left_frozen_by_a_node_part_that_is_gone(cluster):
    job = start(cluster, f"{WORK} 1000", "--gpu-compute", "10", "--strict-compute")
    node = cluster.tranche("show", job)["node"]
    states = "$(find /sys/fs/cgroup -name freezer.state -o -name cgroup.freeze)"
    frozen = f"cat {states} | grep -x 'FROZEN\\|1' || true"
    soon(lambda: cluster.on(node, frozen))
    cluster.kill(node, "^kubelet", "STOP")
    try:
        cluster.kill(node, "^[^ ]*/tranche-node serve")
        soon(lambda: not cluster.on(node, "pgrep tranche-pause || true"))
        assert not cluster.on(node, frozen)
    finally:
        cluster.kill(node, "^kubelet", "CONT")
