import json
import os
import subprocess

import pytest
from harness import ROOT
from models import SHAPES, gguf, safetensors
from small_models import FAMILIES

QUANTISED = {"quant_method": "gptq", "bits": 4, "dynamic": {"-:.*attn": {}}, "ignore": ["*.gate"]}

# For each of the parsers of parsers.cpp, in its order.
SEEDS = [
    [b"10.5 GiB", b"1-01:30:00", b"1h30m", b"2026-05-31T10:00:00Z", b"0-99:3,7%8", b"[::1]:80:80"],
    [
        b"OSC4-HMAC-SHA256 Credential=K/20260101/r/api/osc4_request, "
        b"SignedHeaders=host;x-osc-date, Signature=00",
        b"HTTP/1.1 200 OK\r\nLocation: http://localhost:8888/a\r\nConnection: close\r\n\r\n",
    ],
    [b"e30.eyJzdWIiOiIxIn0.c2ln", b'{"email": "a@b", "email_verified": true, "groups": ["g"]}'],
    [b"argument=true\0variable=A=b\0limit=1 2 3\0search=PATH=/a\0", bytes([9, *[0] * 7] * 4)],
    [json.dumps(shape["config"]).encode() for shape in SHAPES.values()]
    + [
        json.dumps({**config, "quantization_config": QUANTISED}).encode()
        for config in FAMILIES.values()
    ],
    [safetensors({"layers.0.weight": [4, 4]})],
    [gguf({"block_count": 1, "embedding_length": 32}, {"blk.0.weight": [32, 32]}, words=2)],
    [
        b"timestamp,duration,num_gpus,cluster\n2026-05-31 10:00:00,60,1,a\n",
        b"JobID|Submit|Elapsed|AllocTRES|Account\n1|31/05/2026 10:00|1-01:00:00|gres/gpu=2|a\n",
    ],
    [b"sn,cpu_milli,memory_mib,gpu,model\nn,8000,4096,2,T4\n"],
    [b"name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\np,1000,512,1,500,T4|P100\n"],
    [b'A title\n\nproject;quota;limit;weight;department\n"a";1,5;2;1;d\n'],
]


@pytest.mark.full
def test_no_input_breaks_a_parser(tmp_path):
    for parser, seeds in enumerate(SEEDS):
        for number, seed in enumerate(seeds):
            (tmp_path / f"seed-{parser}-{number}").write_bytes(bytes([parser]) + seed)
    seconds = os.environ.get("TRANCHE_FUZZ_SECONDS", "240")
    flags = [f"-max_total_time={seconds}", "-max_len=2048", "-timeout=10", "-malloc_limit_mb=256"]
    program = ROOT / "build/fuzz/tests/fuzz/fuzz_parsers"
    assert subprocess.run([program, *flags, tmp_path], cwd=program.parent).returncode == 0
