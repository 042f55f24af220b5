"""Every cell of the table of states and of the table of conversions, through both doors."""

import pytest
from outscale import Client, Refused


class CommandLine:
    """Each change returns "ok" or the code that it was refused with."""

    def __init__(self, server):
        self.user = server.admin
        self.made = 0

    def do(self, *arguments):
        done = self.user.tranche("--json", *arguments)
        return "ok" if done.returncode == 0 else self.user.refusal(*arguments)

    def create(self, size="tinav5.c1r1p1", running=True, dedicated=False):
        self.made += 1
        flags = ["--stopped"] * (not running) + ["--dedicated"] * dedicated
        return self.user.instance("create", f"i{self.made}", "--size", size, *flags)["id"]

    def allocate(self, model="nvidia-p100", goes=False):
        return self.user.allocate(*["--delete-with-instance"] * goes, model=model)

    def link(self, gpu, vm):
        return self.do("gpu", "attach", gpu, vm)

    def unlink(self, gpu):
        return self.do("gpu", "detach", gpu)

    def release(self, gpu):
        return self.do("gpu", "release", gpu)

    def power(self, verb, vm):
        return self.do("instance", verb, vm)

    def resize(self, vm, size):
        return self.do("instance", "resize", vm, "--size", size)

    def size_of(self, vm):
        return self.user.instance("show", vm)["size"]

    def gpus(self):
        listed = self.user.json("gpu", "list")
        return {gpu["id"]: (gpu["state"], gpu["instance"], gpu["model"]) for gpu in listed}


class Outscale:
    def __init__(self, server):
        self.api = Client(server, server.admin)

    def do(self, action, **arguments):
        codes = {(409, "6003"): "invalid-state", (409, "9072"): "vm-specs-mismatch"}
        try:
            self.api(action, **arguments)
        except Refused as refused:
            return codes[refused.status, refused.code]
        return "ok"

    def create(self, size="tinav5.c1r1p1", running=True, dedicated=False):
        tenancy = "dedicated" if dedicated else "default"
        return self.api.create_vm(size, running, Placement={"Tenancy": tenancy})

    def allocate(self, model="nvidia-p100", goes=False):
        return self.api.create_gpu(model, DeleteOnVmDeletion=goes)

    def link(self, gpu, vm):
        return self.do("LinkFlexibleGpu", FlexibleGpuId=gpu, VmId=vm)

    def unlink(self, gpu):
        return self.do("UnlinkFlexibleGpu", FlexibleGpuId=gpu)

    def release(self, gpu):
        return self.do("DeleteFlexibleGpu", FlexibleGpuId=gpu)

    def power(self, verb, vm):
        done = self.do(f"{verb.title()}Vms", VmIds=[vm])
        self.api.until(vm, {"stop": "stopped", "delete": "terminated"}.get(verb, "running"))
        return done

    def resize(self, vm, size):
        return self.do("UpdateVm", VmId=vm, VmType=size)

    def size_of(self, vm):
        return self.api.vm(vm)["VmType"]

    def gpus(self):
        listed = self.api("ReadFlexibleGpus")["FlexibleGpus"]
        return {g["FlexibleGpuId"]: (g["State"], g.get("VmId"), g["ModelName"]) for g in listed}


@pytest.fixture(params=[CommandLine, Outscale])
def door(request, cloud):
    return request.param(cloud)


NO = "invalid-state"
FREE, TO, ON, OFF = "allocated", "attaching", "attached", "detaching"
EVENTS = ["link", "unlink", "release", "stop", "reboot", "start", "delete", "delete with it"]
# By the GPU's state and whether its instance runs: what each event leaves.
STATES = {
    (FREE, True): [TO, NO, "gone", FREE, FREE, FREE, FREE, FREE],
    (FREE, False): [ON, NO, "gone", FREE, None, FREE, FREE, FREE],
    (TO, True): [TO, FREE, NO, ON, TO, TO, FREE, "gone"],
    (ON, True): [NO, OFF, NO, ON, ON, ON, FREE, "gone"],
    (ON, False): [NO, FREE, NO, ON, None, ON, FREE, "gone"],
    (OFF, True): [ON, OFF, NO, FREE, OFF, OFF, FREE, "gone"],
}


