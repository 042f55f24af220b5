"""What a job or an instance finds around it: its user's runtime folder, devices and variables."""

import os
import socket

import pytest
from harness import ADA, BOB, ROOT, User, eventually, request

MANIFESTS = (
    "/usr/share/glvnd/egl_vendor.d/10_nvidia.json /etc/vulkan/icd.d/nvidia_icd.json "
    "/etc/OpenCL/vendors/nvidia.icd /usr/share/nvidia/nvoptix.bin"
)


def serve_after(make_server, mounts):
    """On a host that differs from this one by those mounts, which only the server sees."""
    server = make_server()
    server.wrapper = ["unshare", "--mount", "sh", "-ec", f'{mounts}; exec "$@"', "sh"]
    return server.start()


@pytest.mark.root
def test_a_job_has_its_users_runtime_folder_while_that_exists(make_server, folder):
    own = folder / f"user/{ADA}"
    (own / "systemd").mkdir(parents=True)
    (own / "systemd/private").touch()
    (own / "krb5cc").write_text("ticket\n")
    with socket.socket(socket.AF_UNIX) as bus:
        bus.bind(str(own / "bus"))
    os.chown(own, ADA, ADA)
    own.chmod(0o700)
    mounts = (
        f"mount -t tmpfs none /run; mkdir /run/user /run/lock; mount --bind {own.parent} /run/user"
    )
    server = serve_after(make_server, mounts)
    ada = User(server, ADA, SSH_AUTH_SOCK=f"/run/user/{ADA}/agent")
    agent = ada.start("-D", "-a", own / "agent", executable="/usr/bin/ssh-agent")
    try:
        eventually((own / "agent").exists)
        look = f"cd /run/user/{ADA}; ssh-add -l; cat krb5cc; ls systemd; test ! -S bus"
        assert ada.sh(look) == "The agent has no identities.\nticket\n"
    finally:
        agent.kill()
        agent.communicate()
    assert User(server, BOB).sh(f"touch /run/user/{BOB}/mine; ls /run/user") == f"{BOB}\n"
    assert os.listdir(own.parent) == [str(ADA)]


@pytest.mark.root
def test_a_job_has_the_hosts_rdma_nodes_and_may_lock_memory_for_them(make_server, folder, image):
    dev = folder / "dev"
    dev.mkdir()
    server = serve_after(
        make_server,
        f"""mount -t tmpfs none {dev}; cp -ax /dev/. {dev}; mkdir -p {dev}/infiniband
        for part in pts shm; do mount --rbind /dev/$part {dev}/$part; done; cd {dev}/infiniband
        mknod -m 666 uverbs0 c 1 5; mknod -m 666 rdma_cm c 1 3
        mknod -m 600 uverbs1 c 1 7; mknod -m 666 umad0 c 1 8; cd /; mount --rbind {dev} /dev""",
    )
    look = "ls /dev/infiniband; head -c 3 /dev/infiniband/uverbs0 | wc -c; ulimit -l"
    for flags in ("", f"--image {image}"):
        done = User(server, ADA).shell(f"ulimit -l 64; tranche run {flags} -- sh -c '{look}'")
        *seen, limit = done.stdout.split()
        assert seen == ["rdma_cm", "uverbs0", "3"], done.stderr
        assert limit == "unlimited" or int(limit) > 64


@pytest.mark.needs
def test_a_job_has_the_render_nodes_of_its_own_cards(admin):
    for flags in ((), ("--gpu-memory", "4GiB")):
        seen = admin.sh("nvidia-smi --query-gpu=uuid --format=csv,noheader; ls /dev/dri", *flags)
        uuid, *nodes = seen.split()
        index = [card["uuid"] for card in admin.json("status")["cards"]].index(uuid)
        assert nodes == [f"card{index}", f"renderD{128 + index}"]
    assert admin.sh("test -e /dev/dri || echo none", "--gpus", "0") == "none\n"


