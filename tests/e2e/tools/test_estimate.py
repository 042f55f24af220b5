import json
import struct

import pytest
from harness import request
from models import SHAPES, Hub, a100s, as_bytes, gguf, safetensors, write
from small_models import FAMILIES

GIB = 1 << 30
LLAMA = SHAPES["Llama-3.1-8B"]
FIGURES = {"block_count": 2, "embedding_length": 64, "attention.head_count": 4}


@pytest.fixture
def hubs():
    made = [Hub(), Hub()]
    yield made
    for hub in made:
        hub.close()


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
    assert "\nactivations " in user.out("estimate", ".", "--train")
    for flags in (
        "--dtype int3",
        "--context 0",
        "--train --dtype int4",
        "--qlora --dtype bf16",
        "--kv-dtype int3",
        "--lora --kv-dtype fp8",
        "--gradient-checkpointing",
    ):
        assert user.refusal("estimate", ".", *flags.split()) == "invalid-argument"
    assert (
        user.refusal("estimate", ".", "--context", "100000000", "--batch", "1000000") == "too-large"
    )


def test_the_parts_add_up_and_qlora_leaves_the_embeddings_in_16_bits(alone, folder):
    write(folder, {"config.json": LLAMA["config"]})
    user = alone()
    for flags in ([], ["--train"], ["--lora"], ["--qlora"]):
        said = user.json("estimate", ".", *flags)
        parts = [value for key, value in said.items() if key.endswith("_bytes")]
        assert sum(parts) == 2 * said["total_bytes"]
    embeddings, norms = 2 * 128256 * 4096, 65 * 4096
    packed = LLAMA["parameters"] - embeddings - norms
    stored = packed // 2 + packed // 64 * 4 + 2 * (embeddings + norms)
    assert said["weights_bytes"] + said["quantiser_bytes"] == stored


def test_the_cache_has_its_own_type_and_a_prefill_can_be_in_chunks(alone, folder):
    write(folder, {"config.json": LLAMA["config"], "hybrid.json": FAMILIES["mamba2"]})
    user = alone()

    def said(*flags, of="."):
        return user.json("estimate", of, "--context", "32k", *flags)

    for name, bits in {"auto": 16, "FP8": 8, "fp8_e5m2": 8, "fp32": 32, "q8_0": 8.5}.items():
        assert said("--kv-dtype", name)["kv_cache_bytes"] == 4 * GIB * bits / 16
    state = said(of="hybrid.json")["kv_cache_bytes"]
    assert said("--kv-dtype", "fp8", of="hybrid.json")["kv_cache_bytes"] == state
    whole = said("--batch", "4")["activations_bytes"]
    assert said("--batch", "4", "--prefill-chunk", "8k")["activations_bytes"] == whole / 16


@pytest.mark.parametrize(
    ("family", "change", "named"),
    [
        ("llama", {"hidden_size": ...}, "hidden_size"),
        ("llama", {"num_hidden_layers": "32"}, "num_hidden_layers"),
        ("llama", {"num_hidden_layers": 10**6}, "num_hidden_layers"),
        ("llama", {"num_attention_heads": 0}, "num_attention_heads"),
        ("llama", {"vocab_size": 1000.5}, "vocab_size"),
        ("llama", {"intermediate_size": -1}, "intermediate_size"),
        ("llama", {"tie_word_embeddings": "false"}, "tie_word_embeddings"),
        ("llama", {"architectures": ["LlavaLlamaForCausalLM"]}, "LlavaLlamaForCausalLM"),
        ("llama", {"per_layer_config": {"2": {"intermediate_size": 8}}}, "per_layer_config"),
        ("qwen2", {"architectures": ["Qwen2ForRewardModel"]}, "Qwen2ForRewardModel"),
        ("gemma2", {"layer_types": ["novel_attention"] * 6}, "novel_attention"),
        ("gemma2", {"layer_types": ["full_attention"]}, "layer_types"),
        ("gemma3", {"text_config": ...}, "text_config"),
        ("gemma3", {"vision_config": "big"}, "vision_config"),
        (
            "gpt_oss",
            {"sliding_window": None, "layer_types": ["sliding_attention"]},
            "sliding_window",
        ),
        ("llava", {"text_config": {"model_type": "novel"}}, "novel"),
        ("nemotron_h", {"hybrid_override_pattern": "MXM"}, "hybrid_override_pattern"),
        ("nemotron_h", {"hybrid_override_pattern": ""}, "hybrid_override_pattern"),
        ("bert", {"add_cross_attention": True}, "add_cross_attention"),
    ],
)
def test_a_config_that_cannot_be_followed_is_refused_by_its_field(
    alone, folder, family, change, named
):
    config = {key: value for key, value in (FAMILIES[family] | change).items() if value is not ...}
    write(folder, {"config.json": config})
    user = alone()
    assert user.refusal("estimate", ".")
    assert named in user.message
    assert "\n" in user.message.strip()


