"""Registries, what jobs leave on their nodes, disk quotas, and what comes with a size."""

import json
import subprocess
import sys
import time

import pytest
from cluster import CONTROL, IMAGE, NODES, STAY, soon
from harness import ROOT
from images import own_architecture

pytestmark = pytest.mark.root
JOBS = ("-n", "tranche-jobs")
LINKED_FILE = f"head -c {20 << 20} /dev/zero >/big; ln /big /same"


@pytest.fixture
def pooled(cluster):
    cluster.pool("whole", "count=1")
    return cluster


@pytest.fixture
def hub(pooled, registry):
    """The host of a registry that asks for tokens."""
    signer, key = pooled.folder / "signer.crt", pooled.folder / "signer.key"
    if not key.exists():
        make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=lab"]
        subprocess.run([*make, "-out", signer, "-keyout", key], check=True, capture_output=True)
    program = (sys.executable, ROOT / "tests/token_service.py", CONTROL)
    files = (*pooled.tls.values(), signer, key)
    tokens = pooled.service("tokens", lambda port: (*program, str(port), *files))
    token = {"realm": f"https://{tokens}/token", "service": "hub", "issuer": "lab"}
    token["rootcertbundle"] = str(signer)
    return pooled.registry("hub", registry.blobs, auth={"token": token})


def publish(registry, name, word):
    echo = {"Entrypoint": ["/bin/echo", word]}
    registry.push_index(name, "latest", s390x={"Cmd": ["/bin/false"]}, **{own_architecture(): echo})


def test_latest_is_followed_in_a_registry_that_asks_for_tokens(pooled, registry, hub):
    def output():
        return pooled.run("tranche", "run", "--image", f"{hub}/open/tool", "--env", "A=1")

    publish(registry, "open/tool", "first")
    assert output() == "first\n"
    publish(registry, "open/tool", "second")
    soon(lambda: output() == "second\n")
    time.sleep(6)
    pooled.tranche("image", "delete", f"{hub}/open/tool")


def test_a_login_opens_an_image_that_was_tried_without_one(pooled, registry, hub):
    publish(registry, "closed/tool", "private")
    run = ("tranche", "run", "--image", f"{hub}/closed/tool")
    assert pooled.call(*run).returncode == 125
    login = ("tranche", "image", "login", hub, "--username", "lab")
    assert "refuses that login" in pooled.call(*login, input="wrong\n").stderr
    pooled.run(*login, input="hunter2\n")
    assert pooled.run(*run) == "private\n"
    pooled.tranche("image", "logout", hub)


@pytest.mark.full
def test_an_instance_writes_its_workspace_whatever_user_its_image_names(pooled, registry, hub):
    registry.push_index("open/plain", "latest", **{own_architecture(): {"User": "61005"}})
    flags = ("--image", f"{hub}/open/plain", "--size", "tinav5.c1r1p1")
    pooled.tranche("instance", "create", "plain", *flags)
    script = "echo kept >/workspace/note && cat /workspace/note && stat -c %a /workspace"
    said = pooled.run("tranche", "instance", "exec", "plain", "--", "sh", "-c", script)
    assert said == "kept\n777\n"
    pooled.tranche("instance", "delete", "plain")


def saving(cluster, script):
    job = cluster.tranche("run", "-d", "--image", IMAGE, "--", "sh", "-c", script)["id"]
    soon(lambda: cluster.call("tranche", "logs", job).stdout)
    return job


def fetched(cluster, place, folder):
    cluster.tranche("cp", place, str(folder / "fetched"))
    return (folder / "fetched").read_text()


def restart_the_node_parts(cluster):
    cluster.kubectl("-n", "tranche", "delete", "pods", "-l", "app.kubernetes.io/component=node")
    cluster.kubectl("-n", "tranche", "rollout", "status", "daemonset/tranche-node")


def test_a_killed_jobs_files_outlast_its_pod_and_the_node_part(pooled, tmp_path):
    job = saving(pooled, "echo saved >/state; echo ready; trap '' TERM; sleep 3000")
    restart_the_node_parts(pooled)
    pooled.tranche("cancel", "--now", job)
    soon(lambda: pooled.tranche("ps") == [])
    pooled.kubectl("delete", *JOBS, "pods", "--all")
    restart_the_node_parts(pooled)
    assert fetched(pooled, f"{job}:state", tmp_path) == "saved\n"
    soon(lambda: pooled.pods("tranche-jobs") == {})


