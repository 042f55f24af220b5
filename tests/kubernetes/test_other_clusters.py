"""Clusters that differ from the development cluster's usual one. Each test starts its own."""

import json

import pytest
from cluster import CONTROL, Cluster, pod, share, soon
from harness import BUILD, ROOT

pytestmark = [pytest.mark.root, pytest.mark.full]


@pytest.fixture
def fresh(folder):
    cluster = Cluster(folder)
    yield cluster
    cluster.down()


def doctor(cluster):
    report = cluster.answer("doctor", "--kubeconfig", cluster.folder / "kubeconfig")
    return report | {check["name"]: check for check in report["checks"]}


def test_one_command_installs_on_a_hardened_cluster_with_taints(fresh):
    """As Talos enforces a pod security level, and AKS and GKE taint nodes and limit priorities."""
    limited = {"scopeName": "PriorityClass", "operator": "In"}
    limited["values"] = ["system-node-critical", "system-cluster-critical"]
    plugins = {
        "PodSecurity": {
            "apiVersion": "pod-security.admission.config.k8s.io/v1",
            "defaults": {"enforce": "baseline"},
        },
        "ResourceQuota": {
            "apiVersion": "apiserver.config.k8s.io/v1",
            "limitedResources": [{"resource": "pods", "matchScopes": [limited]}],
        },
    }
    admission = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration"}
    admission["plugins"] = [
        {"name": name, "configuration": it | {"kind": f"{name}Configuration"}}
        for name, it in plugins.items()
    ]
    (fresh.folder / "admission.json").write_text(json.dumps(admission))
    fresh.up(
        "--no-install",
        APISERVER_ARGS=f"--admission-control-config-file={fresh.folder}/admission.json",
    )
    fresh.kubectl("taint", "node", "node1", "sku=gpu:NoSchedule")
    fresh.kubectl("taint", "node", "node2", "team=ml:NoSchedule")
    fresh.kubectl("label", "nodes", "--all", "nvidia.com/gpu.present=true")
    before = doctor(fresh)
    assert (before["gpu_nodes"], before["pod security"]["status"]) == (
        ["node1", "node2"],
        "warning",
    )
    assert before["values"]["jobs"]["tolerations"][-1] == "team=ml"

    registry = fresh.registry("own", fresh.folder / "blobs")
    # The registry and the nodes can be reached only from beside the control plane.
    script = f""". {fresh.folder}/state/podman.sh
        export XDG_CONFIG_HOME={fresh.folder}/config
        SUDO_UID=1000 SSL_CERT_FILE={fresh.folder}/state/pki/ca.crt {ROOT}/scripts/install-cluster \
          --kubeconfig kubeconfig.inside --registry {registry} -- --values values.yaml >&2"""
    for _ in range(2):
        fresh.on("control", script)
    tranche = f"XDG_CONFIG_HOME={fresh.folder}/config {BUILD}/bin/tranche"
    assert fresh.on("control", f"{tranche} run --gpus 4 -- nvidia-smi -L").count("A100") == 4
    [pool] = json.loads(fresh.on("control", f"{tranche} pool list --json"))
    assert len(pool["nodes"]) == 2
    assert fresh.own_pods("node")[0]["spec"]["containers"][0]["image"].startswith(CONTROL)
    assert doctor(fresh)["ok"]


@pytest.mark.parametrize("version", ["1.32.2", "1.33.4"])
def test_with_no_dra_whole_cards_and_fixed_partitions_work(fresh, version):
    fresh.up(KUBE_VERSION=version)
    assert "no shares" in doctor(fresh)["version"]["message"]
    fresh.pool("whole", "count=1")
    fresh.pool("cut", "count=1,gpu-partition-size=1g.5gb")
    assert "A100" in fresh.run("tranche", "run", "--", "nvidia-smi", "-L")
    assert "MIG 1g.5gb" in fresh.run("tranche", "run", "--mig", "1g.5gb", "--", "nvidia-smi", "-L")
    fresh.create(pod("plain"))
    assert fresh.log("plain")
    assert "Dynamic Resource Allocation" in fresh.try_to_create(share("part", 1024)).stderr
    fresh.kubectl("delete", "pod", "plain")
    refused = fresh.answer("run", "--gpu-memory", "20GiB", "--", "true")
    assert "Dynamic Resource Allocation" in refused["error"]["message"]
    job = fresh.tranche("run", "--detach", "--", "sleep", "999")["id"]
    soon(lambda: "device plugin" in fresh.answer("suspend", job)["error"]["message"])


def test_where_the_api_server_can_it_gates_plain_pods_itself(fresh):
    api = "--runtime-config=admissionregistration.k8s.io/v1beta1=true"
    fresh.up(APISERVER_ARGS=f"--feature-gates=MutatingAdmissionPolicy=true {api}")
    fresh.pool("whole", "count=1")
    fresh.kubectl("-n", "tranche", "scale", "deployment/tranche", "--replicas", "0")
    soon(lambda: not fresh.own_pods("server"))
    fresh.create(pod("first"), pod("second", labels={"tranche.dev/preemptible": "true"}))
    assert fresh.gated() == {"first", "second"}
    assert {"key": "nvidia.com/gpu", "operator": "Exists"} in fresh.pods()["first"]["spec"][
        "tolerations"
    ]
    for other in (
        share("share", 1024),
        pod("hami", {"nvidia.com/gpu": 1, "nvidia.com/gpumem": 1024}),
        pod("bound", nodeName="node1"),
        pod("pauses", annotations={"tranche.dev/pause": "true"}),
        pod("grouped", labels={"tranche.dev/group": "g"}),
    ):
        assert "failed calling webhook" in fresh.try_to_create(other).stderr
    fresh.kubectl("-n", "tranche", "scale", "deployment/tranche", "--replicas", "2")
    fresh.wait_for_running(1)
    assert len(fresh.gated()) == 1