def test_a_config_is_read_as_python_and_editors_write_it(alone, folder):
    config = json.dumps(
        {**LLAMA["config"], "limit": [0, float("inf")], "a": float("nan")}, indent=2
    )
    write(folder, {"config.json": config.replace("\n", "\r\n").encode("utf-8-sig")})
    assert alone().json("estimate", ".")["parameters"] == LLAMA["parameters"]


def test_a_config_that_is_no_json_is_refused_by_its_line(alone, folder):
    user = alone()
    causes = {b'{\n"a": 1,\n}': 'line 3 has "}"', b'{"a": [': "cut short", b"[1e999]": "too large"}
    for text, cause in causes.items():
        write(folder, {"config.json": text})
        assert user.refusal("estimate", ".") == "invalid-argument"
        assert cause in user.message


def test_a_head_that_transformers_takes_to_be_tied_still_takes_memory(alone, folder):
    write(folder, {"config.json": {**FAMILIES["t5"], "tie_word_embeddings": False}})
    said = alone().json("estimate", ".")
    assert said["weights_bytes"] == 2 * (said["parameters"] + 1000 * 80)


def test_c6_the_cheapest_size_here_comes_first(cloud):
    write(cloud.work, {"config.json": SHAPES["Qwen2.5-0.5B"]["config"]})
    admin = cloud.admin
    for cheapest in ("p100", "v100"):
        for model in ("p100", "v100", "p6"):
            admin.out("price", "set", model, "1" if model == cheapest else "9")
        said = admin.json("estimate", ".")
        assert said["fits"][0] == f"{cheapest}.1of8"
    sizes = {size["name"]: size for size in admin.json("sizes")}
    said = admin.json("estimate", ".", "--train", "--context", "512")
    assert said["fits"]
    for name in said["fits"]:
        assert sizes[name]["gpus"] * sizes[name]["gpu_memory_gib"] * GIB >= said["total_bytes"]


def test_only_sizes_that_the_project_may_run_are_suggested(make_server):
    server = make_server(cards=a100s(4)).start()
    admin = server.admin
    write(server.work, {"config.json": LLAMA["config"]})
    assert {"a100-40gb.1of2", "a100-40gb.x4"} <= set(admin.json("estimate", ".")["fits"])
    admin.out("project", "create", "small", "--quota", "1", "--limit", "1")
    limited = admin.json("estimate", ".", "--project", "small")["fits"]
    assert limited == ["a100-40gb.1of2", "a100-40gb.x1"]
    body = {"config": json.dumps(LLAMA["config"]), "project": "small"}
    assert request(server, "POST", "/v1/estimates", body)[1]["fits"] == limited
    assert admin.refusal("estimate", ".", "--project", "none") == "not-found"
    # A size that is only busy can be waited for.
    admin.out("run", "--detach", "--project", "small", "--", "sleep", "600")
    assert admin.json("estimate", ".", "--project", "small")["fits"] == limited


@pytest.mark.everywhere
@pytest.mark.needs
def test_a_member_is_offered_the_sizes_of_the_cards_that_are_there(ada, folder):
    write(folder, {"config.json": LLAMA["config"]})
    fits = ada.json("estimate", str(folder / "config.json"))["fits"]
    assert fits == ["a100-40gb.1of2", "a100-40gb.x1", "a100-40gb.x2"]


def test_cards_share_the_state_of_training_but_not_a_sequence(make_server):
    server = make_server(cards=a100s(8)).start()
    write(server.work, {"config.json": LLAMA["config"]})

    def said(*flags):
        return server.admin.json("estimate", ".", "--train", "--context", "8k", *flags)

    whole = said()
    assert whole["total_bytes"] < 8 * 39 * GIB
    assert whole["fits"] == []
    assert said("--gradient-checkpointing", "--batch", "8")["fits"] == ["a100-40gb.x8"]
    assert said("--gradient-checkpointing", "--batch", "9")["fits"] == []


def test_an_unknown_architecture_is_counted_from_its_tensors_or_refused(alone, folder):
    write(folder, {"config.json": {**LLAMA["config"], "model_type": "novel"}})
    user = alone()
    assert user.refusal("estimate", ".") == "invalid-argument"
    assert "novel" in user.message
    write(folder, sharded())
    for path in (".", "model-00002-of-00002.safetensors", "model.safetensors.index.json"):
        said = user.json("estimate", path)
        assert (said["parameters"], said["kv_cache_bytes"]) == (64_169, None)
    assert user.refusal("estimate", ".", "--train") == "invalid-argument"
    assert "novel" in user.message
    (folder / "model-00001-of-00002.safetensors").unlink()
    assert user.refusal("estimate", ".") == "not-found"