@pytest.mark.full
def test_files_are_kept_on_the_runtimes_file_system_if_that_is_another(pooled, tmp_path):
    own = "/var/lib/tranche/kept/files"
    for node in NODES:
        pooled.on(node, f"mount -t tmpfs none {own} && chmod 1777 /var/lib")
    try:
        job = saving(pooled, f"echo saved >/state; echo ready; {STAY}")
        node = pooled.tranche("show", job)["node"]
        # Anybody could have put this where all may write.
        pooled.on(node, f"ln -s {tmp_path} /var/lib/tranche-kept-{job}.1")
        pooled.tranche("cancel", job)
        soon(lambda: pooled.tranche("ps") == [])
        assert fetched(pooled, f"{job}:state", tmp_path) == "saved\n"
        assert pooled.on(node, f"stat -c %a /var/lib/containerd/tranche-kept-{job}.1") == "700\n"
        pooled.tranche("discard", job)
        soon(lambda: "tranche-kept" not in pooled.on(node, "ls /var/lib/containerd"))
        assert (tmp_path / "fetched").exists()
    finally:
        for node in NODES:
            pooled.on(node, f"umount {own}; chmod 755 /var/lib; rm -f /var/lib/tranche-kept-*")


def test_nothing_is_kept_of_a_job_that_wrote_only_to_tmp(pooled):
    done = pooled.call("tranche", "run", "--image", IMAGE, "--", "sh", "-c", "echo 1 >/tmp/scratch")
    assert (done.returncode, "tranche cp" in done.stderr) == (0, False)


def test_a_claim_that_a_pod_waits_for_is_touched_so_that_the_scheduler_tries_again(pooled):
    # No volume is so large yet.
    pooled.tranche("project", "create", "large", "--quota", "1", "--disk-quota", "2TiB")
    flags = ("--image", IMAGE, "--project", "large", "--disk", "2TiB", "--stopped")
    claim = ("pvc", pooled.tranche("instance", "create", "dev", *flags)["id"])
    volume = {"capacity": {"storage": "2Ti"}, "accessModes": ["ReadWriteOnce"]}
    volume["hostPath"] = {"path": str(pooled.folder / "state/large")}
    large = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "large"}}
    with subprocess.Popen(["tranche", "instance", "start", "dev"], env=pooled.env) as starting:
        try:
            look = ("get", *JOBS, *claim, "--ignore-not-found", "-o", "yaml")
            soon(lambda: "tranche.dev/awaited-at" in pooled.kubectl(*look))
        finally:
            pooled.create(large | {"spec": volume})
    assert starting.returncode == 0
    assert pooled.tranche("instance", "show", "dev")["state"] == "running"


def test_a_disk_quota_counts_volumes_in_full_and_kept_files(pooled):
    def code_of(*words):
        return pooled.answer(*words).get("error", {}).get("code")

    pooled.tranche("project", "create", "lab", "--disk-quota", "1GiB")
    work = ("--project", "lab", "--image", IMAGE)
    assert code_of("instance", "create", "big", *work, "--disk", "2GiB") == "quota-exceeded"
    pooled.tranche("instance", "create", "dev", *work, "--disk", "1GiB", "--stopped")
    assert code_of("instance", "set", "dev", "--disk", "2GiB") == "quota-exceeded"
    assert code_of("instance", "snapshot", "dev", "copy") == "quota-exceeded"

    fill = ("run", "-d", *work, "--gpus", "0", "--", "sh", "-c", LINKED_FILE)
    job = pooled.tranche(*fill)["id"]
    soon(lambda: pooled.tranche("project", "show", "lab")["disk_used_mib"] == 1024 + 20)
    assert code_of(*fill) == "quota-exceeded"
    pooled.run("tranche", "wait", job)
    pooled.tranche("discard", job)
    soon(lambda: pooled.tranche("project", "show", "lab")["disk_used_mib"] == 1024)


SIZES = """
[[sizes]]
name = "slow"
vcpus = 1
memory = "256MiB"
bandwidth_gbps = 0.004

[[sizes]]
name = "scratch"
vcpus = 1
memory = "256MiB"
local_disks = 3
local_disk_size = "800GiB"

[[sizes]]
name = "small-scratch"
vcpus = 1
memory = "256MiB"
local_disks = 1
local_disk_size = "32MiB"
"""


@pytest.fixture(scope="module")
def own_sizes(whole_cluster):
    cluster = whole_cluster
    values = cluster.run("helm", "get", "values", "-n", "tranche", "tranche", "-o", "json")
    before = json.loads(values)["server"]["config"]
    cluster.kubectl("-n", "tranche", "create", "configmap", "sizes", f"--from-literal=own={SIZES}")
    cluster.helm(
        "server.config=" + json.dumps(f"{before}\n[instances]\nsizes = '/sizes/own'"),
        'server.volumes=[{"name": "sizes", "configMap": {"name": "sizes"}}]',
        'server.volumeMounts=[{"name": "sizes", "mountPath": "/sizes"}]',
    )
    yield
    cluster.tidy_up()
    cluster.helm(
        f"server.config={json.dumps(before)}", "server.volumes=[]", "server.volumeMounts=[]"
    )
    cluster.kubectl("-n", "tranche", "delete", "configmap", "sizes")


