"""Shares, on the stand-in driver. tests/gpu has the same on a real one."""

import os
import signal

import pytest
from harness import PYTHON, User, eventually

SHARE = ("--gpu-memory", "4GiB")
SIZES = "nvidia-smi --query-gpu=memory.total --format=csv,noheader,nounits"

CUDA = """
import ctypes, os, time
cuda = ctypes.CDLL("libcuda.so.1")
def start():
    context = ctypes.c_void_p()
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    cuda.cuCtxSetCurrent(context)
def take(mib, call=cuda.cuMemAlloc_v2):
    return call(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(mib << 20), 1)
start()
"""


def python(user, script, *flags):
    return user.tranche("run", *flags, "--", PYTHON, "-u", "-c", CUDA + script)


@pytest.mark.everywhere
@pytest.mark.needs
def test_a_job_sees_one_card_of_its_size(ada):
    assert ada.sh(SIZES, "--gpu-memory", "10GiB") == "10240\n"
    assert ada.sh(SIZES, "--gpus", "2", *SHARE) == "4096\n4096\n"
    assert ada.sh(SIZES) == "40960\n"
    assert ada.tranche("run", "--gpus", "0", "--", "nvidia-smi", "-L").returncode != 0


@pytest.mark.needs("own_server")
def test_whole_cards_get_no_guard(ada):
    count = "grep -c libtranche-guard /proc/self/maps || true"
    assert ada.sh(count) == "0\n"
    assert ada.sh(count, *SHARE) != "0\n"


@pytest.mark.needs("own_server")
def test_going_over_is_cudas_own_out_of_memory(ada):
    script = """
free, total = ctypes.c_size_t(), ctypes.c_size_t()
cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
print(total.value >> 20, free.value >> 20, take(3580), take(3578), take(2))"""
    assert python(ada, script, *SHARE).stdout == "4096 3578 2 0 2\n"


def test_no_variable_shows_another_card(server):
    user = User(server, CUDA_VISIBLE_DEVICES="0,1", NVIDIA_VISIBLE_DEVICES="all", LD_PRELOAD="")
    assert (
        user.sh("nvidia-smi -L | wc -l; env | grep -c VISIBLE_DEVICES; " + SIZES, *SHARE)
        == "1\n0\n4096\n"
    )


def test_the_cap_holds_with_no_environment(ada):
    done = ada.tranche("run", *SHARE, "--", "sh", "-c", "exec env -i $(command -v gpu-fill) 10GiB")
    assert "out of memory after 3328 MiB" in done.stderr


def test_the_cap_covers_all_processes_and_a_killed_ones_bytes_come_back(ada):
    script = """
        mkfifo ready; gpu-fill 2GiB 99s >ready & read line <ready
        gpu-fill 2GiB 2>&1; kill -9 $!; wait; gpu-fill 3GiB"""
    refused, granted = ada.sh(script, *SHARE).splitlines()
    assert "out of memory after 768 MiB" in refused
    assert granted == "holding 3072 MiB"


@pytest.mark.needs("own_server")
def test_a_forked_child_gets_no_cap_of_its_own(ada):
    script = """
take(2048)
if os.fork() == 0:
    start()
    print(take(2048), take(512))
else:
    os.wait()"""
    assert python(ada, script, *SHARE).stdout == "2 0\n"


def test_exec_gives_back_what_the_old_program_held(ada):
    done = python(ada, "take(3000); os.execvp('gpu-fill', ['gpu-fill', '10GiB'])", *SHARE)
    assert "out of memory after 3328 MiB" in done.stderr


@pytest.mark.needs("own_server")
def test_neighbours_have_a_cap_each_on_one_card(ada):
    jobs = [ada.submit("gpu-fill 3GiB 99s", *SHARE) for _ in range(2)]
    assert [ada.first_line(job) for job in jobs] == ["holding 3072 MiB"] * 2
    shared, free = ada.json("status")["cards"]
    assert (shared["allocated_memory_mib"], free["allocated_memory_mib"]) == (8192, 0)
    assert [part["used_memory_mib"] for part in shared["slices"]] == [3590, 3590]
    project = ada.json("project", "show", "default")
    assert (project["allocated"], project["used"]) == (0.2, 0.174)


def test_managed_memory_past_the_cap_is_refused_and_nobody_is_ended(ada):
    neighbour = ada.submit("gpu-fill --managed 3GiB 99s", *SHARE)
    ada.first_line(neighbour)
    script = "gpu-fill --managed 6GiB; gpu-fill --managed 2GiB 3s | (read _; gpu-fill 2GiB; cat)"
    done = ada.tranche("run", *SHARE, "--", "sh", "-c", script)
    assert done.returncode == 0
    assert [line.split()[-2] for line in done.stderr.splitlines()] == ["3328", "768"]
    assert ada.state_of(neighbour) == "running"


