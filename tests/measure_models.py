"""Measures models with transformers, PEFT and PyTorch, for `estimate` to be compared with.

It runs in PyTorch's environment. It reads a JSON list of [function, arguments] from standard input,
and prints what each returns.
"""

import copy
import gc
import itertools
import json
import sys

import peft
import torch
import transformers
from torch.distributed.fsdp import fully_shard
from torch.testing._internal.distributed.fake_pg import FakeStore

TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}


def make(config, dtype="fp32"):
    fields = copy.deepcopy(config)
    parsed = transformers.CONFIG_MAPPING[fields.pop("model_type")](**fields)
    torch.manual_seed(0)
    return getattr(transformers, config["architectures"][0])._from_config(
        parsed, dtype=TYPES[dtype]
    )


def inputs_for(model, batch, context):
    config = model.config
    ids = torch.randint(3, 999, (batch, context))
    if config.model_type in ("vit", "clip"):
        side = getattr(config, "vision_config", config).image_size
        pixels = {"pixel_values": torch.rand(batch, 3, side, side)}
        return pixels if config.model_type == "vit" else {**pixels, "input_ids": ids}
    if config.model_type == "whisper":
        shape = (batch, config.num_mel_bins, 2 * config.max_source_positions)
        return {"input_features": torch.rand(shape, dtype=model.dtype), "decoder_input_ids": ids}
    return {"input_ids": ids, **({"decoder_input_ids": ids} if config.is_encoder_decoder else {})}


def count(config):
    """Its parameters on the meta device, and its config as transformers saves that."""
    with torch.device("meta"):
        model = make(config)
    return [sum(each.numel() for each in model.parameters()), model.config.to_json_string()]


def tensors_in(value):
    if isinstance(value, torch.Tensor):
        return [value] if value.is_floating_point() and value.dim() > 1 else []
    if isinstance(value, (list, tuple)):
        return [tensor for each in value for tensor in tensors_in(each)]
    if isinstance(value, dict):
        return tensors_in(list(value.values()))
    is_of_a_cache = type(value).__name__.endswith(("Cache", "Layer"))
    return tensors_in(vars(value)) if is_of_a_cache else []


def cache(config, batch, context, dtype):
    """The bytes of its real cache."""
    model = make(config, dtype).eval()
    with torch.no_grad():
        output = model(**inputs_for(model, batch, context), use_cache=True)
    held = output.get("past_key_values") or output.cache_params
    for layer in getattr(held, "layers", []):
        # Between steps a full window lacks one token, which the next step puts back.
        if (
            getattr(layer, "is_sliding", False)
            and layer.is_initialized
            and context >= layer.sliding_window
        ):
            token = layer.keys[:, :, :1]
            layer.next_token = (
                [token] if layer.values is layer.keys else [token, layer.values[:, :, :1]]
            )
        # For sparse attention transformers caches what it makes of the latent. Engines do not.
        if config["model_type"] in ("deepseek_v32", "glm_moe_dsa"):
            width = model.model.layers[0].self_attn.kv_a_proj_with_mqa.out_features
            layer.keys, layer.values = layer.keys.new_empty(batch, context, width), None
    return sum({id(each): each.numel() * each.element_size() for each in tensors_in(held)}.values())


def peak_of(prepare, work):
    """The most that PyTorch's allocator had given out at once, with all that `prepare` made."""
    gc.collect()
    with torch.profiler.profile(profile_memory=True) as profiler:
        prepared = prepare()
        gc.collect()
        with torch.profiler.record_function("work"):
            work(prepared)
        del prepared
        gc.collect()
    events = sorted(profiler.profiler.kineto_results.events(), key=lambda each: each.start_ns())
    start = [each.name() for each in events].index("work")
    levels = itertools.accumulate(each.nbytes() * (each.name() == "[memory]") for each in events)
    return max(list(levels)[start:])


def prefill(config, batch, context, dtype):
    @torch.no_grad()
    def work(model):
        model(**inputs_for(model, batch, context), use_cache=True, logits_to_keep=1)

    return peak_of(lambda: make(config, dtype).eval(), work)


def loss_of(model, inputs):
    kind = model.config.model_type
    if kind == "clip":
        return model(**inputs, return_loss=True).loss
    if kind == "vit":
        return model(**inputs, labels=torch.zeros(len(inputs["pixel_values"]), dtype=int)).loss
    labels = inputs.get("decoder_input_ids", inputs.get("input_ids"))
    return model(**inputs, labels=labels, **({} if "bert" in kind else {"use_cache": False})).loss


def shard(model, gpus):
    """As the first of several processes. PyTorch stands in for the others."""
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=gpus)
    mesh = torch.distributed.init_device_mesh("cpu", (gpus,))
    for module in [*model.model.layers, model]:
        fully_shard(module, mesh=mesh)


def train(config, batch, context, dtype, options, gpus=1):
    """Two steps, as transformers' Trainer takes them, with `batch` on each of `gpus`."""

    def prepare():
        adapts = "--lora" in options
        model = make(config, dtype if adapts else "fp32").train()
        if "--gradient-checkpointing" in options:
            model.gradient_checkpointing_enable({"use_reentrant": False})
        if gpus > 1:
            shard(model, gpus)
        adapters = peft.LoraConfig(r=16, target_modules="all-linear")
        return peft.get_peft_model(model, adapters) if adapts else model

    def work(model):
        trained = [each for each in model.parameters() if each.requires_grad]
        optimiser = torch.optim.AdamW(trained, fused=True)
        for _ in range(2):
            for _ in range(2 if "--gradient-accumulation" in options else 1):
                with torch.autocast("cpu", torch.bfloat16, enabled=dtype == "bf16"):
                    loss = loss_of(model, inputs_for(model, batch, context))
                loss.backward()
            optimiser.step()
            optimiser.zero_grad()

    return peak_of(prepare, work)


if __name__ == "__main__":
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    json.dump([globals()[name](*arguments) for name, arguments in json.load(sys.stdin)], sys.stdout)
