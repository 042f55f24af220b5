"""Real PyTorch and gpustat in pods, and what any pod is given of the driver."""

import re
import shutil
import subprocess

import pytest
import training
from cluster import IMAGE, STAY, pod, share
from harness import BUILD

pytestmark = pytest.mark.root


@pytest.fixture(scope="module")
def home(whole_cluster, pytorch):
    """The tree that the nodes share, with PyTorch installed in it."""
    tree = whole_cluster.folder / "home"
    if subprocess.run(["cp", "-al", pytorch, tree / "conda"]).returncode != 0:
        subprocess.run(["cp", "-aT", pytorch, tree / "conda"], check=True)
    shutil.copy(training.SCRIPT, tree)
    return tree


@pytest.fixture
def place(cluster, home):
    cluster.pool("whole", "count=4")
    options = {"env": cluster.env, "cwd": home}
    return training.Place(BUILD / "bin/tranche", options, home / "conda", home / "train.py")


def test_a_data_loader_gpustat_and_the_log(place):
    training.check_data_loader(place)
    training.check_gpustat(place)
    training.check_lines_reach_the_log_at_once(place)


def test_torchrun_twice_at_once_and_ctrl_c(place):
    training.check_torchrun_twice_at_once(place)
    training.check_ctrl_c(place)


@pytest.mark.full
def test_a_run_that_is_paused_and_resumed_ends_with_the_same_weights(place):
    training.check_pause(place, epochs=200)


def test_ddp_on_two_nodes_ends_with_the_weights_of_one_node(one_zone, home):
    def weights(*flags):
        train = (home / "conda/bin/python", home / "conda/bin/torchrun", "train.py", "--workers=0")
        output = one_zone.run("tranche", "run", *flags, "--", *train, cwd=home)
        assert "in 2 ranks" in output
        return training.check_trained(re.sub(r"(?m)^0: ", "", output))

    assert weights("--nodes", "2") == weights("--nodes", "1", "--gpus", "2")


def test_an_image_that_knows_nothing_of_nvidia_finds_the_driver(cluster):
    cluster.pool("whole", "count=4")
    script = f"""echo $(env -i gpu-fill 1GiB) $(ls /dev/dri | wc -l) $(ls /dev/nvidia-uvm) \
        $(cat /etc/OpenCL/vendors/nvidia.icd); {STAY}"""
    cluster.create(pod("whole", script=script), share("part", 4096, script=script))
    for name in ("whole", "part"):
        assert cluster.log(name) == "holding 1024 MiB 2 /dev/nvidia-uvm libnvidia-opencl.so.1"


def test_an_images_own_command_and_an_instances_variables(cluster):
    cluster.pool("whole", "count=1")
    # Its CMD is a shell, which has no input.
    assert cluster.run("tranche", "run", "--image", IMAGE) == ""
    said = cluster.run("tranche", "run", "--image", IMAGE, "--entrypoint", "--", "echo", "$(A)")
    assert said == "$(A)\n"
    flags = ("--image", IMAGE, "--size", "tinav5.c1r1p1", "--env", "GREETING=$(hello)")
    cluster.tranche("instance", "create", "vars", *flags)
    (name,) = cluster.running("tranche-jobs")
    seen = cluster.kubectl("exec", "-n", "tranche-jobs", name, "--", "sh", "-c", "echo $GREETING")
    assert seen == "$(hello)\n"
    cluster.tranche("instance", "delete", "vars")
