"""What a job used, and what would have done."""

from decimal import Decimal

import pytest
from harness import PYTHON, eventually

BUSY_CPU = "import time\nheld = b'x' * (300 << 20)\nwhile time.process_time() < 1.5: pass"


@pytest.mark.needs
@pytest.mark.everywhere
def test_a_job_of_a_few_seconds_has_its_figures(admin, ada):
    admin.out("price", "set", "nvidia-a100-40gb", "3600")
    job = ada.submit("gpu-work 2GiB 4s")
    ada.out("wait", job)
    shown = ada.json("show", job)
    usage = shown["usage"]
    assert usage["peak_gpu_memory_mib"] == 2048 + 518
    assert 20 < usage["mean_gpu_percent"] <= 100
    assert usage["peak_memory_mib"] > 0
    assert usage["cpu_seconds"] is not None
    assert Decimal(usage["cost"]) == Decimal(shown["cost"]) >= 4
    assert shown["suggested_flags"] == ["--gpu-memory 4GiB"]
    assert "--gpu-memory 4GiB" in ada.out("show", job)


@pytest.mark.root
def test_the_flags_that_are_suggested_do_do(ada):
    script = f'gpu-work 2GiB 2s && {PYTHON} -c "{BUSY_CPU}"'
    done = ada.tranche("run", "--memory", "16GiB", "--cpus", "8", "--", "sh", "-c", script)
    usage = ada.json("show", "job-1")["usage"]
    assert 300 <= usage["peak_memory_mib"] < 400
    assert 1.5 <= usage["cpu_seconds"] < 5
    flags = done.stderr.splitlines()[-1].split(": ")[-1].split()
    assert flags[::2] == ["--gpu-memory", "--memory", "--cpus"]
    again = ada.tranche("run", *flags, "--", "sh", "-c", script)
    assert (again.returncode, again.stderr) == (0, "")


def test_the_figures_outlast_a_restart(server, ada):
    job = ada.submit("gpu-fill 8GiB 2s; echo freed; exec gpu-work 1GiB 1h")
    eventually(lambda: "kernels" in ada.out("logs", job))
    server.restart()
    ada.out("cancel", job)
    assert ada.json("show", job)["usage"]["peak_gpu_memory_mib"] == 8192 + 518


def test_an_array_gives_its_spread(ada):
    script = "gpu-work ${SLURM_ARRAY_TASK_ID}GiB 2s"
    array = ada.submit(script, "--array", "1,2,6", "--gpu-memory", "20GiB")
    ada.out("wait", array)
    shown = ada.json("show", array)
    assert shown["usage"]["spread"]["peak_gpu_memory_mib"] == {
        "min": 1024 + 518,
        "median": 2048 + 518,
        "max": 6144 + 518,
    }
    assert shown["suggested_flags"] == ["--gpu-memory 9GiB"]


@pytest.mark.root
def test_a_job_that_ran_out_says_how_much_it_had(ada):
    done = ada.tranche("run", "--gpu-memory", "2GiB", "--", "gpu-fill", "4GiB")
    assert "ran out of GPU memory, of which it had 2 GiB" in done.stderr
    assert "of which it had 2 GiB" in ada.out("why", "job-1")
    done = ada.tranche("run", "--memory", "100MiB", "--", PYTHON, "-c", BUSY_CPU)
    assert "ran out of its 100 MiB of host memory" in done.stderr
    assert ada.json("show", "job-2")["suggested_flags"] == []
