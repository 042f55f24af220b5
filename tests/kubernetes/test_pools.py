import json
import re
import time

import jsonschema
import pytest
from cluster import A100, IMAGE, STAY, pod, soon
from harness import ROOT

pytestmark = pytest.mark.root

SIZE = "cloud.google.com/gke-gpu-partition-size"
AGENT = "^/usr/lib/tranche/tranche-node serve"


def cuda_simple(replicas):
    """The Deployment that GKE's users write."""
    template = pod("", script=f"/usr/local/nvidia/bin/nvidia-smi -L; {STAY}")
    template["spec"]["nodeSelector"] = {SIZE: "1g.5gb"}
    labels = {"app": "cuda-simple"}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "cuda-simple"},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": template["spec"]},
        },
    }


def nodes_of(cluster, name):
    return [node["name"] for node in cluster.tranche("pool", "show", name)["nodes"]]


def test_seven_pods_share_one_a100_and_the_eighth_waits(cluster):
    cluster.pool("small", "count=1,gpu-partition-size=1g.5gb", "--machine-type", "a2-highgpu-1g")
    cluster.create(cuda_simple(8))
    running = cluster.wait_for_running(7)
    listed = [re.findall(r"MIG 1g.5gb .*UUID: (MIG-[^)]+)", cluster.log(name)) for name in running]
    assert [len(each) for each in listed] == [1] * 7
    partitions = {each[0] for each in listed}
    assert len(partitions) == 7
    soon(lambda: {d["uuid"] for j in cluster.tranche("ps") for d in j["devices"]} == partitions)

    (eighth,) = cluster.gated()
    assert "0 of the 1 suitable card" in cluster.told(eighth, "this needs")
    cluster.kubectl("delete", "pod", next(iter(running)))
    soon(lambda: eighth in cluster.running())


def test_a_member_changes_no_pool(cluster):
    before = cluster.pool("small", "count=1")
    token = cluster.tranche("token", "create", "--user", "61001")["token"]
    for words in (
        ("create", "mine", "--accelerator", f"{A100},count=1"),
        ("set", "small", "--num-nodes", "2"),
        ("delete", "small"),
    ):
        refused = cluster.answer("pool", *words, TRANCHE_TOKEN=token)
        assert refused["error"]["code"] == "permission-denied", words
    assert [pool["name"] for pool in cluster.tranche("pool", "list")] == ["small"]
    assert nodes_of(cluster, "small") == [node["name"] for node in before["nodes"]]


def test_two_nodes_of_four_report_28_each_until_the_pool_is_changed(cluster):
    pool = cluster.pool("small", "count=4,gpu-partition-size=1g.5gb", "--num-nodes", "2")
    described = json.loads((ROOT / "src/api/openapi.json").read_text())["components"]["schemas"]
    jsonschema.validate(pool, described["Pool"])
    assert pool["devices"] == 56
    for node in cluster.get("nodes")["items"]:
        assert node["status"]["capacity"]["nvidia.com/gpu"] == "28"
        labels = node["metadata"]["labels"]
        assert labels[SIZE] == "1g.5gb"
        assert labels["cloud.google.com/gke-accelerator"] == "nvidia-tesla-a100"
        assert labels["nvidia.com/gpu.product"] == "NVIDIA-A100-SXM4-40GB-MIG-1g.5gb"
    assert cluster.offered() == {"node1": 28, "node2": 28}

    # What a reboot leaves.
    cluster.kill("node1", AGENT, "STOP")
    cluster.on("node1", "rm /var/lib/tranche/demo/state/mig/*")
    cluster.kill("node1", AGENT)
    soon(lambda: cluster.on("node1", "ls /var/lib/tranche/demo/state/mig").split() == list("0123"))
    soon(lambda: cluster.tranche("pool", "show", "small")["devices"] == 56)
    cluster.namespace("outside")
    cluster.create(pod("ours", nodeSelector={"kubernetes.io/hostname": "node1"}))
    cluster.create(pod("theirs"), space="outside")
    cluster.wait_for_running(1)
    cluster.wait_for_running(1, "outside")

    cluster.tranche(
        "pool", "set", "small", "--accelerator", f"{A100},count=4,gpu-partition-size=3g.20gb"
    )
    assert cluster.pods() == cluster.pods("outside") == {}
    assert cluster.offered() == {"node1": 8, "node2": 8}
    assert "leaving pool" in cluster.tranche("ps", "--all")[-1]["message"]
    cluster.tranche("pool", "delete", "small")
    soon(lambda: "nvidia" not in cluster.kubectl("get", "nodes", "--show-labels"))