@pytest.mark.parametrize(("state", "running"), STATES)
def test_f1_f2_f8_each_cell_of_the_table_of_states(cloud, door, state, running):
    for event, expected in zip(EVENTS, STATES[state, running], strict=True):
        if expected is None:
            continue
        gpu = door.allocate(goes=event == "delete with it")
        vm = door.create(running=state == "attaching")
        if state != "allocated":
            assert door.link(gpu, vm) == "ok"
        if running:
            door.power("start", vm)
        if state == "detaching":
            door.unlink(gpu)
        assert door.gpus()[gpu][0] == state

        if event == "link":
            done = door.link(gpu, vm)
        elif event in ("unlink", "release"):
            done = getattr(door, event)(gpu)
        else:
            done = door.power(event.split()[0], vm)
        after, holder, _ = door.gpus().get(gpu, ("gone", None, None))
        assert (done, after) == ((NO, state) if expected == NO else ("ok", expected)), event
        assert holder == (None if after in ("allocated", "gone") else vm)
        if cloud.admin.instance("show", vm)["state"] == "running":
            seen = cloud.admin.inside(vm, "nvidia-smi -L || true").count("P100")
            assert seen == (after in ("attached", "detaching")), event

        door.power("delete", vm)
        if gpu in door.gpus():
            door.release(gpu)


def test_a_gpu_that_is_promised_to_one_instance_is_refused_to_another(door):
    gpu, first, second = door.allocate(), door.create(), door.create()
    door.link(gpu, first)
    assert door.link(gpu, second) == NO
    for verb in ("stop", "start"):
        door.power(verb, first)
    assert door.link(gpu, second) == NO
    door.unlink(gpu)
    assert door.link(gpu, second) == NO


def test_f3_f4_f5_what_may_be_attached(door):
    gpu = door.allocate()
    for size, verdict in {
        "tinav5.c81r1p1": "vm-specs-mismatch",
        "tinav5.c1r513p1": "vm-specs-mismatch",
        "tinav4.c1r1p1": "vm-specs-mismatch",
        "tinav5.c80r512p3": "ok",
    }.items():
        vm = door.create(size, running=False)
        assert door.link(gpu, vm) == verdict, size
    assert door.link(door.allocate("nvidia-p6"), vm) == "vm-specs-mismatch"
    second = door.allocate()
    assert door.link(second, door.create(running=False, dedicated=True)) == "vm-specs-mismatch"
    assert door.link(second, vm) == "ok"


def test_f7_aws_to_aws_replaces_the_gpus_as_far_as_capacity_allows(door):
    vm = door.create("p3.2xlarge", running=False)
    (old,) = door.gpus()
    other = door.allocate("nvidia-v100")
    assert door.resize(vm, "p3.8xlarge") == "ok"
    gpus = door.gpus()
    assert old not in gpus
    assert gpus.pop(other)[0] == "allocated"
    assert list(gpus.values()) == [("attached", vm, "nvidia-v100")] * 3


def test_f7_aws_to_aws_stops_at_the_quota(cloud, door):
    cloud.admin.out("project", "set", "default", "--quota", "2")
    vm = door.create("p3.2xlarge", running=False)
    assert door.resize(vm, "p3.8xlarge") == "ok"
    assert len(door.gpus()) == 2


def test_f7_aws_to_tina_deletes_the_gpus(door):
    vm = door.create("p3.2xlarge", running=False)
    assert door.resize(vm, "tinav5.c2r4p1") == "ok"
    assert (door.gpus(), door.size_of(vm)) == ({}, "tinav5.c2r4p1")


def test_f7_tina_to_aws_keeps_the_old_gpus_allocated(door):
    vm, old = door.create(running=False), door.allocate()
    door.link(old, vm)
    assert door.resize(vm, "p3.2xlarge") == "ok"
    gpus = door.gpus()
    assert gpus.pop(old) == ("allocated", None, "nvidia-p100")
    assert list(gpus.values()) == [("attached", vm, "nvidia-v100")]


def test_f7_tina_to_tina_keeps_the_gpus_or_changes_nothing(door):
    vm, gpu = door.create(running=False), door.allocate()
    door.link(gpu, vm)
    assert door.resize(vm, "tinav5.c80r512p1") == "ok"
    for size in ("tinav5.c81r512p1", "tinav5.c80r513p1", "tinav6.c1r1p1"):
        assert door.resize(vm, size) == "vm-specs-mismatch"
    assert door.gpus() == {gpu: ("attached", vm, "nvidia-p100")}
    assert door.size_of(vm) == "tinav5.c80r512p1"
    door.power("start", vm)
    assert door.resize(vm, "tinav5.c1r1p1") == NO
