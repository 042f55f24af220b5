"""Real VFIO, in an emulated machine. Its random-number devices stand for cards."""

import json

import pytest
from harness import eventually
from iommu_guest import IommuGuest

pytestmark = pytest.mark.root
CARD, ITS_SOUND, STUCK, ITS_NEIGHBOUR = (f"0000:00:0{at}" for at in ("5.0", "5.1", "6.0", "6.1"))
VIRTIO = "disable-legacy=on,iommu_platform=on"
DEVICES = [
    f"virtio-rng-pci,addr=5.0,multifunction=on,{VIRTIO}",
    "intel-hda,addr=5.1",
    f"virtio-rng-pci,addr=6.0,multifunction=on,{VIRTIO}",
    f"virtio-net-pci,addr=6.1,romfile=,{VIRTIO}",
]
CARDS = f"""
cards = [{{model = "nvidia-v100", pci = "{CARD}"}}, {{model = "nvidia-p100", pci = "{STUCK}"}}]
"""
SET_UP = f"""
drivers() {{
  for each in {CARD} {ITS_SOUND}; do
    basename "$(readlink /sys/bus/pci/devices/$each/driver || echo none)"
  done | xargs
}}
serve() {{
  : >/tmp/log
  tranche serve --demo /tmp/cards.toml --state-dir /var/tranche --listen none 2>>/tmp/log &
  server=$!
  until grep -q serving /tmp/log; do kill -0 $server || {{ cat /tmp/log; break; }}; sleep 0.2; done
}}
export TRANCHE_SERVER=unix:/var/tranche/tranche.sock
echo '{CARDS}' >/tmp/cards.toml
printf '%510s\\x55\\xaa' >/tmp/blank
"""
# No driver is behind a simulated card's node, so only its path can be opened.
HOLDER = """
import os, signal
os.open("/var/tranche/demo/dev/nvidia1", os.O_PATH)
print(child) if (child := os.fork()) else signal.pause()
"""
RECORD = json.dumps({"functions": {CARD: "virtio-pci", ITS_SOUND: ""}, "vgpus": {}})
AT_HOME, LENT = "virtio-pci none", "vfio-pci vfio-pci"


@pytest.fixture(scope="module")
def guest(program, tmp_path_factory):
    started = IommuGuest(tmp_path_factory.mktemp("guest"), program.parent.parent, DEVICES)
    assert started.sh(SET_UP) == ""
    yield started
    started.close()


def test_a_move_that_was_cut_short_at_any_step_is_finished_or_undone(guest):
    device = f"/sys/bus/pci/devices/{CARD}"
    steps = [
        f"echo vfio-pci >{device}/driver_override",
        f"echo {CARD} >{device}/driver/unbind",
        f"echo {CARD} >/sys/bus/pci/drivers_probe",
        f"echo >{device}/driver_override",
        f"echo {CARD} >{device}/driver/unbind",
    ]

    def after(done, way):
        move = f"/opt/lib/tranche/tranche-vfio {way} /tmp/loan && drivers"
        return guest.sh("\n".join([f"echo '{RECORD}' >/tmp/loan", *done, move]))

    for count in range(len(steps) + 1):
        assert after(steps[:count], "lend") == LENT
        assert after([], "take-back") == AT_HOME
        assert after(steps[:count], "take-back") == AT_HOME
    assert guest.sh(f"cat {device}/driver_override; head -c 8 /dev/hwrng | wc -c") == "(null)\n8"


def test_a_card_serves_a_vm_and_then_a_job(guest):
    def tranche(arguments):
        said = guest.sh(f"tranche --json {arguments} 2>/dev/null")
        assert said.startswith("{"), said
        return json.loads(said)

    assert guest.sh("serve") == ""
    checks = {check["name"]: check for check in tranche("doctor")["checks"]}
    assert (checks["iommu"]["status"], checks["vfio"]["status"]) == ("ok", "ok")
    assert ITS_NEIGHBOUR in checks["iommu group"]["message"]

    tranche("image add blank /tmp/blank --os Linux")
    tranche("instance create vm --image blank --size tinav5.c1r1 --stopped")
    stuck = tranche("gpu allocate --model p100")["id"]
    tranche(f"gpu attach {stuck} vm")
    message = tranche("instance start vm")["error"]["message"]
    assert f"cannot be split, and also has {ITS_NEIGHBOUR} (driven by virtio-pci)" in message
    tranche(f"gpu detach {stuck}")

    gpu = tranche("gpu allocate --model v100")["id"]
    tranche(f"gpu attach {gpu} vm")
    holder = guest.sh(f"python3 -c '{HOLDER}'")
    assert (
        f"held open by pid {holder} (python3)" in tranche("instance start vm")["error"]["message"]
    )
    assert guest.sh(f"kill {holder}; drivers") == AT_HOME

    assert tranche("instance start vm").get("state") == "running"
    assert guest.sh("drivers") == LENT
    assert guest.sh("ls -l /proc/$(pgrep qemu-system)/fd | grep -c vfio-device") == "2"
    assert guest.sh("kill -9 $server; wait $server 2>/dev/null; serve; drivers") == LENT
    assert tranche("instance show vm")["state"] == "running"

    assert tranche("instance stop vm --now")["state"] == "stopped"
    assert guest.sh("drivers") == AT_HOME
    tranche(f"gpu detach {gpu}")
    tranche(f"gpu release {gpu}")

    # As a crash leaves it: lent to a run that is over.
    loan = "/var/tranche/loans/job-1.1"
    crash = f"kill -9 $server; wait $server 2>/dev/null; echo '{RECORD}' >{loan}"
    assert guest.sh(f"{crash}; /opt/lib/tranche/tranche-vfio lend {loan}; drivers") == LENT
    guest.sh("serve")
    eventually(lambda: guest.sh("drivers") == AT_HOME)
    assert "V100" in guest.sh("tranche run --gpu-model v100 -- nvidia-smi -L")
