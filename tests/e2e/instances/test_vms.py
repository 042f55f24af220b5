"""Real guests, of scripts/demo-image's making."""

import base64
import json
import os
import signal
import socket
import subprocess
import urllib.request

import pytest
from harness import BOB, CLOUD, PATIENCE, PYTHON, User, as_user, eventually, request
from images import free_port
from outscale import Client

pytestmark = pytest.mark.root
NOBODY = 65534
SMALL = "tinav5.c1r1"
GIBIBYTES = "awk '/MemTotal/ { print int($2 / 1048576 + 0.5) }' /proc/meminfo"


@pytest.fixture
def server(make_server, vm_image):
    started = make_server(cards=CLOUD).start()
    started.admin.out("image", "add", "demo", vm_image, "--os", "Ubuntu 16.04")
    return started


@pytest.fixture
def ada(server):
    """ssh runs only for a uid that has an account, and every machine has this one."""
    return User(server, NOBODY)


def until_booted(user, name="vm"):
    def log():
        return user.out("instance", "console", name, "--log")

    try:
        # Emulated, a guest is slow to boot on a busy machine.
        eventually(lambda: "tranche-demo: ready" in log(), 4 * PATIENCE)
    except AssertionError:
        pytest.fail(f"it never booted: {user.instance('show', name)}\n{log()[-3000:]!r}")


def has_kvm(server):
    checks = json.loads(server.admin.tranche("--json", "doctor").stdout)["checks"]
    return any((check["name"], check["status"]) == ("kvm", "ok") for check in checks)


def boot(user, *flags, image="demo", size=SMALL):
    made = user.instance("create", "vm", "--image", image, "--size", size, *flags)
    until_booted(user)
    return made


def test_a_guest_keeps_a_file_across_a_resize_and_outlives_the_server(server, ada, terminal):
    assert boot(ada)["runtime"] == "vm"
    terminal.type("tranche instance console vm\n")
    terminal.expect("Ctrl-]")
    eventually(terminal.is_raw)
    terminal.type(f"echo kept >/root/note; echo has $({GIBIBYTES})\r")
    terminal.expect("has 1")
    terminal.type("\x1d")
    terminal.expect_status(0)

    assert ada.instance("stop", "vm")["state"] == "stopped"
    assert "tranche-demo: shutting down" in ada.out("instance", "console", "vm", "--log")
    ada.instance("snapshot", "vm", "noted")
    ada.instance("resize", "vm", "--size", "tinav5.c2r2")
    ada.instance("start", "vm")
    assert ada.inside("vm", f"cat /root/note; {GIBIBYTES}; rm /root/note") == "kept\n2\n"
    assert ada.inside("vm", "nproc") == ("2\n" if has_kvm(server) else "1\n")

    booted = ada.inside("vm", "cat /proc/sys/kernel/random/boot_id")
    server.stop(signal.SIGKILL)
    server.start()
    typed = "cat /proc/sys/kernel/random/boot_id\n"
    assert booted.strip() in ada.out("instance", "console", "vm", input=typed)

    ada.instance("stop", "vm")
    ada.instance("restore", "vm", "noted", "--yes")
    ada.instance("start", "vm")
    assert ada.inside("vm", "cat /root/note") == "kept\n"
    ada.instance("delete", "vm", "--yes")
    assert list((server.state / "instances").iterdir()) == []