def test_gguf_is_read_as_it_is_quantised(alone, folder):
    write(folder, {"m.gguf": gguf(FIGURES, {"blk.0.w": [64, 1000]}, words=300_000)})
    said = alone().json("estimate", "m.gguf", "--context", "100")
    assert (said["parameters"], said["weights_bytes"]) == (64_000, 64_000 // 32 * 18)
    assert said["kv_cache_bytes"] == 100 * 2 * 2 * 64 * 2


@pytest.mark.parametrize(
    ("ggml_type", "block", "size"), [(40, 64, 36), (41, 128, 18), (42, 64, 18)]
)
def test_the_latest_types_of_gguf(alone, folder, ggml_type, block, size):
    write(folder, {"m.gguf": gguf(FIGURES, {"blk.0.w": [128, 1000]}, ggml_type)})
    assert alone().json("estimate", "m.gguf")["weights_bytes"] == 128_000 // block * size


SSM = {"ssm.conv_kernel": 4, "ssm.inner_size": 96, "ssm.state_size": 8, "ssm.group_count": 2}
SSM_STATE = 4 * (3 * (96 + 2 * 2 * 8) + 96 * 8)
LATENT = {"attention.key_length": 72, "attention.value_length": 64, "attention.key_length_mla": 24}
SLIDING = {"attention.sliding_window": 10, "attention.sliding_window_pattern": [1, 0] * 3}


@pytest.mark.parametrize(
    ("architecture", "figures", "expected"),
    [
        ("gemma3", {"attention.sliding_window": 10}, (5 * 10 + 100) * 256),
        ("gemma4", {**SLIDING, "attention.shared_kv_layers": 2}, 2 * (10 + 100) * 256),
        ("deepseek2", {**LATENT, "attention.head_count_kv": 1}, 6 * 100 * 72 * 2),
        ("qwen35", {**SSM, "full_attention_interval": 3}, 2 * 100 * 256 + 4 * SSM_STATE),
        (
            "nemotron_h",
            {**SSM, "attention.head_count_kv": [0, 0, 2] * 2, "feed_forward_length": [0, 9, 0] * 2},
            2 * 100 * 128 + 2 * SSM_STATE,
        ),
        ("novel", {}, None),
    ],
)
def test_the_cache_of_a_gguf_file_follows_its_layers(
    alone, folder, architecture, figures, expected
):
    figures = {**FIGURES, "block_count": 6, **figures}
    write(folder, {"m.gguf": gguf(figures, {"w": [64, 2]}, architecture=architecture)})
    assert alone().json("estimate", "m.gguf", "--context", "100")["kv_cache_bytes"] == expected


def test_any_gguf_file_says_its_longest_context(alone, folder):
    write(folder, {"m.gguf": gguf({"context_length": 2048}, {"w": [64, 2]}, architecture="novel")})
    assert alone().json("estimate", "m.gguf")["context"] == 2048


def test_a_config_does_not_speak_for_other_weights(alone, folder):
    user, config = alone(), {"config.json": LLAMA["config"]}
    write(folder / "gguf", {**config, "m.gguf": gguf(FIGURES, {"w": [64, 2]})})
    assert user.json("estimate", "gguf")["parameters"] == 128
    write(folder / "other", {**config, "part.safetensors": safetensors({"w": [64, 2]})})
    said = user.json("estimate", "other/part.safetensors")
    assert (said["parameters"], said["kv_cache_bytes"]) == (128, None)
    assert user.json("estimate", "other")["parameters"] == LLAMA["parameters"]
    write(folder / "other", {"part.safetensors": safetensors({"w": [10**11]})})
    assert user.json("estimate", "other")["parameters"] == 10**11
    adapters = {"adapter_config.json": {}, "adapter_model.safetensors": safetensors({"w": [2]})}
    write(folder / "adapters", adapters)
    assert user.refusal("estimate", "adapters") == "invalid-argument"
    assert "base_model_name_or_path" in user.message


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


def test_a_cache_that_may_lack_the_quantisation_is_not_trusted(alone, folder):
    cached = {"refs/main": b"abc", "snapshots/abc/config.json": LLAMA["config"]}
    home = folder / ".cache/huggingface/hub/models--lab--model-FP8"
    write(home, cached)
    assert alone().refusal("estimate", "lab/model-FP8") == "not-found"
    write(home, {"snapshots/abc/hf_quant_config.json": {"quantization": {"quant_algo": "FP8"}}})
    assert alone().json("estimate", "lab/model-FP8")["quantisation"] == "FP8"
