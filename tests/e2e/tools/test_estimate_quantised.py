"""Each quantiser's tensors are written out here. Its config must come to the same."""

import math
import struct

import pytest
from models import safetensors, write
from small_models import FAMILIES

WIDE = {"hidden_size": 256, "intermediate_size": 768, "head_dim": 64, "num_hidden_layers": 2}
CONFIG = FAMILIES["llama"] | WIDE
LINEAR = {
    "self_attn.q_proj": (256, 256),
    "self_attn.k_proj": (256, 128),
    "self_attn.v_proj": (256, 128),
    "self_attn.o_proj": (256, 256),
    "mlp.gate_proj": (256, 768),
    "mlp.up_proj": (256, 768),
    "mlp.down_proj": (768, 256),
}
PLAIN = {
    "model.embed_tokens.weight": [1000, 256],
    "lm_head.weight": [1000, 256],
    "norms": [5 * 256],
}
PARAMETERS = sum(map(math.prod, [*PLAIN.values(), *LINEAR.values(), *LINEAR.values()]))
FP8 = "F8_E4M3"


def compressed(form, **weights):
    group = {"targets": ["Linear"], "weights": weights}
    method = {"quant_method": "compressed-tensors", "format": form, "config_groups": {"a": group}}
    return {**method, "ignore": ["lm_head", r"re:.*layers\.1\.mlp"]}