def test_a_guest_is_reached_by_its_owner_alone(server, admin, ada, bob):
    port = free_port()
    script = server.work / "user-data"
    script.write_text("#!/bin/sh\necho \"<a & 'b'>\" >/tmp/index.html\nhttpd -h /tmp\n")
    boot(ada, "--user-data", script, "--publish", f"127.0.0.1:{port}:80")
    with urllib.request.urlopen(f"http://127.0.0.1:{port}", timeout=PATIENCE) as page:
        assert page.read() == b"<a & 'b'>\n"
    assert ada.out("instance", "ssh", "vm", "--", "hostname") == "vm\n"
    words = ("printf", "%s|", "it's", "$HOME; x")
    assert ada.out("instance", "exec", "vm", "--", *words) == "it's|$HOME; x|"
    assert ada.tranche("instance", "exec", "vm", "--", "sh", "-c", "exit 7").returncode == 7

    token = admin.json("token", "create", "--user", str(NOBODY))["token"]
    afar = User(server, NOBODY, TRANCHE_SERVER=server.url, TRANCHE_TOKEN=token)
    assert afar.inside("vm", "head -c 5000000 /dev/zero") == "\0" * 5_000_000

    vm = ada.instance("show", "vm")["id"]
    other = admin.json("token", "create", "--user", str(BOB))["token"]
    for door in ("console", "vnc", "ssh"):
        assert (
            bob.refusal("instance", door, vm, status=125 if door == "ssh" else 1)
            == "permission-denied"
        )
        assert request(server, "GET", f"/v1/instances/{vm}/{door}", token=other)[0] == 403

    with afar.start("--json", "instance", "vnc", "vm") as offering:
        said = "".join(iter(offering.stdout.readline, "}\n")) + "}"
        viewer = (
            "import socket, sys; "
            "print(socket.create_connection(('127.0.0.1', sys.argv[1])).recv(7).decode())"
        )
        command = [PYTHON, "-c", viewer, str(json.loads(said)["port"])]
        seen = [subprocess.check_output(command, **as_user(uid)) for uid in (BOB, NOBODY)]
        offering.terminate()
    assert seen == [b"\n", b"RFB 003\n"]


def test_a_console_ends_with_its_token(server, admin, ada):
    ada.instance("create", "vm", "--image", "demo")
    token = admin.json("token", "create", "--user", str(NOBODY))
    afar = User(server, NOBODY, TRANCHE_SERVER=server.url, TRANCHE_TOKEN=token["token"])
    with afar.start("instance", "console", "vm", stdin=subprocess.PIPE, text=False) as console:
        assert any(b"tranche-demo: ready" in line for line in console.stdout)
        assert console.poll() is None
        admin.out("token", "revoke", token["id"])
        console.wait(PATIENCE)
    assert ada.instance("show", "vm")["state"] == "running"


def test_qemu_runs_as_no_account_and_sees_no_users_file(server, ada):
    ada.instance("create", "vm", "--image", "demo")
    name = f"guest={ada.instance('show', 'vm')['id']}"
    process = f"/proc/{int(subprocess.check_output(['pgrep', '-f', name]))}"
    with open(f"{process}/status") as status:
        facts = dict(line.split(":", 1) for line in status)
    assert int(facts["Uid"].split()[1]) not in (0, NOBODY)
    assert int(facts["CapEff"], 16) == 0
    assert os.path.exists(f"{process}/root/usr/bin")
    assert not os.path.exists(f"{process}/root{server.work}")
    for kind in ("net", "pid"):
        assert os.readlink(f"{process}/ns/{kind}") != os.readlink(f"/proc/self/ns/{kind}")

    # That is no guest powering off, which could have deleted it.
    run = ada.instance("show", "vm")["job"]
    os.kill(int(os.path.basename(process)), signal.SIGTERM)
    eventually(lambda: ada.instance("show", "vm")["job"] not in (run, None))


def test_f2_a_guest_that_powers_off_reads_stopped_and_its_gpus_move_on(server, admin):
    client = Client(server, admin)
    image = client("ReadImages", Filters={"ImageNames": ["demo"]})["Images"][0]["ImageId"]
    data = base64.b64encode(b"#!/bin/sh\necho from user data\n").decode()
    vm = client("CreateVms", ImageId=image, VmType="tinav5.c1r1p1", UserData=data)["Vms"][0]
    assert (vm["Hypervisor"], vm["UserData"]) == ("kvm", data)
    client.until(vm["VmId"], "running")
    until_booted(admin, vm["VmId"])
    assert "from user data" in admin.out("instance", "logs", vm["VmId"])
    gpu = client.create_gpu()
    client("LinkFlexibleGpu", FlexibleGpuId=gpu, VmId=vm["VmId"])
    assert admin.json("gpu", "show", gpu)["state"] == "attaching"

    admin.out("instance", "console", vm["VmId"], input="poweroff\n")
    client.until(vm["VmId"], "stopped")
    assert admin.instance("show", vm["VmId"])["error"] is None
    assert admin.json("gpu", "show", gpu)["state"] == "attached"
    assert "no device" in " ".join(admin.instance("show", vm["VmId"])["warnings"])


