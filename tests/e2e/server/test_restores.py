"""Restoring a store beside disks, images and sandboxes that have moved on since the backup."""

import contextlib
import shutil
import subprocess

import pytest
from harness import CLOUD, eventually, is_alive
from images import free_port

pytestmark = pytest.mark.root


def restore(server):
    server.stop()
    restored = server.admin.json("restore", "saved.db")
    server.start()
    return restored


def is_running(admin, name):
    return admin.tranche("instance", "exec", name, "--", "true").returncode == 0


@contextlib.contextmanager
def mounted(folder):
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", folder], check=True)


def test_a_containers_disk_that_has_grown_since_is_never_cut_short(server, admin, image):
    admin.instance("create", "dev", "--image", image, "--disk", "64MiB", "--stopped")
    admin.out("backup", "--store-only", "saved.db")
    admin.instance("set", "dev", "--disk", "256MiB")
    admin.instance("start", "dev")
    kept = admin.inside("dev", "yes | head -c 150000000 >/big; sync; md5sum /big")
    restore(server)
    admin.instance("set", "dev", "--disk", "128MiB")
    admin.instance("start", "dev")
    assert admin.inside("dev", "md5sum /big") == kept


def test_a_vms_disk_that_has_grown_since_is_never_cut_short(make_server, vm_image):
    server = make_server(cards=CLOUD).start()
    admin = server.admin
    admin.out("image", "add", "demo", vm_image, "--os", "Ubuntu 16.04")
    admin.instance("create", "vm", "--image", "demo", "--disk", "1GiB", "--stopped")
    admin.out("backup", "--store-only", "saved.db")
    admin.instance("set", "vm", "--disk", "2GiB")
    admin.instance("start", "vm")
    restore(server)
    admin.instance("start", "vm")
    assert int(admin.inside("vm", "cat /sys/block/vda/size")) * 512 == 2 << 30


@pytest.mark.parametrize("was_running", [True, False])
def test_an_instance_whose_disks_are_missing_stays_stopped(server, admin, image, was_running):
    made = admin.instance("create", "dev", "--image", image)["id"]
    admin.inside("dev", "echo kept >/note")
    admin.instance("create", "unused", "--image", image, "--stopped")
    if not was_running:
        admin.instance("stop", "dev")
    admin.out("backup", "--store-only", "saved.db")
    if was_running:
        admin.instance("stop", "dev")
    disks = server.state / "instances" / made
    disks.rename(server.folder / "elsewhere")

    assert restore(server)["without_disks"] == [made]
    eventually(lambda: admin.instance("show", "dev")["state"] == "stopped")
    assert "the disks of dev were missing" in admin.instance("show", "dev")["error"]["message"]
    assert not disks.exists()
    (server.folder / "elsewhere").rename(disks)
    admin.instance("start", "dev")
    assert admin.inside("dev", "cat /note") == "kept\n"


def test_an_image_whose_files_are_missing_is_pulled_again(server, admin, image):
    admin.instance("create", "dev", "--image", image, "--stopped")
    admin.out("backup", "--store-only", "saved.db")
    shutil.rmtree(server.state / "images")
    restore(server)
    admin.refusal("instance", "start", "dev")
    assert f"tranche image pull {image}" in admin.message
    assert admin.out("run", "--image", image, "--", "echo", "again") == "again\n"
    admin.instance("start", "dev")
    assert is_running(admin, "dev")


def test_what_still_runs_is_ended_first_and_only_in_that_folder(server, admin):
    admin.instance("create", "dev", "--publish", f"127.0.0.1:{free_port()}:80")
    admin.out("backup", "--store-only", "saved.db")
    admin.instance("reboot", "dev")
    pid = admin.first_line(admin.submit("echo $$; exec sleep 99"))
    server.stop()

    subprocess.run(["cp", "-a", server.state, server.folder / "copy"], check=True)
    admin.out("restore", "saved.db", "--state-dir", server.folder / "copy")
    assert is_alive(pid)
    admin.out("restore", "saved.db")
    assert not is_alive(pid)
    server.start()
    eventually(lambda: is_running(admin, "dev"))


def test_a_restore_that_cannot_set_a_file_aside_changes_nothing(server, admin):
    admin.out("backup", "--store-only", "saved.db")
    admin.sh("echo since")
    server.stop()
    (server.state / "vm-images").mkdir(exist_ok=True)
    with mounted(server.state / "vm-images"):
        (server.state / "vm-images/added-since").touch()
        admin.refusal("restore", "saved.db")
    assert "added-since" in admin.message
    assert list(server.state.glob("before-restore-*")) == []
    assert server.start().admin.out("logs", "job-1") == "since\n"
