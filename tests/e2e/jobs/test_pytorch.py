"""Real PyTorch and gpustat, in a sandbox and in a container."""

import pytest
import training
from training import SCRIPT, Place


@pytest.fixture(params=["sandbox", pytest.param("container", marks=pytest.mark.root)])
def place(request, admin, pytorch):
    if request.param == "sandbox":
        return Place(admin.program, admin.options, pytorch, SCRIPT)
    flags = ["--image", request.getfixturevalue("image")]
    flags += ["--volume", f"{pytorch}:/conda:ro", "--volume", f"{SCRIPT.parent}:/examples:ro"]
    return Place(admin.program, admin.options, "/conda", "/examples/train.py", *flags)


def test_a_data_loader_has_workers_and_shared_memory_and_the_jobs_threads(place):
    training.check_data_loader(place)


def test_torchrun_with_two_ranks_twice_at_once(place):
    training.check_torchrun_twice_at_once(place)


def test_ctrl_c_interrupts_the_training(place):
    assert "KeyboardInterrupt" in training.check_ctrl_c(place)


def test_gpustat_sees_the_share(place):
    training.check_gpustat(place)


def test_lines_reach_the_log_as_they_are_printed(place):
    training.check_lines_reach_the_log_at_once(place)


def test_a_run_that_is_paused_and_resumed_ends_with_the_same_weights(place):
    training.check_pause(place)
