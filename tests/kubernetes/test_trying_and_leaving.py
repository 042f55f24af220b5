"""These change the installation, and the last removes it, so they come after all the others."""

import json

import pytest
from cluster import NODES, pod, share, soon

pytestmark = pytest.mark.root


def checks_of(cluster):
    report = cluster.answer("doctor", "--kubeconfig", cluster.folder / "kubeconfig")
    return {check["name"]: check["status"] for check in report["checks"]}


def test_doctor_finds_an_install_sound_until_the_webhook_is_out_of_reach(cluster):
    assert {name for name, it in checks_of(cluster).items() if it != "ok"} == {"storage class"}
    wall = "FORWARD -p tcp --dport 10250 -j REJECT"
    for node in NODES:
        cluster.on(node, f"iptables -I {wall}")
    try:
        assert checks_of(cluster)["webhook"] == "failed"
    finally:
        for node in NODES:
            cluster.on(node, f"iptables -D {wall}")


def test_it_takes_no_node_that_is_unlabelled_or_has_another_plugin(cluster):
    cluster.kubectl("label", "node", "node2", "tranche.dev/managed-")
    socket = "/var/lib/kubelet/device-plugins/nvidia-gpu.sock"
    cluster.on("node1", f"socat UNIX-LISTEN:{socket},fork /dev/null >/dev/null 2>&1 &")
    soon(lambda: [bool(node["obstacle"]) for node in cluster.tranche("node", "list")] == [True])
    pool = cluster.pool("whole", "count=4")
    assert pool["nodes"] == []
    assert "another device plugin" in pool["notice"]
    assert checks_of(cluster)["device plugin"] == "failed"
    cluster.kill("node1", "^socat UNIX-LISTEN:/var/lib", "TERM")
    soon(lambda: cluster.offered() == {"node1": 4, "node2": 0})


def test_with_no_spare_node_the_operators_commands_make_and_end_one(cluster):
    """node2 stands for the machine, which joins when it is labelled."""
    calls = cluster.folder / "home/calls"
    cluster.call("kubectl", "label", "node", "node2", "tranche.dev/managed-")
    note = 'echo "$0 $TRANCHE_NODE $TRANCHE_POOL $TRANCHE_GPU_MODEL $TRANCHE_ZONE" >>/home/calls'
    cluster.helm(
        f"pools.provision={json.dumps(['sh', '-c', note, 'provision'])}",
        f"pools.release={json.dumps(['sh', '-c', note, 'release'])}",
        f"server.volumes={json.dumps([{'name': 'home', 'hostPath': {'path': str(calls.parent)}}])}",
        'server.volumeMounts=[{"name": "home", "mountPath": "/home"}]',
    )
    cluster.pool("cloud", "count=4", "--zone", "zone-b", "--max-nodes", "1")
    cluster.create(pod("first", nodeSelector={"topology.kubernetes.io/zone": "zone-b"}))
    action, name, *rest = soon(lambda: calls.exists() and calls.read_text().split())
    assert (action, rest) == ("provision", ["cloud", "nvidia-a100-40gb", "zone-b"])

    cluster.kubectl(
        "label", "node", "node2", "tranche.dev/managed=true", f"tranche.dev/request={name}"
    )
    cluster.wait_for_running(1)
    cluster.tranche("pool", "delete", "cloud", "--async")
    soon(lambda: "release node2 cloud" in calls.read_text())
    cluster.kubectl("label", "node", "node2", "tranche.dev/managed-")
    soon(lambda: cluster.tranche("pool", "list") == [])
    assert len(calls.read_text().splitlines()) == 2


def test_while_it_is_down_only_gpu_pods_are_refused(cluster):
    cluster.kubectl("-n", "tranche", "scale", "deployment/tranche", "--replicas", "0")
    try:
        soon(lambda: not cluster.own_pods("server"))
        cluster.create(pod("plain", {}, "sleep 3000"))
        assert "webhook" in cluster.try_to_create(pod("gpu")).stderr
        cluster.wait_for_running(1)
        assert checks_of(cluster)["server"] == "failed"
    finally:
        cluster.kubectl("-n", "tranche", "scale", "deployment/tranche", "--replicas", "2")


def test_watching_meters_and_changes_nothing(cluster):
    cluster.helm("watchOnly=true")
    may = ("auth", "can-i", "--as", "system:serviceaccount:tranche:tranche-server")
    assert cluster.call("kubectl", *may, "patch", "nodes").stdout == "no\n"
    assert (
        cluster.answer("pool", "create", "p", "--accelerator", "type=a100")["error"]["code"]
        == "invalid-state"
    )
    # As HAMi's and NVIDIA's own schedulers and plugins would leave it.
    cluster.project("watched", "--quota", "0")
    cluster.create(share("sharing", 10240, script="sleep 3000"), space="watched")
    cluster.kubectl("label", "node", "node2", "tranche.dev/managed=true", "--overwrite")
    cluster.wait_for_running(1, "watched")
    soon(lambda: cluster.tranche("project", "show", "watched")["allocated"] == 0.25)
    cluster.kubectl("delete", "pod", "-n", "watched", "sharing")
    soon(lambda: cluster.tranche("usage", "--project", "watched"))
    cluster.helm("watchOnly=false")


def test_uninstalling_lifts_the_gates_and_the_labels(cluster):
    cluster.pool("whole", "count=1")
    soon(lambda: cluster.try_to_create(pod("runs")).returncode == 0)
    cluster.create(pod("waits"), pod("twice", schedulingGates=[{"name": "example.com/other"}]))
    cluster.wait_for_running(1)
    cluster.run("helm", "uninstall", "-n", "tranche", "tranche")
    assert cluster.gated() == {"twice"}
    assert cluster.pods()["twice"]["spec"]["schedulingGates"] == [{"name": "example.com/other"}]
    assert "nvidia" not in cluster.kubectl("get", "nodes", "--show-labels")
    assert list(cluster.running()) == ["runs"]
