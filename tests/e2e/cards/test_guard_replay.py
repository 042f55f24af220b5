"""The installed guard, in a real share, on the calls that were recorded on an H200."""

import json
import shutil

import pytest
from harness import BUILD, ROOT

# Cap, peak and final charge in MiB, and refusals, as recorded with each trace.
RECORDED = {
    "array": (4096, 3846, 3846, 2),
    "cupy": (4096, 3848, 3848, 6),
    "jax": (4096, 3622, 3622, 0),
    "jax_async": (4096, 4070, 3910, 2),
    "nvidia-smi": (4096, 0, 0, 0),
    "pool": (4096, 4070, 3846, 1),
    "torch": (4096, 4040, 4038, 4),
    "torch_async": (4096, 4074, 4074, 1),
    "torch_expand": (4096, 4080, 4038, 2),
    "torch_graph": (4096, 3856, 3856, 2),
    "torch_suspend": (8192, 2472, 2468, 0),
    "vmm_release": (4096, 3846, 3846, 1),
}


@pytest.mark.parametrize("name", RECORDED)
def test_replay_reaches_the_recorded_totals_and_refusals(ada, server, name):
    cap, peak, end, refusals = RECORDED[name]
    shutil.copy(BUILD / "tests/replay", server.work)
    (server.work / "replay").chmod(0o755)
    with (ROOT / f"tests/guard/h200/{name}.jsonl").open() as trace:
        result = ada.out("run", "--gpu-memory", f"{cap}MiB", "--", "./replay", stdin=trace)
    assert json.loads(result) == {
        "peak_mib": peak,
        "end_mib": end,
        "refusals": refusals,
        "wrongly_refused": 0,
        "wrongly_granted": 0,
        "card_reads_mib": cap,
    }
