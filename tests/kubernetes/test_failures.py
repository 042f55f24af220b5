"""Each part is killed while pods and jobs come and go."""

import collections
import itertools
import json
import signal
import threading
import time

import pytest
from cluster import pod, share, soon

pytestmark = pytest.mark.root

# Each notes its card and its size, and when it began and ended, on a folder that all nodes share.
WORK = (
    "from=$EPOCHREALTIME;"
    "card=$(nvidia-smi --query-gpu=uuid,memory.total --format=csv,noheader,nounits);"
    'sleep 3; echo "$HOSTNAME, $card, $from, $EPOCHREALTIME" >>{}'
)
NOT_STARTED = "its node did not start its pod"

# It stands before a node's runc, and kills the kubelet once, while the marked container is made.
INTERRUPTER = """#!/bin/sh
for word; do [ "$last" = --bundle ] && bundle=$word; last=$word; done
if grep -qs the-mark "$bundle/config.json" && rm /run/armed 2>/dev/null; then
  pkill -KILL -f '^kubelet '
  sleep 2
fi
exec /run/runc-itself "$@"
"""


class Load(threading.Thread):
    """It keeps more work waiting than there are cards, and remembers what was acknowledged."""

    def __init__(self, cluster):
        super().__init__()
        self.cluster, self.stopped = cluster, threading.Event()
        self.record = cluster.folder / "home/record"
        self.record.touch()
        self.record.chmod(0o666)
        self.pods, self.jobs = [], []

    def run(self):
        script, home = WORK.format(self.record), str(self.record.parent)
        for number in itertools.count():
            if self.stopped.wait(1):
                return
            if len(self.pods) + len(self.jobs) - len(self.uses()) > 10:
                continue
            options = {"script": script, "restartPolicy": "Never"}
            it = (
                share(f"p{number}", 25000, **options)
                if number % 2
                else pod(f"p{number}", **options)
            )
            it["spec"]["volumes"] = [{"name": "home", "hostPath": {"path": home}}]
            it["spec"]["containers"][0]["volumeMounts"] = [{"name": "home", "mountPath": home}]
            if self.cluster.try_to_create(it).returncode == 0:
                self.pods.append(f"p{number}")
            job = self.cluster.answer(
                "run", "-d", "--gpu-memory", "15GiB", "--", "bash", "-c", script
            )
            self.jobs += [job["id"]] if "id" in job else []

    def uses(self):
        return [line.split(", ") for line in self.record.read_text().splitlines()]

    def goes_on(self):
        done = len(self.uses())
        soon(lambda: len(self.uses()) >= done + 4)


def leader_of(cluster):
    leaders = [
        it for it in cluster.own_pods("server") if "tranche.dev/leader" in it["metadata"]["labels"]
    ]
    return leaders[0] if len(leaders) == 1 else None


def signal_leader(cluster, signal):
    leader = soon(lambda: leader_of(cluster))
    mark = f"TRANCHE_POD={leader['metadata']['name']}"
    check = f"grep -qzx {mark} /proc/$pid/environ && echo $pid"
    find = f"for pid in $(pgrep -f '^tranche serve'); do {check}; done"
    cluster.on(leader["spec"]["nodeName"], f"kill -{signal} $({find})")
    return leader


