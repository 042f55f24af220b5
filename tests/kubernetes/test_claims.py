import collections
import re

import pytest
from cluster import STAY, pod, share, soon

pytestmark = pytest.mark.root


def metrics_of(cluster, node):
    (part,) = [each for each in cluster.own_pods("node") if each["spec"]["nodeName"] == node]
    name = part["metadata"]["name"]
    return cluster.kubectl(
        "get", "--raw", f"/api/v1/namespaces/tranche/pods/{name}:9400/proxy/metrics"
    )


def call_plugin(cluster, node, call, container):
    """As the kubelet calls it, for one container. Returns the answer's bytes, if it has any."""
    message = b"\x0a" + bytes([len(container)]) + container
    curl = (
        "curl -sS --http2-prior-knowledge --data-binary @- -H content-type:application/grpc"
        " -H te:trailers --unix-socket /var/lib/kubelet/device-plugins/tranche.sock"
        f" http://localhost/v1beta1.DevicePlugin/{call}"
    )
    return cluster.on(node, curl, input=len(message).to_bytes(5, "big") + message, text=False)


def test_a_share_waits_for_a_card_that_the_kubelet_is_allocating(cluster):
    cluster.pool("whole", "count=1", "--zone", "zone-a")
    soon(lambda: cluster.offered()["node1"] == 1)
    # In protobuf's encoding: the devices are field 1, and how many are wanted is field 3.
    devices = [b"\x0a\x07nvidia%d" % minor for minor in range(4)]

    def chosen():
        answer = call_plugin(
            cluster, "node1", "GetPreferredAllocation", b"".join(devices) + b"\x18\x01"
        )
        return [each for each in devices if each in answer]

    def is_ordered():
        assert chosen() == [device]
        lease = cluster.get("-n", "tranche", "lease", "node1")
        return "late" in lease["metadata"]["annotations"]["tranche.dev/orders"]

    (device,) = chosen()
    cluster.create(share("late", 1000))
    for _ in range(5):
        soon(is_ordered)
    assert b"/dev/nvidia" in call_plugin(cluster, "node1", "Allocate", device)
    assert cluster.gated() == {"late"}
    # No pod came of that, so the card goes to the share after all.
    cluster.wait_for_running(1)


def test_twenty_share_pods_at_once_each_get_the_right_card_and_cap(cluster):
    cluster.pool("whole", "count=4", "--num-nodes", "2")
    sizes = {f"s{n}": 6000 + 500 * n for n in range(20)}
    cluster.create(*(share(name, size) for name, size in sizes.items()), pod("whole"))
    cluster.wait_for_running(21)
    seen = {name: cluster.log(name).split(", ") for name in [*sizes, "whole"]}
    assert {name: int(seen[name][1]) for name in sizes} == sizes
    soon(
        lambda: all(
            seen[job["name"]][0] == job["devices"][0]["card"] for job in cluster.tranche("ps")
        )
    )
    given = collections.Counter()
    for card, size in seen.values():
        given[card] += int(size)
    assert max(given.values()) <= 40960
    soon(lambda: sum(cluster.offered().values()) == 8 - (len(given) - 1))

    cluster.kubectl("delete", "pods", "--all")
    soon(lambda: cluster.offered() == {"node1": 4, "node2": 4})
    soon(lambda: not cluster.get("resourceclaims")["items"])


def test_what_users_of_others_write_is_served_with_no_pool_made_first(cluster):
    hami = {"nvidia.com/gpu": 2, "nvidia.com/gpumem": 3000, "nvidia.com/gpucores": 30}
    cluster.create(
        pod("hami", hami),
        pod("kai", {}, annotations={"gpu-fraction": "0.25"}, schedulerName="kai-scheduler"),
        pod("small", {"nvidia.com/mig-1g.5gb": 1}, f"nvidia-smi -L; {STAY}"),
        pod("large", {"nvidia.com/mig-3g.20gb": 1}, f"nvidia-smi -L; {STAY}"),
    )
    cluster.wait_for_running(4)
    assert re.findall(r", (\d+)", cluster.log("hami")) == ["3000", "3000"]
    assert cluster.log("kai").endswith(", 10240")
    small, large = cluster.log("small"), cluster.log("large")
    assert re.findall(r"MIG (\S+)", small + large) == ["1g.5gb", "3g.20gb"]
    assert small.splitlines()[0] == large.splitlines()[0], "both are cut from one card"
    assert cluster.tranche("project", "show", "default")["allocated"] == pytest.approx(1.492)


def test_a_share_holds_and_what_goes_round_the_guard_is_ended(cluster):
    cluster.pool("whole", "count=1", "--zone", "zone-a")
    round_the_guard = "gpu-fill 3GiB 50m | (read; rm /run/tranche/tally/bytes; gpu-fill 3GiB 50m)"
    cluster.create(
        share("guarded", 4096, script=f"gpu-fill 8GiB; gpu-work 1GiB 50m & {STAY}"),
        share("managed", 4096, script=f"{round_the_guard}; echo status $?; {STAY}"),
    )
    assert "out of memory" in cluster.log("guarded")
    soon(lambda: "status 137" in cluster.log("managed"))
    assert "its share is 4096 MiB" in cluster.told("managed", "it held")
    used = r'tranche_share_used_memory_bytes\{.*pod="guarded".*\} (\S+)'
    soon(lambda: float(re.search(used, metrics_of(cluster, "node1"))[1]) >= 2**30)
    soon(lambda: cluster.tranche("project", "show", "default")["used"] > 0)


def test_a_nodes_metrics_name_the_pod_that_holds_each_card(cluster):
    cluster.pool("whole", "count=1", "--zone", "zone-a")
    cluster.create(pod("holder"))
    card = cluster.log("holder").split(",")[0]
    whose = 'container="main".*namespace="default".*pod="holder"'
    line = rf'DCGM_FI_DEV_FB_USED\{{.*UUID="{card}".*{whose}'
    soon(lambda: re.search(line, metrics_of(cluster, "node1")))


def test_a_nodes_metrics_name_the_pod_that_holds_a_partition(cluster):
    cluster.pool("cut", "count=1,gpu-partition-size=auto", "--zone", "zone-a")
    cluster.create(pod("holder", {"nvidia.com/mig-1g.5gb": 1}))
    line = r'tranche_partition_held\{.*GPU_I_PROFILE="1g.5gb".*pod="holder"\} 1'
    soon(lambda: re.search(line, metrics_of(cluster, "node1")))


def test_only_tranche_claims_its_devices(cluster):
    request = {"name": "gpu", "exactly": {"deviceClassName": "gpu.tranche.dev"}}
    claim = {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceClaim",
        "metadata": {"name": "mine"},
        "spec": {"devices": {"requests": [request]}},
    }
    assert "gpu-memory" in cluster.try_to_create(claim).stderr
    borrowed = [{"name": "gpu", "resourceClaimName": "tranche-0123"}]
    assert "for one pod" in cluster.try_to_create(pod("second", {}, resourceClaims=borrowed)).stderr
