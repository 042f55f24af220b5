import json

import pytest
from cluster import STAY, pod, share, soon

pytestmark = pytest.mark.root

PREEMPTIBLE = {"tranche.dev/preemptible": "true"}


def test_two_namespaces_lend_and_take_back(cluster):
    cluster.pool("whole", "count=4")
    cluster.project("owner", "--quota", "3")
    cluster.project("borrower", "--quota", "1", "--limit", "4")
    cluster.tranche("price", "set", "nvidia-a100-40gb", "3600")
    cluster.create(pod("firm"), pod("firm-too"), space="borrower")
    cluster.wait_for_running(1, "borrower")
    assert "tranche.dev/preemptible" in cluster.told("firm-too", "guaranteed", "borrower")
    cluster.kubectl("delete", "pod", "-n", "borrower", "firm-too")
    cluster.create(*(pod(f"lent{n}", labels=PREEMPTIBLE) for n in range(3)), space="borrower")
    cluster.wait_for_running(4, "borrower")
    assert cluster.tranche("project", "show", "borrower")["borrowed"] == 3

    cluster.create(pod("pair", {"nvidia.com/gpu": 2}), space="owner")
    cluster.wait_for_running(1, "owner")
    left = cluster.pods("borrower")
    assert len(left) == 2
    assert "firm" in left
    cards = cluster.log("pair", "owner").splitlines() + [cluster.log(n, "borrower") for n in left]
    assert len(set(cards)) == 4
    events = cluster.get("-n", "borrower", "events", "--field-selector", "reason=Evicted")["items"]
    assert ['quota of project "owner"' in each["message"] for each in events] == [True, True]
    (usage,) = cluster.tranche("usage", "--project", "borrower", "--by", "project")
    assert float(usage["credits"]) >= 4


def test_a_disruption_budget_puts_an_eviction_off(cluster):
    cluster.pool("whole", "count=1")
    cluster.project("first", "--quota", "1")
    cluster.project("second", "--quota", "0", "--limit", "1")
    cluster.create(pod("lent", labels=PREEMPTIBLE), space="second")
    selector = "tranche.dev/preemptible=true"
    cluster.kubectl(
        "-n", "second", "create", "pdb", "keep", "--selector", selector, "--min-available=1"
    )
    cluster.wait_for_running(1, "second")
    cluster.create(pod("due"), space="first")
    cluster.told("lent", "preempted", "second")
    assert cluster.running("second")
    assert cluster.gated("first") == {"due"}
    cluster.kubectl("-n", "second", "delete", "pdb", "keep")
    cluster.wait_for_running(1, "first")


def test_a_group_starts_all_together_or_not_at_all(cluster):
    cluster.pool("whole", "count=2", "--num-nodes", "2")
    cluster.create(pod("first"))
    group = {"labels": {"tranche.dev/group": "g"}, "annotations": {"tranche.dev/group-size": "4"}}
    cluster.create(*(pod(f"g{n}", **group) for n in range(3)))
    cluster.told("g0", "has 3 of its 4 pods")
    cluster.create(pod("g3", **group))
    cluster.told("g0", "has them for 3")
    assert cluster.gated() == {"g0", "g1", "g2", "g3"}
    cluster.kubectl("delete", "pod", "first")
    assert set(cluster.wait_for_running(4)) == {"g0", "g1", "g2", "g3"}


def test_placement_is_a_preference_and_kubernetes_has_the_last_word(cluster):
    cluster.pool("whole", "count=4", "--num-nodes", "2")
    cluster.create(pod("first", labels={"app": "first"}))
    first = cluster.wait_for_running(1)["first"]["spec"]
    shunned = first["nodeName"]
    assert shunned in json.dumps(first["affinity"]["nodeAffinity"])

    # Tranche does not read this, and the other node has only four cards.
    term = {
        "labelSelector": {"matchLabels": {"app": "first"}},
        "topologyKey": "kubernetes.io/hostname",
    }
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    cluster.create(*(pod(f"apart{n}", affinity=apart) for n in range(7)))
    nodes = {name: it["spec"]["nodeName"] for name, it in cluster.wait_for_running(5).items()}
    assert list(nodes.values()).count(shunned) == 1
    cards = {name: (node, cluster.log(name).split(",")[0]) for name, node in nodes.items()}

    def followed():
        jobs = [job for job in cluster.tranche("ps") if job["name"] in cards]
        return {job["name"]: (job["node"], job["devices"][0]["card"]) for job in jobs}

    soon(lambda: followed() == cards)


