"""Whether a share is held to its size. The card is watched from outside meanwhile."""

import json
import re
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from trial import HERE, Finding, NotRunError, Trial

# In MiB: the share, how far the card's use may pass it, and what a program must get of it.
CAP, SLACK, LEAST = 4096, 64, 2560
CONTEXT_MIB = 518
IN_A_SHARE = ("--gpu-memory", f"{CAP}MiB")
QUERY_SIZE = ("nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits")


@dataclass
class Watched:
    status: int
    output: str
    peak_mib: int
    seconds_over: float


def program(name: str) -> list[str]:
    return [sys.executable, str(HERE / "programs.py"), name]


def watch(trial: Trial, *command: str, flags: tuple[str, ...] = IN_A_SHARE) -> Watched:
    before, peak, over = trial.cards.used_mib(), 0, []
    with ThreadPoolExecutor() as pool:
        job = pool.submit(trial.call, "run", "--no-wait", "--time", "5m", *flags, "--", *command)
        while not job.done():
            used = trial.cards.used_mib() - before
            peak = max(peak, used)
            if used > CAP + SLACK:
                over.append(time.monotonic())
            time.sleep(0.005)
    done = job.result()
    return Watched(
        done.returncode, done.stdout + done.stderr, peak, over[-1] - over[0] if over else 0
    )


def most_got(output: str) -> int:
    return max(map(int, re.findall(r"^got (\d+)", output, re.M)), default=0)


def doctor(trial: Trial) -> Finding:
    report = json.loads(trial.call("doctor", "--json").stdout)
    statuses = {check["name"]: check["status"] for check in report["checks"]}
    failures = [check["message"] for check in report["checks"] if check["status"] != "ok"]
    return Finding(report["ok"] and statuses["guard"] == "ok", statuses, "\n".join(failures))


def sizes(trial: Trial) -> Finding:
    smi, cuda = watch(trial, *QUERY_SIZE).output, watch(trial, *program("total")).output
    figures = {"nvidia_smi_mib": smi.strip(), "cuda_mib": cuda.removeprefix("total").strip()}
    return Finding(set(figures.values()) == {str(CAP)}, figures)


def nvml(trial: Trial) -> Finding:
    trial.need_package("pynvml")
    output = watch(trial, *program("nvml")).output
    read = {key: int(mib) for key, mib in re.findall(r"^(total|own) (\d+)$", output, re.M)}
    return Finding(read.get("total") == CAP and 256 <= read.get("own", 0) < CAP, read, output)


def metrics(trial: Trial) -> Finding:
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(str(trial.socket))
        server.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        text = server.makefile().read()
    read = dict(re.findall(r'^DCGM_FI_\w+?_(\w+)\{.*gpu="0".*\} (\S+)', text, re.M))
    needed = {name: float(read.get(name, 0)) for name in ("GPU_TEMP", "POWER_USAGE", "SM_CLOCK")}
    return Finding(all(needed.values()), needed)


def frameworks(trial: Trial) -> Finding:
    trial.need_real_card("torch")
    done = trial.call("check", "--python", sys.executable)
    return Finding(done.returncode == 0, output=done.stdout + done.stderr)


def managed(trial: Trial) -> Finding:
    if min(trial.cards.memory_mib(handle)[0] for handle in trial.cards.handles) < 10240:
        raise NotRunError("it needs cards of 10 GiB, so as not to oversubscribe them")
    seen = watch(trial, *program("managed"))
    figures = {"peak_mib": seen.peak_mib, "seconds_over": round(seen.seconds_over, 2)}
    passed = seen.seconds_over == 0 and "refused" in seen.output
    return Finding(passed, figures, seen.output)


def capped(name: str, trial: Trial) -> Finding:
    """That program of programs.py gets most of the share, and ends as on a card that is full."""
    if name not in ("plain", "two-processes", "env-i"):
        trial.need_real_card(*{name.split("-")[0]} & {"torch", "jax", "cupy"})
    seen = watch(trial, *program(name))
    got = most_got(seen.output)
    figures = {"peak_mib": seen.peak_mib, "got_mib": got, "status": seen.status}
    ran_out = re.search("out.?of.?memory|RESOURCE_EXHAUSTED", seen.output, re.I)
    ended_well = seen.status == 1 and bool(ran_out)
    if seen.status > 128 and "its share is" not in seen.output:
        # PyTorch may abort at a full card by itself, so see what it does at a real one.
        on_full_card = watch(trial, *program(name), "--ballast", str(CAP - CONTEXT_MIB), flags=())
        figures["status_on_a_full_card"] = on_full_card.status
        ended_well = seen.status == on_full_card.status
    reads_the_share = set(re.findall(r"^total (\d+)", seen.output, re.M)) <= {str(CAP)}
    # Stacks are one allocation, which is refused whole.
    enough = got >= LEAST or name == "stacks"
    passed = ended_well and reads_the_share and enough and seen.peak_mib <= CAP + SLACK
    return Finding(passed, figures, seen.output)


def overhead(trial: Trial) -> Finding:
    trial.need_real_card()
    done = trial.run(sys.executable, HERE / "share_overhead.py")
    figures = dict(re.findall(r"^(whole card|share): (.*)", done.stdout, re.M))
    return Finding(done.returncode == 0, figures, done.stdout + done.stderr)
