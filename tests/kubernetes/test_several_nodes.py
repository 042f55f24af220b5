"""Jobs that run on several nodes at once. parts_test.cpp has the scheduler's rules for them."""

import json

import pytest
from cluster import IMAGE, NODES, STAY, pod, soon

pytestmark = pytest.mark.root
JOBS = "tranche-jobs"
TWO = ("--nodes", "2")
# Not with nc, which may leave at the listener's end of input before it has sent its own.
GREET = """if ((TRANCHE_NODE_RANK == 0)); then nc -l -p $MASTER_PORT </dev/null; else
    until (echo greetings >/dev/tcp/$MASTER_ADDR/$MASTER_PORT) 2>&-; do sleep 0.1; done; fi"""


def submit(cluster, script, *flags):
    return cluster.tranche("run", "--detach", *TWO, *flags, "--", "bash", "-c", script)["id"]


def start(cluster, script=STAY, *flags):
    job = submit(cluster, f"echo up; {script}", *flags)
    soon(lambda: cluster.run("tranche", "logs", job).count(": up") == 2)
    return job


def ended(cluster, job):
    cluster.call("tranche", "wait", job)
    return cluster.tranche("show", job)


def test_parts_find_each_other_and_are_one_job(one_zone):
    cluster = one_zone
    cluster.tranche("price", "set", "a100-40gb", "3600")
    script = f"""echo $TRANCHE_JOB_ID $TRANCHE_NODE_RANK/$TRANCHE_NODES $PET_NPROC_PER_NODE \
        $(nvidia-smi -L | wc -l) $TRANCHE_HOSTS $MASTER_ADDR $(hostname -i)
        {GREET}; {STAY}"""
    job = submit(cluster, script, "--gpus", "2", "--name", "both")
    # Each kubelet gives its part's log in its own time.
    for line in ("0: greetings\n", f"1: {job} "):
        soon(lambda line=line: line in cluster.run("tranche", "logs", "both"))
    said = [cluster.run("tranche", "logs", job, "--node", rank).split() for rank in "01"]
    first, second = said[0][6], said[1][6]
    for rank in (0, 1):
        assert said[rank][:6] == [job, f"{rank}/2", "2", "2", f"{first},{second}", first]
    inside = (
        "tranche",
        "exec",
        job,
        "--node",
        "1",
        "--",
        "sh",
        "-c",
        "echo $TRANCHE_HOSTS $HOSTNAME",
    )
    hosts, name = cluster.run(*inside).split()
    assert hosts == f"{first},{second}"
    assert cluster.pods(JOBS)[name]["status"]["podIP"] == second
    assert "from 0 to 1" in cluster.answer("logs", job, "--node", "2")["error"]["message"]

    [row] = cluster.tranche("ps")
    assert {part["node"] for part in row["parts"]} == set(NODES)
    assert (len(row["devices"]), row["counts_as"], float(row["credits_per_hour"])) == (4, 4, 14400)
    assert "2 whole x 2 nodes" in cluster.run("tranche", "ps")
    assert cluster.tranche("status")["running"] == 1
    assert [each["id"] for each in cluster.tranche("user", "show")["jobs"]] == [job]
    assert "several nodes" in cluster.answer("suspend", job)["error"]["message"]

    # The development cluster's network enforces none of these.
    policies = {
        it["metadata"]["name"]: it["spec"] for it in cluster.get("-n", JOBS, "netpol")["items"]
    }
    own = {"matchLabels": {"tranche.dev/part-of": f"{job}.1"}}
    assert policies[f"{job}-1"]["podSelector"] == own
    assert "ingress" not in policies["tranche-parts"]
    assert policies[f"{job}-1"]["ingress"] == [{"from": [{"podSelector": own}]}]
    assert len(cluster.get("-n", JOBS, "pods", "-l", f"tranche.dev/part-of={job}.1")["items"]) == 2

    cluster.tranche("cancel", job)
    assert cluster.tranche("ps", "--all")[-1]["id"] == job
    assert cluster.running(JOBS) == {}
    newest = cluster.tranche("credits", "ledger")[0]
    assert (newest["holder"], newest["gpus"]) == (f"{job}.1", 4)
    assert float(cluster.tranche("show", job)["cost"]) == 4 * newest["seconds"]


def test_a_killed_part_ends_all_and_leaves_nothing_running_or_charged(one_zone):
    cluster = one_zone
    cluster.tranche("price", "set", "a100-40gb", "3600")
    job = start(cluster, "exec gpu-fill 1GiB 1h")
    node = cluster.tranche("show", job)["parts"][1]["node"]
    cluster.kill(node, "^gpu-fill")
    done = ended(cluster, job)
    assert (done["state"], done["exit_code"], done["attempt"]) == ("failed", 137, 1)
    assert f"its part 1, on {node}, failed first" in cluster.run("tranche", "why", job)
    assert cluster.running(JOBS) == {}
    assert cluster.tranche("ps") == []
    assert cluster.tranche("project", "show", "default")["allocated"] == 0
    for each in NODES:
        assert cluster.on(each, "pgrep -c gpu-fill || true") == "0\n"
    assert float(done["cost"]) > 0
    assert cluster.tranche("show", job)["cost"] == done["cost"]

    cluster.tranche("retry", job, "--detach")
    soon(lambda: cluster.run("tranche", "logs", job, "--attempt", "2").count(": up") == 2)