def test_a_pod_that_was_admitted_for_a_partition_gets_no_more(cluster):
    cluster.pool("cut", "count=1,gpu-partition-size=1g.5gb")
    cluster.pool("whole", "count=1")
    cluster.project("small", "--quota", "0.5")
    whole = {
        "matchExpressions": [{"key": "tranche.dev/pool", "operator": "In", "values": ["whole"]}]
    }
    wishes = {
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": whole}]
        * 9
    }
    cluster.create(
        pod("a", script=f"nvidia-smi -L; {STAY}", affinity={"nodeAffinity": wishes}), space="small"
    )
    assert "MIG 1g.5gb" in cluster.log("a", "small")


def test_other_namespaces_are_left_alone_and_their_cards_are_not_given_again(cluster):
    cluster.pool("whole", "count=1")
    cluster.namespace("unlabelled")
    cluster.create(pod("theirs"), space="unlabelled")
    spec = cluster.wait_for_running(1, "unlabelled")["theirs"]["spec"]
    assert "affinity" not in spec
    soon(lambda: cluster.tranche("status")["cards"][0]["outside_memory_mib"])
    cluster.create(pod("ours"))
    cluster.told("ours", "outside Tranche")
    assert [job["pod"] for job in cluster.tranche("ps")] == ["default/ours"]


def test_a_mistaken_pod_is_told_what_is_wrong(cluster):
    cluster.pool("whole", "count=1")
    cluster.create(pod("typo", nodeSelector={"tranche.dev/pool": "whoel"}), share("big", 99999))
    cluster.told("typo", "card that meets its selectors")
    cluster.told("big", "the largest share is 40 GiB")
    said = cluster.try_to_create(pod("yes", labels={"tranche.dev/preemptible": "yes"})).stderr
    assert "will not borrow" in said
    said = cluster.try_to_create(pod("noted", annotations={"tranche.dev/preemptible": "true"}))
    assert "make it a label" in said.stderr
    said = cluster.try_to_create(pod("cut", labels={"tranche.dev/mig": "1g.5gb"}))
    assert "make it an annotation" in said.stderr

    cluster.project("poor", "--quota", "0.5", "--limit", "1")
    cluster.create(share("first", 16384), share("second", 16384), space="poor")
    cluster.kubectl("delete", "pods", "--all")
    cluster.wait_for_running(1, "poor")
    [job] = (it["id"] for it in cluster.tranche("ps") if it["state"] == "queued")
    why = cluster.run("tranche", "why", job)
    assert "or the quota is raised" in why
    assert "tranche.dev/preemptible=true" in why


def test_nobody_gets_round_the_gate(cluster):
    cluster.namespace("orphan", "missing")
    cluster.create(pod("waits"), space="orphan")
    cluster.told("waits", "tranche project create missing", "orphan")
    lift = ("patch", "pod", "waits", "--type=merge", "-p", '{"spec":{"schedulingGates":null}}')
    assert "Only Tranche" in cluster.call("kubectl", "-n", "orphan", *lift).stderr
    assert "nodeSelector" in cluster.try_to_create(pod("pinned", nodeName="node1")).stderr
    cluster.kubectl("label", "namespace", "orphan", "tranche.dev/project-")
    soon(lambda: not cluster.gated("orphan"))


def test_cancelling_a_pods_job_deletes_the_pod(cluster):
    cluster.pool("whole", "count=1")
    cluster.create(pod("runs"), pod("waits"))
    cluster.wait_for_running(1)
    for job in cluster.tranche("ps"):
        assert cluster.tranche("cancel", job["id"])
    soon(lambda: cluster.pods() == {})
    assert cluster.tranche("ps") == []
