import json
import struct
from types import SimpleNamespace

import pytest
from harness import User
from models import SHAPES, Hub, gguf, safetensors

GIB = 1 << 30
LLAMA = SHAPES["Llama-3.1-8B"]
FIGURES = {"block_count": 2, "embedding_length": 64, "attention.head_count": 4}


@pytest.fixture
def alone(program, folder):
    """Somebody with no server, who is given no hub but the test's own."""

    def make(**variables):
        nowhere = SimpleNamespace(program=program, work=folder, state=folder)
        offline = {} if "HF_ENDPOINT" in variables else {"HF_HUB_OFFLINE": "1"}
        return User(nowhere, **offline, **variables)

    return make


@pytest.fixture
def hubs():
    made = [Hub(), Hub()]
    yield made
    for hub in made:
        hub.close()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))


def as_bytes(content):
    return content if isinstance(content, bytes) else json.dumps(content).encode()


def sharded(padding=b""):
    shards = {"a": "model-00001-of-00002.safetensors", "b": "model-00002-of-00002.safetensors"}
    return {
        "config.json": as_bytes({"model_type": "novel"}),
        "model.safetensors.index.json": as_bytes({"weight_map": shards}),
        shards["a"]: safetensors({"a": [1000, 64]}) + padding,
        shards["b"]: safetensors({"b": [64], "c": [3, 5, 7]}) + padding,
    }


@pytest.mark.parametrize("name", SHAPES)
def test_c6_counts_are_exact(alone, folder, name):
    write(folder, {"config.json": SHAPES[name]["config"]})
    said = alone().json("estimate", ".", "--context", "512", "--batch", "2")
    assert said["parameters"] == SHAPES[name]["parameters"]
    assert said["weights_bytes"] == 2 * said["parameters"]
    assert said["kv_cache_bytes"] == 1024 * SHAPES[name]["kv_bytes_per_token"]


def test_c6_types_and_training(alone, folder):
    write(folder, {"config.json": LLAMA["config"]})
    user, count = alone(), LLAMA["parameters"]
    for dtype, bits in {"fp32": 32, "Float16": 16, "int8": 8, "int4": 4}.items():
        assert user.json("estimate", ".", "--dtype", dtype)["weights_bytes"] == count * bits // 8
    adam = user.json("estimate", "config.json", "--train")
    assert adam["weights_bytes"] + adam["training_bytes"] == 16 * count
    # What PEFT reports for rank 16 on all linear layers of this model.
    assert user.json("estimate", ".", "--lora")["training_bytes"] == 16 * 41_943_040
    assert "activations" in user.out("estimate", ".", "--train").partition("leaves out")[2]
    for flags in (["--dtype", "int3"], ["--context", "0"], ["--train", "--dtype", "int4"]):
        assert user.refusal("estimate", ".", *flags) == "invalid-argument"


def test_c6_the_cheapest_size_here_comes_first(cloud):
    write(cloud.work, {"config.json": SHAPES["Qwen2.5-0.5B"]["config"]})
    admin = cloud.admin
    for cheapest in ("p100", "v100"):
        for model in ("p100", "v100", "p6"):
            admin.out("price", "set", model, "1" if model == cheapest else "9")
        said = admin.json("estimate", ".")
        assert said["fits"][0] == f"{cheapest}.1of8"
    sizes = {size["name"]: size for size in admin.json("sizes")}
    said = admin.json("estimate", ".", "--train")
    assert said["fits"]
    for name in said["fits"]:
        assert sizes[name]["gpus"] * sizes[name]["gpu_memory_gib"] * GIB >= said["total_bytes"]


def test_an_unknown_architecture_is_counted_from_its_tensors_or_refused(alone, folder):
    write(folder, {"config.json": {**LLAMA["config"], "model_type": "novel"}})
    user = alone()
    assert user.refusal("estimate", ".") == "invalid-argument"
    assert "novel" in user.message
    write(folder, sharded())
    for path in (".", "model-00002-of-00002.safetensors", "model.safetensors.index.json"):
        said = user.json("estimate", path)
        assert (said["parameters"], said["kv_cache_bytes"]) == (64_169, None)
    (folder / "model-00001-of-00002.safetensors").unlink()
    assert user.refusal("estimate", ".") == "not-found"


