"""A backup has all that users stored, and a restore wipes nothing unasked."""

import os
import shutil
import signal
import tarfile

import pytest
from harness import ADA, CLOUD, User, eventually
from images import busybox_layer

pytestmark = pytest.mark.root

# Each number is on the disk before the next is written, in two files.
COUNTING = "i=0; while i=$((i + 1)); do echo $i >>/one; echo $i >>/two; done"


def move_to_an_empty_folder(server, backup):
    server.close()
    shutil.rmtree(server.state)
    server.state = server.folder / "new"
    server.admin = User(server)
    return server.admin.json("restore", backup)


def test_all_of_it_comes_back_in_an_empty_folder(make_server, registry):
    server = make_server(config='node.name = "lab-1"').start()
    admin, ada = server.admin, User(server, ADA)
    image = registry.push("moving", [busybox_layer()], Env=["PATH=/bin"])
    ada.instance("create", "dev", "--image", image)
    ada.inside("dev", "echo early >/file")
    ada.instance("stop", "dev")
    ada.instance("snapshot", "dev", "early")
    ada.instance("start", "dev")
    ada.inside("dev", f"echo late >/file; sh -c '{COUNTING}' >/dev/null 2>&1 &")
    ada.sh("echo logged; echo result >out", "--gpus", "0", "--image", image, "--name", "fit")
    (server.work / "disk.raw").write_bytes(bytes(510) + b"\x55\xaa" + os.urandom(1 << 20))
    admin.out("image", "add", "guest", "disk.raw", "--os", "Debian 12")

    done = admin.tranche("backup", "all.tar")
    assert (done.returncode, "backing up instance dev" in done.stderr) == (0, True), done.stderr
    assert (server.work / "all.tar").stat().st_size < 200 << 20
    with tarfile.open(server.work / "all.tar") as archive:
        assert not any(name.startswith("contexts") for name in archive.getnames())
    before = ada.inside("dev", "wc -l </one")
    eventually(lambda: ada.inside("dev", "wc -l </one") != before)

    restored = move_to_an_empty_folder(server, "all.tar")
    assert restored["without_disks"] == []
    saved = restored["configuration"] + str(server.folder / "config.toml")
    assert admin.call("cat", saved).stdout == 'node.name = "lab-1"'
    server.start()
    ada = User(server, ADA)
    eventually(lambda: ada.instance("show", "dev")["state"] == "running")
    assert ada.inside("dev", "cat /file") == "late\n"
    one, two = map(int, ada.inside("dev", "tail -n1 /one; tail -n1 /two").split())
    assert one - two in (0, 1)
    ada.instance("stop", "dev")
    ada.instance("restore", "dev", "early")
    ada.instance("start", "dev")
    assert ada.inside("dev", "cat /file") == "early\n"
    assert ada.out("logs", "fit") == "logged\n"
    ada.out("cp", "fit:out", ".")
    (file,) = (server.state / "vm-images").iterdir()
    assert file.read_bytes() == (server.work / "disk.raw").read_bytes()


def test_a_backup_that_is_cut_short_is_refused_and_changes_nothing(server, admin):
    admin.out("backup", "all.tar")
    with tarfile.open(server.work / "all.tar") as archive:
        last = archive.getmembers()[-1].offset
    os.truncate(server.work / "all.tar", last)
    assert admin.refusal("restore", "all.tar", "--state-dir", "new") == "invalid-state"
    assert os.listdir(server.work / "new") == ["tranche.lock"]


def test_a_backup_that_is_killed_leaves_no_disk_frozen(server, admin, ada, image):
    ada.instance("create", "dev", "--image", image)
    ada.inside("dev", "dd if=/dev/zero of=/large bs=1M count=300")
    backup = admin.start("backup", "all.tar", start_new_session=True)
    assert any("instance dev" in line for line in backup.stderr)
    os.killpg(backup.pid, signal.SIGKILL)
    backup.communicate()
    assert ada.inside("dev", "echo thawed >/file; sync; cat /file") == "thawed\n"
    assert not (server.work / "all.tar").exists()


