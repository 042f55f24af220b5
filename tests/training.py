"""Real programs, and what must be so of them in a sandbox, in a container and in a pod."""

import json
import re
import signal
import subprocess

from harness import ROOT, eventually

SCRIPT = ROOT / "examples/train.py"
SHARE = ("--gpu-memory", "10GiB", "--cpus", "1")
# Several tests may be importing PyTorch at once.
PATIENCE = 300

# Each batch is 128 MiB, which is twice what a container's /dev/shm usually holds.
LARGE_BATCHES = """
import torch
data = torch.utils.data.TensorDataset(torch.ones(1, 1 << 24).expand(8, -1))
loader = torch.utils.data.DataLoader(data, 2, num_workers=2)
print([(batch.is_shared(), int(batch[:, :5].sum())) for [batch] in loader], torch.get_num_threads())
"""

HOLD_AND_LOOK = """
import ctypes as c, subprocess, sys
cuda, context = c.CDLL("libcuda.so.1"), c.c_void_p()
assert cuda.cuInit(0) == 0
cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0); cuda.cuCtxSetCurrent(context)
assert cuda.cuMemAlloc_v2(c.byref(c.c_uint64()), c.c_size_t(1 << 30)) == 0
sys.exit(subprocess.call([sys.executable, "-m", "gpustat", "--json"]))
"""


def check_trained(output):
    """Returns the hash of the weights."""
    losses = [float(loss) for loss in re.findall(r"(?m)^epoch \d+: loss (\S+)", output)]
    assert losses[-1] < losses[0] / 4, output
    assert float(re.search(r"accuracy (\S+)%", output)[1]) > 95, output
    return re.search(r"(?m)^weights (\w+)", output)[1]


class Place:
    """Where jobs run. `prefix` is PyTorch's environment as they see it, and `script` train.py."""

    def __init__(self, tranche, options, prefix, script, *flags):
        self.tranche, self.options, self.prefix, self.script = tranche, options, prefix, script
        self.flags = flags

    def start(self, *arguments):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        # A shell has what it starts in the background ignore Ctrl-C, and a job inherits that.
        command = ["env", "--default-signal=INT", self.tranche, *arguments]
        return subprocess.Popen(command, text=True, **pipes, **self.options)

    def output_of(self, process):
        output, errors = process.communicate(timeout=PATIENCE)
        assert process.returncode == 0, output + errors
        return output

    def call(self, *arguments):
        return self.output_of(self.start(*arguments))

    def python(self, *arguments, flags=()):
        python = f"{self.prefix}/bin/python"
        return self.start("run", *self.flags, *SHARE, *flags, "--", python, *arguments)

    def submit(self, *arguments):
        return self.output_of(self.python(*arguments, flags=["--detach"])).strip()

    def wait_for_log(self, job, words):
        eventually(lambda: words in self.call("logs", job), PATIENCE, pause=0.2)


def check_data_loader(place):
    assert place.output_of(place.python("-c", LARGE_BATCHES)).endswith(f"{[(True, 10)] * 4} 1\n")


def check_torchrun_twice_at_once(place):
    command = (f"{place.prefix}/bin/torchrun", "--nproc-per-node", "2", place.script)
    both = [place.python(*command, "--workers", "0") for _ in range(2)]
    outputs = [place.output_of(each) for each in both]
    assert all("in 2 ranks" in output for output in outputs)
    assert len({check_trained(output) for output in outputs}) == 1


def check_ctrl_c(place):
    """Returns what it said last."""
    run = place.python(place.script, "--epochs", "100000")
    assert any(line.startswith("epoch 1:") for line in run.stdout), run.stderr.read()
    run.send_signal(signal.SIGINT)
    errors = run.communicate(timeout=PATIENCE)[1]
    assert run.returncode in (130, -signal.SIGINT), errors
    eventually(lambda: json.loads(place.call("--json", "ps")) == [], pause=0.2)
    return errors


def check_gpustat(place):
    [card] = json.loads(place.output_of(place.python("-c", HOLD_AND_LOOK)))["gpus"]
    [process] = card["processes"]
    assert (card["memory.total"], process["gpu_memory_usage"]) == (10240, 1024 + 518)
    assert card["memory.used"] == 1024 + 518


def check_lines_reach_the_log_at_once(place):
    job = place.submit("-c", "import time; print('begun'); time.sleep(999)")
    place.wait_for_log(job, "begun")
    place.call("cancel", "--now", job)
    assert place.call("logs", job) == "begun\n"


def check_pause(place, epochs=60):
    command = (place.script, "--epochs", str(epochs), "--workers", "2")
    plain, paused = place.submit(*command), place.submit(*command)
    place.wait_for_log(paused, "epoch 1:")
    eventually(lambda: json.loads(place.call("--json", "show", paused))["can_pause"], pause=0.2)
    place.call("suspend", paused)
    so_far = place.call("logs", paused)
    place.call("wait", plain)
    assert place.call("logs", paused) == so_far
    assert "weights" not in so_far
    place.call("resume", paused)
    place.call("wait", paused)
    assert check_trained(place.call("logs", paused)) == check_trained(place.call("logs", plain))