def test_gguf_is_read_as_it_is_quantised(alone, folder):
    write(folder, {"m.gguf": gguf(FIGURES, {"blk.0.w": [64, 1000]}, words=300_000)})
    said = alone().json("estimate", "m.gguf", "--context", "100")
    assert (said["parameters"], said["weights_bytes"]) == (64_000, 64_000 // 32 * 18)
    assert said["kv_cache_bytes"] == 100 * 2 * 2 * 64 * 2


def test_a_header_that_is_cut_anywhere_is_refused(alone, folder):
    user = alone()
    whole = {"m.gguf": gguf(FIGURES, {"w": [64, 2]}), "m.safetensors": safetensors({"w": [2]})}
    for name, content in whole.items():
        for length in [*range(0, len(content), 7), len(content) - 1]:
            write(folder, {name: content[:length]})
            assert user.refusal("estimate", name) == "invalid-argument"


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("m.safetensors", struct.pack("<Q", 1 << 40) + b"{"),
        ("m.safetensors", safetensors({"w": [1 << 40, 1 << 40]})),
        ("m.safetensors", struct.pack("<Q", 1 << 20) + b'{"a":' + b"[" * (1 << 20)),
        ("m.gguf", b"GGUF" + struct.pack("<IQQ", 3, 1 << 60, 0)),
        ("m.gguf", b"GGUF" + struct.pack("<IQQQ", 3, 0, 1, 1 << 62)),
    ],
    ids=["length", "shape", "nesting", "count", "text"],
)
def test_an_oversized_header_is_refused_unread(alone, folder, name, header):
    with (folder / name).open("wb") as file:
        file.write(header)
        file.truncate(100 * GIB)
    done = alone().shell(f"ulimit -v 500000; tranche estimate {name}")
    assert done.returncode == 1
    assert name in done.stderr


def test_a_hub_is_asked_for_headers_only_and_its_token_goes_nowhere_else(alone, hubs):
    hub, mirror = hubs
    hub.files = mirror.files = sharded(padding=bytes(20 << 20))
    hub.token, hub.redirect_to = "secret", mirror.url
    stranger = alone(HF_ENDPOINT=hub.url)
    assert stranger.refusal("estimate", "lab/model") == "permission-denied"
    assert "HF_TOKEN" in stranger.message
    user = alone(HF_ENDPOINT=hub.url + "/", HF_TOKEN="secret")
    assert user.json("estimate", "lab/model")["parameters"] == 64_169
    assert set(mirror.tokens_seen) == {None}
    assert mirror.bytes_sent < 1 << 20
    assert user.refusal("estimate", "lab/other") == "not-found"


def test_a_cut_reply_and_endless_redirects_are_failures(alone, hubs):
    hub = hubs[0]
    hub.files = {"config.json": as_bytes(LLAMA["config"])}
    user = alone(HF_ENDPOINT=hub.url)
    assert user.json("estimate", "lab/model")["parameters"] == LLAMA["parameters"]
    hub.cuts_replies = True
    assert user.refusal("estimate", "lab/model") == "unavailable"
    hub.cuts_replies, hub.redirect_to = False, ""
    assert user.refusal("estimate", "lab/model") == "unavailable"
    assert "redirects" in user.message


def test_the_local_cache_comes_before_the_hub(alone, folder, hubs):
    assert alone().refusal("estimate", "lab/model") == "not-found"
    cached = {"refs/main": b"abc", "snapshots/abc/config.json": LLAMA["config"]}
    write(folder / ".cache/huggingface/hub/models--lab--model", cached)
    said = alone(HF_ENDPOINT=hubs[0].url).json("estimate", "lab/model")
    assert (said["parameters"], hubs[0].tokens_seen) == (LLAMA["parameters"], [])
