"""Whether a container finds the driver, and is held to its share."""

import os
import re
import shutil

from local_image import serve_image
from memory_checks import CAP, IN_A_SHARE, LEAST, QUERY_SIZE, SLACK, watch
from trial import Finding, Job, NotRunError, Trial


def in_a_container(trial: Trial) -> tuple[str, ...]:
    """The flags of `tranche run`."""
    if os.geteuid() != 0 or not shutil.which("podman"):
        raise NotRunError("containers need root, and Podman")
    return ("--image", trial.ask("image", "pull", serve_image())["id"], *IN_A_SHARE)


def size(trial: Trial) -> Finding:
    read = watch(trial, *QUERY_SIZE, flags=in_a_container(trial)).output.strip()
    return Finding(read == str(CAP), {"nvidia_smi_mib": read})


def fills(trial: Trial, script: str) -> Finding:
    # The last stays long enough to be seen from outside.
    script += "; /bin/gpu-fill 3GiB 1s"
    seen = watch(trial, "sh", "-c", script, flags=in_a_container(trial))
    got = max(map(int, re.findall(r"out of memory after (\d+) MiB", seen.output)), default=0)
    passed = LEAST <= got < CAP and LEAST <= seen.peak_mib <= CAP + SLACK
    return Finding(passed, {"peak_mib": seen.peak_mib, "got_mib": got}, seen.output)


def cap(trial: Trial) -> Finding:
    return fills(trial, "/bin/gpu-fill 10GiB")


def second_user(trial: Trial) -> Finding:
    """As under an entry point that drops root."""
    return fills(trial, "/bin/gpu-fill 1MiB && chroot --userspec=1234:1234 / /bin/gpu-fill 10GiB")


def pause(trial: Trial) -> Finding:
    idle = trial.cards.used_mib()
    job = Job(trial, ["/bin/gpu-fill", "2GiB", "5m"], *in_a_container(trial))
    job.until(lambda: job.lines("holding"))
    held = trial.cards.used_mib() - idle
    trial.ask("suspend", job.id)
    left = trial.cards.used_mib() - idle
    trial.ask("resume", job.id)
    back = trial.cards.used_mib() - idle
    figures = {"held_mib": held, "mib_while_paused": left, "mib_after": back}
    return Finding(left <= SLACK and abs(back - held) <= SLACK, figures)