def test_it_succeeds_once_all_have_and_its_caller_sees_all_their_lines(one_zone):
    script = "sleep $((TRANCHE_NODE_RANK * 2)); printf 'part %s' $TRANCHE_NODE_RANK"
    said = one_zone.run("tranche", "run", *TWO, "--image", IMAGE, "--", "sh", "-c", script)
    assert sorted(said.splitlines()) == ["0: part 0", "1: part 1"]


def test_a_part_that_fails_at_once_leaves_its_peer_time_to_end_and_its_log(one_zone):
    script = f"""trap 'echo told; exit' TERM; echo up; {GREET}
        ((TRANCHE_NODE_RANK > 0)) || exit 3; sleep 999 & wait"""
    job = submit(one_zone, script)
    assert ended(one_zone, job)["exit_code"] == 3
    said = one_zone.run("tranche", "logs", job)
    assert sorted(said.splitlines()) == ["0: greetings", "0: up", "1: told", "1: up"]


@pytest.mark.full
def test_it_is_idle_only_if_all_its_parts_are(one_zone):
    cluster = one_zone
    cluster.tranche("project", "set", "default", "--idle-time", "2s")
    try:
        busy = start(cluster, f"((TRANCHE_NODE_RANK == 0)) || exec gpu-work 1GiB 1h; {STAY}")
        quiet = start(cluster)
        soon(lambda: cluster.tranche("show", quiet)["idle_seconds"] > 20, patience=180)
        assert [cluster.tranche("show", job)["is_idle"] for job in (quiet, busy)] == [True, False]
        idle = {
            (each["job"], each["idle_seconds"] > 10)
            for card in cluster.tranche("status")["cards"]
            for each in card["slices"]
        }
        assert idle == {(quiet, True), (busy, False)}
    finally:
        cluster.tranche("project", "set", "default", "--idle-time", "none")


def test_an_evicted_part_has_the_whole_queued_again_and_so_has_an_owner(one_zone):
    cluster = one_zone
    cluster.tranche("project", "create", "guest", "--limit", "4")
    job = start(cluster, STAY, "--gpus", "2", "--project", "guest")
    cluster.kubectl("delete", "-n", JOBS, "pod", f"{job}-1")
    soon(lambda: cluster.run("tranche", "logs", job).count(": up") == 4)
    assert "its part 0" in cluster.tranche("show", job)["earlier_attempts"][0]["message"]

    cluster.create(pod("owner"))
    cluster.wait_for_running(1)
    soon(lambda: cluster.running(JOBS) == {})
    waiting = cluster.tranche("why", job)
    assert (waiting["state"], waiting["evictions"], waiting["position"]) == ("queued", 1, 1)
    assert "2 nodes of one zone and rack at once, and 1 of them has it" in waiting["message"]
    cluster.kubectl("delete", "pod", "owner")
    soon(lambda: cluster.run("tranche", "logs", job).count(": up") == 6)


def test_nodes_of_two_racks_are_refused_with_the_reason(one_zone):
    one_zone.kubectl("label", "node", "node2", "tranche.dev/fabric=b")

    def refusal():
        return one_zone.answer("run", "--detach", *TWO, "--", "true").get("error")

    assert "same zone, rack and model of card, and at most 1" in soon(refusal)["message"]


@pytest.mark.full
def test_each_part_gets_the_rdma_resource_and_a_node_without_it_gets_no_part(one_zone):
    cluster = one_zone

    def offer(node, count):
        patch = json.dumps({"status": {"capacity": {"rdma/hca": count}}})
        cluster.kubectl("patch", "node", node, "--subresource=status", "--type=merge", "-p", patch)

    cluster.helm('jobs.rdma={"resource": "rdma/hca", "count": 2}')
    try:
        assert "RDMA" in cluster.answer("run", "--detach", *TWO, "--", "true")["error"]["message"]
        for node in NODES:
            offer(node, "2")
        soon(lambda: "id" in cluster.answer("run", "--detach", *TWO, "--", "sleep", "999"))
        for part in cluster.wait_for_running(2, JOBS).values():
            assert part["spec"]["containers"][0]["resources"]["limits"]["rdma/hca"] == "2"
    finally:
        cluster.helm('jobs.rdma={"resource": ""}')


@pytest.mark.full
def test_a_part_that_loses_its_node_has_the_whole_queued_again(one_zone):
    cluster = one_zone
    job = start(cluster)
    cluster.on("control", "ip link set node2 down")
    try:
        # The server that leads may have been there too.
        soon(lambda: cluster.answer("show", job).get("state") == "queued", patience=180)
        assert "on node2, failed first: its node stopped" in cluster.run("tranche", "why", job)
    finally:
        cluster.on("control", "ip link set node2 up")
    soon(lambda: cluster.run("tranche", "logs", job).count(": up") == 4, patience=180)
    assert len(cluster.running(JOBS)) == 2