def test_no_card_is_given_twice_and_nothing_is_lost(cluster):
    cluster.pool("whole", "count=2", "--num-nodes", "2")
    load = Load(cluster)
    load.start()
    try:
        load.goes_on()
        signal_leader(cluster, "KILL")
        load.goes_on()

        # One that freezes is replaced, and must change nothing when it wakes.
        cluster.wait_until_it_serves()
        frozen = signal_leader(cluster, "STOP")
        name, node = frozen["metadata"]["name"], frozen["spec"]["nodeName"]
        soon(lambda: (leader_of(cluster) or frozen)["metadata"]["name"] != name)
        cluster.kill(node, "^tranche serve", "CONT")
        load.goes_on()

        cluster.kill("node1", "^/usr/lib/tranche/tranche-node serve")
        load.goes_on()
        cluster.kill("node2", "^kubelet ")
        load.goes_on()
        cluster.kill("control", "^postgres")
        time.sleep(1)
        load.goes_on()
    finally:
        load.stopped.set()
        load.join()

    soon(lambda: cluster.answer("ps") == [], patience=240)
    jobs = {job["id"]: job for job in cluster.tranche("ps", "--all")}
    ran = collections.Counter(use[0] for use in load.uses())
    assert set(ran.values()) == {1}, "each ran once"
    # A restart can cut a pod's start short, and only its maker can make it again. Its job says so.
    dropped = {it["name"] for it in jobs.values() if NOT_STARTED in (it["message"] or "")}
    assert set(load.pods) - dropped <= set(ran)
    assert [jobs[job]["message"] for job in load.jobs if jobs[job]["state"] != "succeeded"] == []
    assert {name for name in ran if name.rpartition("-")[0] in load.jobs} == {
        f"{job}-{jobs[job]['attempt']}" for job in load.jobs
    }
    for _, card, _, moment, _ in load.uses():
        beside = [
            it
            for it in load.uses()
            if it[1] == card and float(it[3]) <= float(moment) < float(it[4])
        ]
        assert sum(int(it[2]) for it in beside) <= 40960, beside


def test_a_job_whose_start_is_cut_short_starts_again(cluster):
    cluster.pool("whole", "count=1", "--zone", "zone-a")
    interrupter = cluster.folder / "interrupter"
    interrupter.write_text(INTERRUPTER)
    interrupter.chmod(0o755)

    def run_interrupted(*flags):
        cluster.on("node1", "touch /run/armed")
        return cluster.call("tranche", "--json", "run", *flags, "--", "echo", "the-mark")

    # Only in the node's own mount namespace.
    runc = cluster.on("node1", "command -v runc").strip()
    cluster.on("node1", f"cp {runc} /run/runc-itself && mount --bind {interrupter} {runc}")
    try:
        again, once = run_interrupted(), run_interrupted("--no-requeue")
    finally:
        cluster.on("node1", f"umount --lazy {runc}")

    job = json.loads(again.stdout)
    assert (again.returncode, job["state"]) == (0, "succeeded"), job["message"]
    assert NOT_STARTED in job["earlier_attempts"][0]["message"]
    assert cluster.run("tranche", "logs", job["id"]) == "the-mark\n"
    assert cluster.tranche("why", job["id"])["evictions"] == 0
    job = json.loads(once.stdout)
    assert (once.returncode, job["reason"], job["attempt"]) == (125, "lost", 1)
    assert NOT_STARTED in job["message"]


def test_the_api_answers_while_the_leaders_kubelet_restarts(cluster):
    leader = soon(lambda: leader_of(cluster))
    cluster.kill(leader["spec"]["nodeName"], "^kubelet ")
    until = time.monotonic() + 8
    while time.monotonic() < until:
        assert cluster.answer("ps") == []
        time.sleep(0.1)


def test_a_share_outlives_a_restart_of_every_part(cluster):
    cluster.pool("whole", "count=2", "--zone", "zone-a")
    cluster.create(share("lasting", 30000), pod("whole"))
    cluster.wait_for_running(2)
    before = cluster.log("lasting"), cluster.log("whole")
    cluster.kubectl("-n", "tranche", "delete", "pods", "--all")
    cluster.kill("node1", "^kubelet ")
    cluster.wait_until_it_serves()
    soon(lambda: cluster.try_to_create(share("later", 30000)).returncode == 0)
    cluster.told("later", "the most that is free")

    query = ("nvidia-smi", "--query-gpu=uuid,memory.total", "--format=csv,noheader,nounits")
    # A kubelet that has just started answers before it knows its pods.
    soon(lambda: cluster.call("kubectl", "exec", "lasting", "--", "true").returncode == 0)
    # The container may take `kill` itself down with it.
    killed = cluster.call("kubectl", "exec", "lasting", "--", "kill", "1")
    assert killed.returncode in (0, 128 + signal.SIGKILL), killed.stderr
    soon(lambda: cluster.pods()["lasting"]["status"]["containerStatuses"][0]["restartCount"])
    seen = soon(lambda: cluster.call("kubectl", "exec", "lasting", "--", *query).stdout)
    assert (seen.strip(), cluster.log("whole")) == before
