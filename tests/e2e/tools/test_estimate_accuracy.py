"""`estimate` beside what transformers, PEFT and PyTorch really make."""

import csv
import json
import re
import subprocess

import pytest
from harness import ROOT
from models import a100s, write
from small_models import FAMILIES

MIB = 1 << 20
# Measured on the CPU, which has no context. What is left of the margin is its tenth.
CONTEXT = 518 * MIB
CHECKPOINTING, ACCUMULATION = "--gradient-checkpointing", "--gradient-accumulation"
# Its logits are most of its activations, as those of small models with real vocabularies are.
WORDY = FAMILIES["qwen3"] | {"vocab_size": 8000, "num_hidden_layers": 3}


@pytest.fixture
def measure(pytorch, folder):
    def run(calls):
        command = [pytorch / "bin/python", "-W", "ignore", ROOT / "tests/measure_models.py"]
        variables = {"HOME": str(folder), "HF_HUB_OFFLINE": "1"}
        done = subprocess.run(
            command, input=json.dumps(calls), env=variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture
def estimate(alone, folder):
    def run(config, batch=1, context=1, dtype="bf16", flags=()):
        write(folder, {"config.json": config})
        sizes = ["--batch", str(batch), "--context", str(context), "--dtype", dtype]
        return alone().json("estimate", ".", *sizes, *flags)

    return run


def test_every_family_has_a_small_model():
    catalog = (ROOT / "catalog/architectures/families.txt").read_text()
    types = {each for line in re.findall(r"^family (.*):", catalog, re.M) for each in line.split()}
    # transformers has these under the other name on their line.
    assert types - {"kimi_k2", "minimax_m3"} == {each["model_type"] for each in FAMILIES.values()}


@pytest.mark.timeout(600)
def test_parameters_are_those_of_transformers(measure, estimate):
    measured = measure([["count", [config]] for config in FAMILIES.values()])
    for (name, config), (parameters, saved) in zip(FAMILIES.items(), measured, strict=True):
        said = estimate(config, context=37)
        assert said["parameters"] == parameters, name
        # transformers writes some fields in other forms than it reads.
        again = estimate(
            {**json.loads(saved), "architectures": config["architectures"]}, context=37
        )
        assert again["parameters"] == parameters, name
        assert again["kv_cache_bytes"] == said["kv_cache_bytes"], name


@pytest.mark.timeout(600)
def test_caches_are_those_of_transformers(measure, estimate):
    generates = ("CausalLM", "ConditionalGeneration", "LMHeadModel")
    # Past the windows, and within them.
    cases = [
        [config, *sizes]
        for config in FAMILIES.values()
        if config["architectures"][0].endswith(generates)
        for sizes in ([3, 37, "bf16"], [1, 11, "fp32"])
    ]
    for case, size in zip(cases, measure([["cache", case] for case in cases]), strict=True):
        assert estimate(*case)["kv_cache_bytes"] == size, case


def check_peak(said, peak, case):
    needed = said["total_bytes"] - said["margin_bytes"]
    print(f"{needed / peak:.2f} of {peak / MIB:.1f} MiB:", case[0]["model_type"], *case[1:])
    assert 0.85 * peak <= needed <= 1.15 * peak, case
    assert said["total_bytes"] - CONTEXT >= peak, case


def check_training(measure, estimate, configs, ways):
    cases = [[config, *way] for config in configs for way in ways]
    for case, peak in zip(cases, measure([["train", case] for case in cases]), strict=True):
        check_peak(estimate(*case[:4], ["--train", *case[4]]), peak, case)


@pytest.mark.timeout(900)
def test_training_is_within_15_percent_of_pytorchs_peak(measure, estimate):
    names = ("llama", "gemma3_text", "phi3", "gpt2", "bert", "vit", "t5")
    ways = [
        [3, 128, "fp32", []],
        [3, 128, "bf16", [CHECKPOINTING]],
        [3, 128, "bf16", ["--lora"]],
        # Adam's state is most of it.
        [1, 32, "bf16", [ACCUMULATION]],
    ]
    check_training(measure, estimate, [WORDY, *map(FAMILIES.get, names)], ways)


@pytest.mark.timeout(900)
def test_so_is_that_of_experts_and_of_other_attention(measure, estimate):
    names = ("qwen3_moe", "gpt_oss", "deepseek_v3", "qwen3_5_text", "nemotron_h", "whisper", "clip")
    check_training(measure, estimate, map(FAMILIES.get, names), [[3, 128, "bf16", []]])


@pytest.mark.timeout(600)
def test_so_is_each_gpus_under_fsdp(measure, make_server):
    server = make_server(cards=a100s(4)).start()
    write(server.work, {"config.json": FAMILIES["llama"]})
    cases = [
        [FAMILIES["llama"], 2, context, "fp32", [], gpus]
        for context in (16, 128)
        for gpus in (2, 4)
    ]
    for case, peak in zip(cases, measure([["train", case] for case in cases]), strict=True):
        _, batch, context, _, _, gpus = case
        flags = f"--train --dtype fp32 --batch {batch * gpus} --context {context}".split()
        total = server.admin.json("estimate", ".", *flags)["bytes_per_gpu"][f"a100-40gb.x{gpus}"]
        check_peak(
            {"total_bytes": total, "margin_bytes": CONTEXT + (total - CONTEXT) / 11}, peak, case
        )


@pytest.mark.timeout(600)
def test_so_is_a_prefills(measure, estimate):
    names = ("llama", "gemma3_text", "phi3", "qwen3_moe", "deepseek_v3", "gpt2")
    cases = [[FAMILIES[name], 6, 128, "bf16"] for name in names]
    for case, peak in zip(cases, measure([["prefill", case] for case in cases]), strict=True):
        check_peak(estimate(*case), peak, case)


@pytest.mark.full
def test_published_models_have_their_true_counts(alone):
    published = ROOT.parent / "shared/data/model-configs/recent"
    if not published.exists():
        pytest.skip(
            f"needs the configs of ai-dynamo/aiconfigurator and their counts in {published}"
        )
    with (published / "parameters.csv").open() as file:
        counts = {row["model"]: int(row["parameters"]) for row in csv.DictReader(file)}
    said = {name: alone().json("estimate", str(published / name)) for name in counts}
    assert {name: each["parameters"] for name, each in said.items()} == counts
    for name, each in said.items():
        assert each["dtype"] == "stored" or not name.endswith(("FP8", "NVFP4")), name