@pytest.mark.parametrize(
    ("accelerator", "words"),
    [
        ("type=nvidia-tesla-t4,count=1,gpu-partition-size=1g.5gb", "has no MIG"),
        (f"{A100},count=1,gpu-partition-size=1g.18gb", "1g.5gb"),
        (f"{A100},count=0.5", "whole cards"),
        (f"{A100},cuont=1", "cuont"),
        ("type=nvidia-a1000", "no known model"),
    ],
)
def test_a_pool_that_cannot_be_is_refused(whole_cluster, accelerator, words):
    error = whole_cluster.answer("pool", "create", "p", "--accelerator", accelerator)["error"]
    assert error["code"] == "invalid-argument"
    assert words in error["message"]


def test_a_pool_grows_from_zero_and_shrinks_again(cluster):
    cluster.pool("elastic", "count=4", "--min-nodes", "0", "--max-nodes", "2")
    cluster.project("capped", "--quota", "1")
    cluster.create(*(pod(f"p{n}") for n in range(6)), space="capped")
    cluster.wait_for_running(1, "capped")
    assert len(nodes_of(cluster, "elastic")) == 1, "pods over their quota are no demand"

    cluster.tranche("project", "set", "capped", "--quota", "8")
    cluster.wait_for_running(6, "capped")
    assert nodes_of(cluster, "elastic") == ["node1", "node2"]
    cluster.kubectl("delete", "pods", "-n", "capped", "--all")
    soon(lambda: nodes_of(cluster, "elastic") == [])
    soon(lambda: cluster.offered() == {"node1": 0, "node2": 0})
    cluster.tranche("project", "delete", "capped")
    assert cluster.run("tranche", "run", "--image", IMAGE, "--", "echo", "again") == "again\n"


def test_a_size_that_no_pool_has_gets_a_pool(cluster):
    cluster.create(pod("medium", nodeSelector={SIZE: "2g.10gb"}))
    cluster.wait_for_running(1)
    (pool,) = cluster.tranche("pool", "list")
    assert (pool["automatic"], pool["partition_size"], pool["devices"]) == (True, "2g.10gb", 12)


def test_a_node_that_is_slow_to_set_up_brings_no_second(cluster):
    cluster.pool("elastic", "count=4,gpu-partition-size=3g.20gb", "--max-nodes", "2")
    cluster.kill("node1", AGENT, "STOP")
    cluster.kill("node2", AGENT, "STOP")
    try:
        cluster.create(pod("only", nodeSelector={SIZE: "3g.20gb"}))
        first = soon(lambda: nodes_of(cluster, "elastic"))
        time.sleep(1)
    finally:
        cluster.kill("node1", AGENT, "CONT")
        cluster.kill("node2", AGENT, "CONT")
    cluster.wait_for_running(1)
    assert nodes_of(cluster, "elastic") == first


def test_a_card_with_an_error_is_offered_to_nobody(cluster):
    cluster.pool("whole", "count=4", "--zone", "zone-b")
    cluster.tranche("node", "drain", "node2", "--card", "0")
    cluster.set_fault("node2", 1, "lost")
    try:
        soon(lambda: cluster.offered() == {"node1": 0, "node2": 2})
        assert cluster.answer("doctor")["ok"] is False
    finally:
        cluster.set_fault("node2", 1, "")
        cluster.tranche("node", "resume", "node2", "--card", "0")
    soon(lambda: cluster.offered()["node2"] == 4)


def test_a_node_that_needs_a_reset_says_so_and_takes_no_work(cluster):
    cluster.pool("whole", "count=1", "--zone", "zone-a")
    cluster.set_fault("node1", 0, "reset")
    try:
        pool = cluster.tranche(
            "pool", "set", "whole", "--accelerator", f"{A100},gpu-partition-size=1g.5gb"
        )
        assert pool["nodes"][0]["state"] == "blocked"
        assert "reset of the card or a reboot" in pool["nodes"][0]["message"]
        soon(lambda: cluster.offered()["node1"] == 0)
    finally:
        cluster.set_fault("node1", 0, "")