@pytest.mark.needs("own_server")
def test_managed_memory_that_is_freed_can_be_had_again(ada):
    script = """
for _ in range(3):
    block = c.c_uint64()
    assert cuda.cuMemAllocManaged(c.byref(block), c.c_size_t(3 << 30), 1) == 0
    assert cuda.cuMemAllocManaged(c.byref(c.c_uint64()), c.c_size_t(1 << 30), 1) != 0
    assert cuda.cuMemFree_v2(block) == 0
"""
    done = python(ada, "import ctypes as c" + script, *SHARE)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "trick",
    [
        "os.remove('/run/tranche/tally/bytes'); os.system('gpu-fill --managed 3GiB 99s')",
        "os.remove('/run/tranche/tally/bytes'); os.system('gpu-fill 3GiB 99s')",
    ],
)
@pytest.mark.needs("own_server")
def test_the_server_ends_a_job_that_got_round_the_guard(ada, trick):
    neighbour = ada.submit("gpu-fill 3GiB 99s", *SHARE)
    done = python(ada, f"take(3000); {trick}; time.sleep(99)", *SHARE)
    assert done.returncode == 137
    assert "and its share is 4096 MiB" in done.stderr
    assert ada.json("why", "2")["reason"] == "gpu-memory-exceeded"
    assert ada.state_of(neighbour) == "running"


def test_shares_are_refused_where_the_guard_does_not_hold(make_server, program):
    server = make_server()
    broken = server.folder / "broken"
    assert server.admin.call("cp", "-a", program.parent.parent, broken).returncode == 0
    (broken / "lib/tranche/libtranche-guard.so").write_bytes(b"")
    server.program = broken / "bin/tranche"
    user = server.start().admin
    assert user.refusal("run", *SHARE, "--", "true", status=125) == "unavailable"
    assert "could not be proved" in user.message
    assert user.tranche("doctor").returncode == 1
    assert user.sh("echo whole") == "whole\n"


@pytest.mark.needs("own_server")
def test_memory_held_outside_is_shown_and_never_handed_out(ada, server):
    command = f"exec {server.state}/demo/bin/gpu-fill 30GiB 99s"
    pid = int(ada.shell(f"mkfifo up; ({command}) >up 2>&1 & read line <up; echo $!").stdout)
    try:
        assert (
            ada.refusal("run", "--gpus", "2", "--no-wait", "--", "true", status=125)
            == "insufficient-capacity"
        )
        assert "outside Tranche hold 30.5 GiB of card 0" in ada.message
        (outsider,) = ada.json("status")["cards"][0]["outside_processes"]
        user = ada.json("run", "--gpu-memory", "9GiB", "--", "true")
        assert outsider.pop("uid") is not None
        assert outsider.pop("utilization_percent") in (None, 0)
        assert outsider == {
            "pid": pid,
            "user": user["user"],
            "program": "gpu-fill",
            "memory_mib": 31238,
        }
        assert user["devices"][0]["index"] == 0
        assert ada.json("run", "--gpu-memory", "10GiB", "--", "true")["devices"][0]["index"] == 1
        both = ada.submit("true", "--gpus", "2")
    finally:
        os.kill(pid, signal.SIGKILL)
    assert ada.tranche("wait", both).returncode == 0


@pytest.mark.root
@pytest.mark.needs("own_server")
def test_device_nodes_can_be_closed_to_all_but_jobs(ada, server):
    server.configure("[gpus]\nclose_device_nodes = true")
    server.restart()
    outside = f"{server.state}/demo/bin/gpu-fill 1GiB"
    assert ada.shell(outside).returncode == 1
    assert ada.sh("gpu-fill 1GiB") == "holding 1024 MiB\n"
    server.configure("")
    server.restart()
    assert ada.shell(outside).returncode == 0


@pytest.mark.parametrize("fault", ["lost", "ecc"])
@pytest.mark.needs("own_server")
def test_an_unhealthy_card_takes_no_work_until_it_is_well(ada, server, fault):
    def health():
        return [card["healthy"] for card in ada.json("status")["cards"]]

    server.set_fault(0, fault)
    eventually(lambda: health() == [False, True])
    assert ada.json("run", "--", "true")["devices"][0]["index"] == 1
    assert ada.tranche("doctor").returncode == 1
    both = ada.submit("true", "--gpus", "2")
    assert "card 0 takes no work" in ada.json("why", both)["message"]
    server.set_fault(0, "")
    assert ada.tranche("wait", both).returncode == 0


@pytest.mark.needs("own_server")
def test_a_hung_driver_does_not_hang_the_server(ada, server):
    server.set_fault(0, "hang")
    assert ada.json("status")["running"] == 0
    assert ada.sh("echo fine", "--gpus", "0") == "fine\n"


def test_cards_are_described_as_the_driver_has_them(make_server):
    cards = """
        [[cards]]
        model = "NVIDIA-Tesla-V100"
        count = 2
        [[cards]]
        product = "NVIDIA GeForce RTX 4090"
        memory = "24GiB"
        [[cards]]
        model = "h200"
    """
    user = make_server(cards=cards).start().admin
    status = user.json("status")
    first, _, geforce, h200 = status["cards"]
    assert status["simulated"]
    assert (first["model"], first["minor"]) == ("nvidia-v100", 3)
    assert first["links"] == ["self", "nvlink", "numa-node", "numa-node"]
    assert geforce["links"][3] == "pcie-switch"
    assert h200["usable_memory_mib"] < h200["memory_mib"] == 143771
    assert user.sh(SIZES, "--gpu-model", "geforce-rtx-4090") == "24576\n"