def test_user_data_is_for_its_owner_alone(server, ada):
    owner, member = Client(server, ada), Client(server, User(server, BOB))
    image = owner("ReadImages", Filters={"ImageNames": ["demo"]})["Images"][0]["ImageId"]
    data = base64.b64encode(b"#cloud-config\npassword: hunter2\n").decode()
    owner("CreateVms", ImageId=image, VmType="tinav5.c1r1p1", UserData=data, BootOnCreation=False)
    seen = [client("ReadVms")["Vms"][0].get("UserData", "") for client in (owner, member)]
    assert seen == [data, ""]


def test_a_guest_that_runs_is_backed_up_and_boots_in_a_new_folder(server, admin):
    boot(admin)
    admin.inside("vm", "echo kept >/root/note; sync")
    admin.out("backup", "all.tar")
    assert admin.inside("vm", "echo later >/root/note; cat /root/note") == "later\n"
    server.close()
    server.state = server.folder / "new"
    admin = server.admin = User(server)
    admin.out("restore", "all.tar")
    server.start()
    until_booted(admin)
    assert admin.inside("vm", "cat /root/note") == "kept\n"


def test_a_flavor_boots_by_uefi_with_its_disks_and_queues(admin, vm_image):
    admin.out("image", "add", "uefi", vm_image, "--os", "Ubuntu 16.04", "--firmware", "UEFI")
    boot(admin, "--disk", "60G", image="uefi", size="p1.2xlarge.8")
    script = """
        ls -d /sys/firmware/efi
        cat /sys/block/vda/size /sys/block/vdb/serial; echo
        grep -c 'virtio.*-input[.]' /proc/interrupts
    """
    assert admin.inside("vm", script).split() == [
        "/sys/firmware/efi",
        str(60 << 21),
        "local-0",
        "2",
    ]


def test_e8_a_guest_gets_no_more_than_its_bandwidth(server, admin, folder):
    sizes = folder / "sizes.toml"
    sizes.write_text('[[sizes]]\nname = "slow"\nvcpus = 1\nmemory = "1G"\nbandwidth_gbps = 0.004')
    server.configure(f'[instances]\nsizes = "{sizes}"')
    server.restart()
    port = free_port()
    (folder / "data").write_text("#!/bin/sh\nnc -ll -p 9 -e cat /dev/zero &\n")
    boot(admin, "--publish", f"127.0.0.1:{port}:9", "--user-data", folder / "data", size="slow")
    began, count = os.times().elapsed, 0
    with socket.create_connection(("127.0.0.1", port), timeout=PATIENCE) as connection:
        while count < 2_000_000:
            count += len(data := connection.recv(1 << 20))
            assert data
    # It may save up a second's worth.
    assert count <= 500_000 * (os.times().elapsed - began + 1)


def test_a_guest_that_ignores_its_power_button_is_turned_off(server, admin, folder):
    server.configure('[vms]\nshutdown_time = "1s"')
    server.restart()
    (folder / "blank").write_bytes(bytes(510) + b"\x55\xaa")
    admin.out("image", "add", "windows", folder / "blank", "--os", "Windows Server 2016")
    vm = admin.instance("create", "vm", "--image", "windows", "--size", SMALL)
    assert admin.refusal("instance", "suspend", "vm") == "invalid-state"
    assert admin.instance("stop", "vm")["state"] == "stopped"
    assert subprocess.run(["pgrep", "-f", f"guest={vm['id']}"]).returncode == 1