def test_no_disk_is_made_afresh_or_wiped_without_a_command_that_says_so(make_server, image, folder):
    disks = [folder / f"nvme{number}" for number in range(2)]
    for disk in disks:
        disk.touch()
        os.truncate(disk, 800 << 30)
    config = f"instances.local_disks = {[str(disk) for disk in disks]}"
    server = make_server(cards=CLOUD, config=config).start()
    admin = server.admin
    making = ("--size", "p1.2xlarge.8", "--image", image)
    first = admin.instance("create", "first", *making)["id"]
    admin.inside("first", "echo first >/run/local-disks/0/data")
    admin.out("backup", "--store-only", "store.db")
    admin.instance("create", "later", *making)
    for name in ("first", "later"):
        admin.instance("stop", name)
    server.stop()
    (server.state / "instances" / first).rename(folder / "away")
    assert admin.json("restore", "store.db")["without_disks"] == [first]
    server.start()

    eventually(lambda: admin.instance("show", "first")["state"] == "stopped")
    for words in (["start", "first"], ["snapshot", "first", "empty"]):
        assert admin.refusal("instance", *words) == "invalid-state"
        assert "reset-disks first" in admin.message
    assert admin.refusal("instance", "create", "next", *making) == "insufficient-capacity"
    assert f"release-disk demo {disks[1]}" in admin.tranche("doctor").stdout
    admin.out("node", "release-disk", "demo", disks[1])
    admin.instance("create", "next", *making)

    (folder / "away").rename(server.state / "instances" / first)
    eventually(lambda: admin.tranche("instance", "start", "first").returncode == 0)
    assert admin.inside("first", "cat /run/local-disks/0/data") == "first\n"


def test_missing_disks_can_be_given_up(server, admin, image):
    admin.instance("create", "dev", "--image", image)
    assert admin.refusal("instance", "reset-disks", "dev") == "invalid-state"
    admin.out("backup", "--store-only", "store.db")
    move_to_an_empty_folder(server, "store.db")
    admin = server.start().admin
    admin.out("image", "pull", image)
    eventually(lambda: admin.instance("show", "dev")["state"] == "stopped")
    assert "for empty ones" in admin.tranche("instance", "reset-disks", "dev").stderr
    assert admin.instance("start", "dev")["state"] == "running"


@pytest.mark.parametrize("is_reused", [False, True])
def test_a_local_disk_that_was_erased_since_is_not_its_old_instances(
    make_server, image, folder, is_reused
):
    disk = folder / "nvme"
    disk.touch()
    os.truncate(disk, 800 << 30)
    server = make_server(cards=CLOUD, config=f'instances.local_disks = ["{disk}"]').start()
    admin = server.admin
    making = ("--size", "p1.2xlarge.8", "--image", image)
    old = admin.instance("create", "old", *making)["id"]
    admin.instance("stop", "old")
    admin.out("backup", "all.tar")
    admin.instance("delete", "old")
    if is_reused:
        admin.instance("create", "later", *making)
        admin.instance("stop", "later")

    def is_blank():
        with disk.open("rb") as device:
            return not any(device.read(4096))

    assert is_blank() != is_reused
    server.stop()
    assert admin.json("restore", "all.tar")["without_disks"] == [old]
    server.start()
    admin.instance("delete", "old")
    assert is_blank() != is_reused
    assert ("release-disk" in admin.tranche("doctor").stdout) == is_reused


def test_an_instance_and_an_image_that_were_deleted_by_mistake_come_back(server, admin, image):
    admin.instance("create", "dev", "--image", image)
    admin.inside("dev", "echo kept >/note")
    admin.out("backup", "all.tar")
    admin.instance("delete", "dev")
    admin.out("image", "delete", image)
    server.stop()
    admin.out("restore", "all.tar")
    server.start()
    eventually(lambda: admin.instance("show", "dev")["state"] == "running")
    assert admin.inside("dev", "cat /note") == "kept\n"
