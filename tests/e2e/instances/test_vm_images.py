import gzip
import subprocess

import pytest
from harness import CLOUD, request

pytestmark = pytest.mark.root
MAKERS = {
    "backing file": "qemu-img create -f qcow2 -u -F raw -b $PWD/secret image 1G",
    "another file": "qemu-img create -f qcow2 -o data_file=data image 1M",
    "VMDK": "qemu-img create -f vmdk image 1M",
    "not an image": "seq 1000 >image",
    "not an image of": "touch image",
    "cut short": 'head -c 3000000 "$0" >image',
    "No such file": "true",
    "directory": "mkdir image",
}


@pytest.fixture
def blank(folder):
    """A raw disk with an empty partition table."""
    path = folder / "blank.raw"
    path.write_bytes(bytes(510) + b"\x55\xaa" + bytes(3 << 20))
    return path


def test_what_is_no_image_or_needs_another_file_is_refused(server, ada, vm_image, folder):
    for number, (cause, script) in enumerate(MAKERS.items()):
        (place := folder / str(number)).mkdir()
        subprocess.run(["sh", "-c", script, vm_image], cwd=place, check=True, capture_output=True)
        assert ada.refusal("image", "add", "x", place / "image", "--os", "L") == "invalid-argument"
        assert cause in ada.message
    (folder / "image.gz").write_bytes(gzip.compress(bytes(1 << 20)))
    ada.refusal("image", "add", "x", folder / "image.gz", "--os", "L")
    assert "compressed" in ada.message
    assert ada.json("image", "list") == []
    server.restart()
    assert list((server.state / "vm-images").iterdir()) == []


@pytest.mark.needs("own_server")
def test_a_file_is_read_with_its_senders_rights(ada, blank):
    blank.chmod(0o600)
    ada.refusal("image", "add", "x", blank, "--os", "L")
    assert "Permission denied" in ada.message


@pytest.mark.needs("own_server")
def test_an_image_is_its_owners_or_everybodys(server, admin, ada, bob, blank):
    own = ada.json("image", "add", "mine", blank, "--os", "Windows Server 2016", "--driver", "GRID")
    assert (own["firmware"], own["drivers"], own["disk_mib"]) == ("uefi", ["grid"], 4)
    admin.out("image", "add", "ours", blank, "--os", "Debian 12")
    server.restart()
    assert [image["name"] for image in bob.json("image", "list")] == ["ours"]
    assert (
        bob.refusal("instance", "create", "x", "--runtime", "vm", "--image", own["id"])
        == "not-found"
    )
    assert bob.refusal("image", "delete", "ours") == "permission-denied"
    assert ada.refusal("image", "add", "MINE", blank, "--os", "L") == "invalid-state"
    assert request(server, "POST", "/v1/jobs", {"command": ["id"], "image": own["id"]})[0] == 400

    ada.instance("create", "x", "--image", "mine", "--stopped")
    assert ada.refusal("image", "delete", "mine") == "invalid-state"
    ada.instance("delete", "x", "--yes")
    ada.out("image", "delete", "mine")
    assert [file.read_bytes() for file in (server.state / "vm-images").iterdir()] == [
        blank.read_bytes()
    ]


@pytest.mark.needs("own_server")
def test_a_name_that_a_containers_image_has_too_stays_that_for_jobs(admin, image, blank):
    admin.out("image", "add", image, blank, "--os", "L")
    assert admin.sh("echo $FROM_IMAGE", "--image", image) == "yes\n"
    create = ("create", "--image", image, "--stopped")
    assert admin.refusal("instance", *create, "x") == "ambiguous-name"
    for runtime in ("vm", "container"):
        assert admin.instance(*create, runtime, "--runtime", runtime)["runtime"] == runtime


def test_e5_e6_e9_a_flavor_holds_an_image_to_its_rules(make_server, folder, blank):
    (folder / "sizes.toml").write_text(
        '[[families]]\nname = "P1"\nmore_operating_systems = ["Debian 12"]'
    )
    cards = CLOUD + '[[cards]]\nmodel = "nvidia-m60"'
    admin = (
        make_server(cards=cards, config=f'[instances]\nsizes = "{folder}/sizes.toml"').start().admin
    )
    admin.out("image", "add", "debian", blank, "--os", "debian 12", "--driver", "datacenter")
    admin.out("image", "add", "ubuntu", blank, "--os", "Ubuntu-16.04", "--driver", "datacenter")
    admin.out("image", "add", "windows", blank, "--os", "Windows Server 2012")

    def create(image, size, *flags):
        return ("instance", "create", image, "--image", image, "--size", size, "--stopped", *flags)

    def warnings(*arguments):
        return " ".join(admin.json(*create(*arguments))["warnings"])

    assert admin.refusal(*create("debian", "p2.2xlarge.8")) == "invalid-argument"
    assert "runs Ubuntu 16.04" in admin.message
    assert admin.refusal(*create("ubuntu", "p2.2xlarge.8", "--disk", "10G")) == "invalid-argument"
    assert "at least" in admin.message
    said = warnings("ubuntu", "p2.2xlarge.8", "--disk", "20G")
    assert "advised a system disk" in said
    assert "no device" in said
    assert "driver" not in said
    assert "data-centre driver" in warnings("debian", "p1.2xlarge.8")
    said = warnings("windows", "ecs:g2.2xlarge")
    for words in (
        "GRID driver",
        "20.4.1",
        "nvidia-smi -dm 0",
        "Remote Desktop",
        "no SR-IOV function",
    ):
        assert words in said


def test_vgpus_count_against_a_quota_and_a_vm_takes_no_share(make_server, blank):
    admin = make_server(cards='[[cards]]\nmodel = "nvidia-a10"\ncount = 2').start().admin
    admin.out("project", "create", "p", "--quota", "0.5")
    admin.out("image", "add", "blank", blank, "--os", "L")
    assert "A10-4Q" in admin.out("gpu", "catalog")
    order = ("--project", "p", "--vgpu", "a10-12q")
    vgpu = admin.allocate(*order, model="a10")
    assert admin.refusal("gpu", "allocate", "--model", "a10", *order) == "quota-exceeded"
    admin.instance("create", "box", "--project", "p", "--stopped")
    assert admin.refusal("gpu", "attach", vgpu, "box") == "vm-specs-mismatch"

    admin.instance("create", "vm", "--project", "p", "--image", "blank", "--stopped")
    admin.out("gpu", "attach", vgpu, "vm")
    assert admin.instance("start", "vm")["devices"][0]["vgpu"] == "A10-12Q"
    share = ("--image", "blank", "--size", "a10.1of4")
    assert admin.refusal("instance", "create", "x", *share) == "vm-specs-mismatch"