@pytest.mark.root
@pytest.mark.needs("own_server")
def test_a_container_has_the_drivers_manifests(ada, image):
    assert "libEGL_nvidia.so.0" in ada.sh(f"cat {MANIFESTS}", "--image", image)


@pytest.mark.root
@pytest.mark.needs("own_server")
def test_doctor_and_a_job_say_when_nvidia_uvm_cannot_be_had(server, admin):
    (server.state / "demo/dev/nvidia-uvm").unlink()
    assert admin.sh("gpu-fill 1GiB") == "holding 1024 MiB\n"
    (server.state / "demo/dev/nvidia-uvm").unlink()
    (server.state / "demo/state/devices").write_text("120 nvidia\n")
    for command in (["doctor"], ["run", "--", "true"]):
        done = admin.tranche(*command)
        assert done.returncode != 0
        assert "sudo modprobe nvidia-uvm" in done.stdout + done.stderr


def test_doctor_warns_of_nvenc_only_where_it_fails(make_server):
    server = make_server(cards=(ROOT / "catalog/demo.toml").read_text()).start()
    assert "NVENC may fail" in server.admin.tranche("doctor").stdout


def test_a_sandbox_instance_keeps_the_environment_that_it_was_made_in(server, ada):
    tool = server.work / "conda/tool"
    tool.parent.mkdir()
    tool.write_text('#!/bin/sh\necho "$1 $SECRET $ADDED $OMP_NUM_THREADS"; exec sleep 99\n')
    tool.chmod(0o755)
    shell = ada.env | {"PATH": f"{tool.parent}:{ada.env['PATH']}", "SECRET": "swordfish"}
    ada.out("instance", "create", "dev", "--env", "ADDED=a b", "--", "tool", "first", env=shell)
    cpus = ada.instance("show", "dev")["vcpus"]
    assert eventually(lambda: ada.out("instance", "logs", "dev")) == f"first swordfish a b {cpus}\n"
    assert ada.inside("dev", "command -v tool") == f"{tool}\n"
    assert ada.refusal("instance", "set", "dev", "--", "tool") == "invalid-state"

    ada.instance("stop", "dev")
    server.restart()
    ada.out(
        "instance",
        "set",
        "dev",
        "--env",
        "ADDED",
        "--",
        "tool",
        "-x",
        env=ada.env | {"ADDED": "hunter2"},
    )
    ada.instance("start", "dev")
    assert eventually(lambda: ada.out("instance", "logs", "dev")).startswith("-x swordfish hunter2")
    shown = ada.out("instance", "show", "dev", "--json") + server.admin.out("audit")
    assert "ADDED" in shown
    assert "hunter2" not in shown
    assert not any(b"swordfish" in path.read_bytes() for path in server.state.glob("tranche.db*"))

    ada.instance("stop", "dev")
    assert ada.instance("set", "dev", "--no-command", "--env", "none")["command"] == []
    # As after a restore from a backup.
    [context] = (server.state / "contexts").iterdir()
    context.unlink()
    ada.instance("start", "dev")
    assert ada.inside("dev", "echo $SECRET$ADDED$HOME") == f"{server.work}\n"


@pytest.mark.needs("own_server", "sandbox_instances")
def test_a_deleted_instances_environment_goes_with_it(server, ada):
    ada.instance("create", "dev")
    ada.instance("delete", "dev")
    server.restart()
    eventually(lambda: not list((server.state / "contexts").iterdir()))


@pytest.mark.root
def test_env_adds_to_a_containers_variables_and_is_checked(server, ada, image):
    ada.instance("create", "dev", "--image", image, "--env", "FROM_IMAGE=mine", "--env", "B=a=b")
    assert ada.inside("dev", "echo $FROM_IMAGE $B $TRANCHE_SERVER") == "mine a=b\n"
    for wrong in ("UNSET", "=1", "A B=1"):
        assert ada.refusal("instance", "create", "other", "--env", wrong) == "invalid-argument"
    body = {"name": "other", "context": "0" * 32}
    assert request(server, "POST", "/v1/instances", body)[0] == 400