def inside(cluster, name, script):
    return cluster.run("tranche", "instance", "exec", name, "--", "sh", "-c", script)


@pytest.mark.full
def test_a_sizes_bandwidth_holds_in_a_pod(own_sizes, pooled):
    def served_in_two_seconds(size):
        """The bytes, and the seconds that it really took."""
        serve = "head -c 30000000 /dev/zero >/tmp/page; httpd -p 8080 -h /tmp; echo up"
        made = pooled.tranche("instance", "create", size, "--size", size, "--", "sh", "-c", serve)
        soon(lambda: pooled.run("tranche", "instance", "logs", size))
        [its] = pooled.get(*JOBS, "pods", "-l", f"tranche.dev/instance={made['id']}")["items"]
        began = time.monotonic()
        fetch = f"curl -s -m2 --noproxy '*' http://{its['status']['podIP']}:8080/page | wc -c"
        count, seconds = int(pooled.on(its["spec"]["nodeName"], fetch)), time.monotonic() - began
        pooled.tranche("instance", "delete", size, "--yes")
        return count, seconds

    count, seconds = served_in_two_seconds("slow")
    assert 0 < count <= 500_000 * (seconds + 1)
    count, seconds = served_in_two_seconds("cpu")
    assert count > 500_000 * (seconds + 1)


@pytest.mark.full
def test_local_disks_stay_with_their_instance_and_its_node(own_sizes, cluster):
    def folders():
        return [cluster.on(it, "ls /var/lib/tranche/instances || true").split() for it in NODES]

    # In one zone, so that only its disks hold an instance to a node. Each node has four.
    zone = ("label", "--overwrite", "node", "node2")
    cluster.kubectl(*zone, "topology.kubernetes.io/zone=zone-a")
    try:
        cluster.pool("whole", "count=1", "--num-nodes", "2")
        soon(lambda: sum(cluster.offered().values()) == 2)
        create = ("instance", "create", "--size", "scratch")
        first = cluster.tranche(*create, "first")["id"]
        second = cluster.tranche(*create, "second", "--image", IMAGE)["id"]
        assert "node.localDisks" in cluster.answer(*create, "third")["error"]["message"]
        assert folders() == [[first], [second]]
        for name in ("first", "second"):
            assert inside(cluster, name, "ls /run/local-disks") == "0\n1\n2\n"
            inside(cluster, name, "echo mine >/run/local-disks/2/note")
        cluster.tranche("instance", "delete", "first", "--yes")
        assert folders() == [[], [second]]
        cluster.tranche("instance", "reboot", "second")
        assert inside(cluster, "second", "cat /run/local-disks/2/note") == "mine\n"
        cluster.tranche(*create, "third")
        assert inside(cluster, "third", "ls /run/local-disks/2") == "lost+found\n"
    finally:
        cluster.tidy_up()
        cluster.kubectl(*zone, "topology.kubernetes.io/zone=zone-b")


@pytest.mark.full
def test_a_block_device_is_erased_and_one_with_unknown_data_is_left_alone(
    own_sizes, pooled, tmp_path, cleanups
):
    contents = {tmp_path / "used": b"x" * (32 << 20), tmp_path / "blank": bytes(32 << 20)}
    devices = []
    for file, content in contents.items():
        file.write_bytes(content)
        devices += subprocess.check_output(["losetup", "--find", "--show", file], text=True).split()
        cleanups.callback(subprocess.run, ["losetup", "--detach", devices[-1]], check=True)
    pooled.helm(f"node.localDisks={json.dumps(devices)}")
    cleanups.callback(pooled.helm, "node.localDisks=[]")
    create = ("instance", "create", "--size", "small-scratch")
    pooled.tranche(*create, "first")
    assert pooled.answer(*create, "second")["error"]["code"] == "insufficient-capacity"
    inside(pooled, "first", "echo a-secret-word >/run/local-disks/0/note; sync")
    assert b"a-secret-word" in (tmp_path / "blank").read_bytes()
    restart_the_node_parts(pooled)
    pooled.tranche("instance", "reboot", "first")
    assert inside(pooled, "first", "cat /run/local-disks/0/note") == "a-secret-word\n"
    pooled.tranche("instance", "delete", "first", "--yes")
    assert [file.read_bytes() == content for file, content in contents.items()] == [True, True]