# Each leaves the second layer's feed-forward block alone, in its own words.
QUANTISERS = {
    "fp8": (
        {
            "quant_method": "fp8",
            "weight_block_size": [128, 64],
            "modules_to_not_convert": ["model.layers.1.mlp"],
        },
        lambda i, o: {"weight": (FP8, [o, i]), "weight_scale_inv": ("F32", [o // 128, i // 64])},
    ),
    "gptq": (
        {"quant_method": "gptq", "bits": 3, "group_size": 64, "dynamic": {r"-:.*\.1\.mlp": {}}},
        lambda i, o: {
            "qweight": ("I32", [i * 3 // 32, o]),
            "qzeros": ("I32", [i // 64, o * 3 // 32]),
            "scales": ("F16", [i // 64, o]),
            "g_idx": ("I32", [i]),
        },
    ),
    "awq": (
        {"quant_method": "AWQ", "bits": 4, "group_size": 128, "modules_to_not_convert": ["1.mlp"]},
        lambda i, o: {
            "qweight": ("I32", [i, o // 8]),
            "qzeros": ("I32", [i // 128, o // 8]),
            "scales": ("F16", [i // 128, o]),
        },
    ),
    "bitsandbytes in 4 bits": (
        {"quant_method": "bitsandbytes", "load_in_4bit": True, "llm_int8_skip_modules": ["1.mlp"]},
        lambda i, o: {"weight": ("BF16", [i * o // 4, 1]), "weight.absmax": ("F32", [i * o // 64])},
    ),
    "bitsandbytes in 8 bits": (
        {"load_in_8bit": True, "llm_int8_skip_modules": ["1.mlp"]},
        lambda i, o: {"weight": ("I8", [o, i]), "SCB": ("F32", [o])},
    ),
    "modelopt": (
        {"quant_algo": "NVFP4", "group_size": 16, "ignore": ["model.layers.1.mlp*"]},
        lambda i, o: {"weight": ("U8", [o, i // 2]), "weight_scale": (FP8, [o, i // 16])},
    ),
    "modelopt, mixed": (
        {
            "quant_algo": "MIXED_PRECISION",
            "quantized_layers": {
                name: {"quant_algo": "MXFP8"}
                for name in ("model.layers.0", "model.layers.1.self_attn")
            },
        },
        lambda i, o: {"weight": (FP8, [o, i]), "weight_scale": ("U8", [o, i // 32])},
    ),
    "compressed-tensors, packed": (
        compressed("pack-quantized", num_bits=4, strategy="group", group_size=32),
        lambda i, o: {
            "weight_packed": ("I32", [o, i // 8]),
            "weight_scale": ("BF16", [o, i // 32]),
        },
    ),
    "compressed-tensors in 8 bits": (
        compressed("float-quantized", num_bits=8, type="float", strategy="channel"),
        lambda i, o: {"weight": (FP8, [o, i]), "weight_scale": ("BF16", [o, 1])},
    ),
}


def checkpoint(pack):
    tensors = dict(PLAIN)
    for layer in range(2):
        for name, (inputs, outputs) in LINEAR.items():
            is_left = layer == 1 and "mlp" in name
            parts = {"weight": [outputs, inputs]} if is_left else pack(inputs, outputs)
            tensors |= {f"model.layers.{layer}.{name}.{key}": each for key, each in parts.items()}
    return safetensors(tensors)


@pytest.mark.parametrize("name", QUANTISERS)
def test_a_config_and_a_header_come_to_the_same(alone, folder, name):
    settings, pack = QUANTISERS[name]
    write(folder / "config", {"config.json": {**CONFIG, "quantization_config": settings}})
    write(folder / "weights", {"model.safetensors": checkpoint(pack)})
    by_config, by_header = (alone().json("estimate", each) for each in ("config", "weights"))
    assert by_config["dtype"] == by_header["dtype"] == "stored"
    assert by_config["parameters"] == by_header["parameters"] == PARAMETERS
    assert by_config["weights_bytes"] == by_header["weights_bytes"] < 2 * PARAMETERS
    assert alone().json("estimate", "config", "--dtype", "bf16")["weights_bytes"] == 2 * PARAMETERS


def test_modelopt_has_a_file_of_its_own(alone, folder):
    settings = {"quant_algo": "FP8", "kv_cache_quant_algo": "FP8", "exclude_modules": ["mlp"]}
    write(folder, {"config.json": CONFIG, "hf_quant_config.json": {"quantization": settings}})
    for path in (".", "config.json"):
        said = alone().json("estimate", path)
        assert said["weights_bytes"] == 2 * PARAMETERS - 2 * 256 * 768 + 8 * 4
        assert any("--kv-dtype fp8" in each for each in said["leaves_out"])


def test_mxfp4_packs_the_experts_alone(alone, folder):
    config = {**FAMILIES["gpt_oss"], **WIDE, "quantization_config": {"quant_method": "mxfp4"}}
    write(folder, {"config.json": config})
    said = alone().json("estimate", ".")
    experts = 2 * 5 * 3 * 256 * 768
    assert said["weights_bytes"] == 2 * (said["parameters"] - experts) + experts // 32 * 17
    blocks = {"up_proj_blocks": [5, 768, 8, 16], "up_proj_scales": [5, 768, 8]}
    write(folder, {"lone/m.safetensors": safetensors(blocks, "U8")})
    assert alone().json("estimate", "lone")["parameters"] == 5 * 768 * 256


def test_a_list_may_name_one_expert_a_tower_or_neither(alone, folder):
    def size(family, *left):
        settings = {"quant_method": "fp8", "modules_to_not_convert": left}
        write(folder, {"config.json": {**FAMILIES[family], "quantization_config": settings}})
        return alone().json("estimate", ".")["weights_bytes"]

    assert size("mixtral", "gate") == size("mixtral")
    one = "model.layers.2.block_sparse_moe.experts.3.w2"
    assert size("mixtral", one) == size("mixtral") + 96 * 272 - 4
    assert size("qwen3_5", "model.visual*") == size("qwen3_5", "visual") > size("qwen3_5")
    one = "model.language_model.layers.1.mlp.up_proj"
    assert size("qwen3_5", one) == size("qwen3_5") + 96 * 272 - 4


@pytest.mark.parametrize(
    "pattern", ["mlp", ".*mlp.*", r".*\.mlp\..*", "model.layers.[0-9]+.mlp", "*.mlp.*", ".mlp."]
)
def test_a_list_is_read_in_each_of_its_spellings(alone, folder, pattern):
    settings = {"quant_method": "fp8", "modules_to_not_convert": [pattern]}
    write(folder, {"config.json": {**CONFIG, "quantization_config": settings}})
    assert alone().json("estimate", ".")["weights_bytes"] == 2 * PARAMETERS - 2 * 256 * 768 + 8 * 4


def test_the_weights_in_a_folder_say_whether_it_is_quantised(alone, folder):
    def packed_along_outputs(i, o):
        return {"weight": ("U8", [o // 2, i]), "weight_scale": ("F32", [o, i // 128])}

    for pack in (QUANTISERS["gptq"][1], packed_along_outputs):
        write(folder, {"config.json": CONFIG, "model.safetensors": checkpoint(pack)})
        said = alone().json("estimate", ".")
        assert (said["dtype"], said["parameters"]) == ("stored", PARAMETERS)
    config = {**CONFIG, "quantization_config": {"quant_method": "fp8"}}
    write(folder, {"config.json": config, "model.safetensors": b"version https://git-lfs"})
    assert alone().json("estimate", ".")["quantisation"] == "FP8"
    write(folder, {"model.safetensors": checkpoint(lambda i, o: {"weight": [o, i]})})
    said = alone().json("estimate", ".")
    assert (said["dtype"], said["quantisation"]) == ("bf16", None)


def test_a_table_of_whole_numbers_does_not_make_a_model_quantised(alone, folder):
    tensors = {"a.weight": ("F32", [1000, 100]), "routes": ("I32", [50, 4])}
    write(folder, {"m.safetensors": safetensors(tensors)})
    said = alone().json("estimate", ".")
    assert (said["dtype"], said["parameters"]) == ("bf16", 100_200)


def test_shards_may_repeat_a_name(alone, folder):
    first = {"a.qweight": [16, 128], "a.g_idx": [128]}
    write(folder, {"m-00001-of-00002.safetensors": safetensors(first, "I32")})
    write(folder, {"m-00002-of-00002.safetensors": safetensors({"a.qweight": [16, 0]}, "I32")})
    assert alone().json("estimate", ".")["parameters"] == 128 * 128


def test_qlora_leaves_experts_in_16_bits_and_serving_does_not(alone, folder):
    write(folder, {"config.json": FAMILIES["mixtral"] | WIDE})
    experts = 2 * 5 * 3 * 256 * 768
    training = alone().json("estimate", ".", "--qlora")["quantiser_bytes"]
    serving = alone().json("estimate", ".", "--dtype", "int4")["quantiser_bytes"]
    assert training - serving == 2 * experts - experts // 2 - experts // 64 * 4


def test_compressed_tensors_says_its_bits_in_a_stored_shape(alone, folder):
    header = safetensors({"a.weight_packed": ("I32", [10, 16]), "a.weight_shape": ("I64", [2])})
    for inputs in (64, 128):
        write(folder, {"m.safetensors": header + struct.pack("<QQ", 10, inputs)})
        assert alone().json("estimate", "m.safetensors")["parameters"] == 10 * inputs


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"quant_method": "hqq"}, "hqq"),
        ({"quant_algo": "NOVEL"}, "NOVEL"),
        ({"quant_method": "gptq"}, "bits"),
        ({"quant_method": "compressed-tensors", "format": "pack-quantized"}, "config_groups"),
        ({**compressed(""), "config_groups": {"W4A16": ["Linear"]}}, "config_groups"),
        ({"quant_method": "fp8", "weight_block_size": [0, 128]}, "weight_block_size"),
        ({"quant_method": "fp8", "ignored_layers": ["re:(?!a)"]}, "ignored_layers"),
        ({**compressed("", num_bits=8), "sparsity_config": {"format": "24"}}, "sparsity_config"),
    ],
)
def test_a_quantisation_that_is_not_known_is_refused_with_ways_round(
    alone, folder, settings, named
):
    write(folder, {"config.json": {**CONFIG, "quantization_config": settings}})
    user = alone()
    assert user.refusal("estimate", ".") == "invalid-argument"
    assert named in user.message
    assert user.json("estimate", ".", "--dtype", "int8")["weights_bytes"] == PARAMETERS
    write(folder, {"model.safetensors": checkpoint(QUANTISERS["awq"][1])})
    said = user.json("estimate", ".")
    assert (said["dtype"], said["parameters"]) == ("stored", PARAMETERS)
    assert said["kv_cache_bytes"] > 0
