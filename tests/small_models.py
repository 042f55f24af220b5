"""A small config of each family that `estimate` knows. No two sizes in one are equal, so that a
formula which reads the wrong field comes to the wrong count."""

DECODER = {
    "vocab_size": 1000,
    "hidden_size": 96,
    "intermediate_size": 272,
    "num_hidden_layers": 6,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": 512,
    "pad_token_id": 0,
}
EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 48}
MIXTRAL = {**DECODER, "num_local_experts": 5, "num_experts_per_tok": 2}
QWEN_MOE = {**DECODER, **EXPERTS, "num_experts": 5, "shared_expert_intermediate_size": 56}
DEEPSEEK_MOE = {**EXPERTS, "n_routed_experts": 6, "n_group": 1, "topk_group": 1}
LATENT = {
    **{key: value for key, value in DECODER.items() if key != "head_dim"},
    **DEEPSEEK_MOE,
    "num_key_value_heads": 4,
    "n_shared_experts": 2,
    "q_lora_rank": 40,
    "kv_lora_rank": 24,
    "qk_rope_head_dim": 8,
    "qk_nope_head_dim": 20,
    "v_head_dim": 28,
}
INDEXER = {"index_head_dim": 16, "index_n_heads": 3, "index_topk": 8}
DELTA_NET = {
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 24,
    "linear_num_key_heads": 3,
    "linear_num_value_heads": 6,
}
ENCODER = {
    "hidden_size": 64,
    "intermediate_size": 176,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
}
VISION = {**ENCODER, "image_size": 56, "patch_size": 4}
TEXT = {**ENCODER, "hidden_size": 80, "vocab_size": 1000, "max_position_embeddings": 140}
BERT = {**TEXT, "hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
QWEN_VISION = {"depth": 3, "hidden_size": 64, "intermediate_size": 176, "num_heads": 2}
QWEN_VISION |= {"out_hidden_size": 96}
MROPE = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [6, 5, 5]}}
# Its text model's heads are always as wide as this.
QWEN2_VL = {**DECODER, **MROPE, "hidden_size": 128}
LLAMA4 = {**MIXTRAL, "intermediate_size_mlp": 304, "interleave_moe_layer_step": 2}
LLAMA4 |= {"num_experts_per_tok": 1, "attention_chunk_size": 16}
GEMMA4 = {**DECODER, "sliding_window": 16, "global_head_dim": 48, "hidden_size_per_layer_input": 0}
GEMMA4_MOE = {**GEMMA4, "attention_k_eq_v": True, "num_global_key_value_heads": 1}
GEMMA4_MOE |= {"enable_moe_block": True, "num_experts": 5, "top_k_experts": 2, **EXPERTS}
GEMMA4_EDGE = {**GEMMA4, "hidden_size_per_layer_input": 12, "vocab_size_per_layer_input": 1010}
GEMMA4_EDGE |= {"num_kv_shared_layers": 2, "use_double_wide_mlp": True}
GEMMA4_EDGE |= {"layer_types": ["sliding_attention", "full_attention"] * 3}
MINIMAX_M3 = {**MIXTRAL, "dense_intermediate_size": 304, "shared_intermediate_size": 56}
MINIMAX_M3 |= {"moe_layer_freq": [0, 1, 1, 1, 1, 1], "rotary_dim": 16}
MINIMAX_M3["sparse_attention_config"] = {
    "sparse_attention_freq": [0, 0, 1, 1, 1, 1],
    "sparse_index_dim": 40,
    "sparse_num_index_heads": 2,
    "sparse_block_size": 8,
    "sparse_topk_blocks": 2,
}
T5 = {"vocab_size": 1000, "d_model": 80, "d_kv": 24, "d_ff": 176, "num_layers": 3, "num_heads": 4}
T5 |= {"num_decoder_layers": 2, "dropout_rate": 0.0, "decoder_start_token_id": 0}


def of(model_type, head, *parts, **fields):
    merged = {key: value for part in parts for key, value in part.items()}
    return {"model_type": model_type, "architectures": [head], **merged, **fields}


def seeing(model_type, stem, text, vision, **fields):
    head = f"{stem}ForConditionalGeneration"
    return of(model_type, head, text_config=text, vision_config=vision, **fields)


FAMILIES = {
    "llama": of("llama", "LlamaForCausalLM", DECODER),
    "llama, with biases": of(
        "llama", "LlamaForCausalLM", DECODER, attention_bias=True, mlp_bias=True, head_dim=None
    ),
    "llama, for rewards": of("llama", "LlamaForSequenceClassification", DECODER, num_labels=1),
    "llama, for answers": of("llama", "LlamaForQuestionAnswering", DECODER),
    "mllama": seeing(
        "mllama",
        "Mllama",
        {**DECODER, "head_dim": 24, "cross_attention_layers": [1, 4]},
        {**VISION, "attention_heads": 2, "num_global_layers": 2, "vision_output_dim": 192},
    ),
    "llama4_text": of("llama4_text", "Llama4ForCausalLM", LLAMA4),
    "llama4": seeing(
        "llama4",
        "Llama4",
        LLAMA4,
        {**VISION, "vision_output_dim": 72, "projector_input_dim": 88, "projector_output_dim": 104},
    ),
    "llava": seeing(
        "llava",
        "Llava",
        {**DECODER, "model_type": "qwen2", "tie_word_embeddings": True},
        {**VISION, "model_type": "clip_vision_model"},
    ),
    "mistral": of("mistral", "MistralForCausalLM", DECODER, sliding_window=16),
    "mistral, for embeddings": of("mistral", "MistralModel", DECODER),
    "ministral": of(
        "ministral",
        "MinistralForCausalLM",
        DECODER,
        sliding_window=16,
        layer_types=["full_attention", "sliding_attention", "sliding_attention"] * 2,
    ),
    "ministral3": of("ministral3", "Ministral3ForCausalLM", DECODER),
    "mixtral": of("mixtral", "MixtralForCausalLM", MIXTRAL),
    "mistral3": seeing("mistral3", "Mistral3", DECODER, VISION),
    "mistral4": of("mistral4", "Mistral4ForCausalLM", LATENT),
    "qwen2": of(
        "qwen2",
        "Qwen2ForCausalLM",
        DECODER,
        use_sliding_window=True,
        sliding_window=16,
        max_window_layers=4,
    ),
    "qwen2, for tokens": of("qwen2", "Qwen2ForTokenClassification", DECODER, num_labels=7),
    "qwen2_moe": of("qwen2_moe", "Qwen2MoeForCausalLM", QWEN_MOE, decoder_sparse_step=2),
    "qwen3": of("qwen3", "Qwen3ForCausalLM", DECODER, tie_word_embeddings=True, sliding_window=16),
    "qwen3_moe": of("qwen3_moe", "Qwen3MoeForCausalLM", QWEN_MOE, mlp_only_layers=[1]),
    "qwen3_next": of("qwen3_next", "Qwen3NextForCausalLM", QWEN_MOE, DELTA_NET),
    "qwen3_5_text": of("qwen3_5_text", "Qwen3_5ForCausalLM", DECODER, DELTA_NET),
    "qwen3_5_moe_text": of("qwen3_5_moe_text", "Qwen3_5MoeForCausalLM", QWEN_MOE, DELTA_NET),
    "qwen2_vl": seeing("qwen2_vl", "Qwen2VL", QWEN2_VL, {**QWEN_VISION, "embed_dim": 48}),
    "qwen2_5_vl": of(
        "qwen2_5_vl",
        "Qwen2_5_VLForConditionalGeneration",
        QWEN2_VL,
        vision_config=QWEN_VISION,
        tie_word_embeddings=True,
    ),
    "qwen3_vl": seeing("qwen3_vl", "Qwen3VL", {**DECODER, **MROPE}, QWEN_VISION),
    "qwen3_vl_moe": seeing(
        "qwen3_vl_moe",
        "Qwen3VLMoe",
        {**QWEN_MOE, **MROPE},
        {**QWEN_VISION, "deepstack_visual_indexes": [1]},
    ),
    "qwen3_5": seeing("qwen3_5", "Qwen3_5", {**DECODER, **DELTA_NET}, QWEN_VISION),
    "qwen3_5_moe": seeing("qwen3_5_moe", "Qwen3_5Moe", {**QWEN_MOE, **DELTA_NET}, QWEN_VISION),
    "gemma": of("gemma", "GemmaForCausalLM", DECODER),
    "gemma2": of("gemma2", "Gemma2ForCausalLM", DECODER, sliding_window=16),
    "gemma3_text": of("gemma3_text", "Gemma3ForCausalLM", DECODER, sliding_window=16),
    "gemma3": seeing(
        "gemma3",
        "Gemma3",
        {**DECODER, "sliding_window": 16},
        {**VISION, "vision_use_head": False},
        mm_tokens_per_image=4,
    ),
    "gemma3, for labels": of(
        "gemma3",
        "Gemma3ForSequenceClassification",
        text_config=DECODER,
        vision_config=VISION,
        mm_tokens_per_image=4,
        num_labels=5,
    ),
    "gemma4_text": of("gemma4_text", "Gemma4ForCausalLM", GEMMA4_MOE),
    "gemma4": seeing(
        "gemma4",
        "Gemma4",
        GEMMA4_EDGE,
        {**ENCODER, "num_key_value_heads": 2, "head_dim": 24, "position_embedding_size": 70},
        audio_config={**ENCODER, "subsampling_conv_channels": [12, 7], "output_proj_dims": 88},
    ),
    "gemma4_unified_text": of("gemma4_unified_text", "Gemma4UnifiedForCausalLM", GEMMA4),
    "gemma4_unified": seeing(
        "gemma4_unified",
        "Gemma4Unified",
        GEMMA4,
        {"patch_size": 4, "mm_embed_dim": 56, "mm_posemb_size": 30, "output_proj_dims": 88},
        audio_config={},
    ),
    "phi": of("phi", "PhiForCausalLM", DECODER, head_dim=24, qk_layernorm=True),
    "phi3": of("phi3", "Phi3ForCausalLM", DECODER, sliding_window=16),
    "phimoe": of("phimoe", "PhimoeForCausalLM", MIXTRAL, attention_bias=True, lm_head_bias=True),
    "deepseek_v2": of("deepseek_v2", "DeepseekV2ForCausalLM", LATENT, q_lora_rank=None),
    "deepseek_v3": of("deepseek_v3", "DeepseekV3ForCausalLM", LATENT),
    "deepseek_v32": of("deepseek_v32", "DeepseekV32ForCausalLM", LATENT, INDEXER),
    "deepseek_v4": of(
        "deepseek_v4",
        "DeepseekV4ForCausalLM",
        {key: value for key, value in DECODER.items() if key != "intermediate_size"},
        DEEPSEEK_MOE,
        INDEXER,
        num_key_value_heads=1,
        q_lora_rank=40,
        o_groups=2,
        o_lora_rank=20,
        hc_mult=3,
        sliding_window=16,
        compress_ratios=[0, 4, 128, 4, 128, 4],
    ),
    "kimi_k25": seeing(
        "kimi_k25",
        "Kimi_K25",
        {**LATENT, "model_type": "kimi_k2"},
        {**ENCODER, "pos_emb_height": 9},
        tie_word_embeddings=False,
        projection_hidden_size=64,
    ),
    "kimi_linear": of(
        "kimi_linear",
        "KimiLinearForCausalLM",
        LATENT,
        num_experts=6,
        tie_word_embeddings=True,
        linear_attn_config={
            "full_attn_layers": [3, 6],
            "kda_layers": [1, 2, 4, 5],
            "head_dim": 16,
            "num_heads": 5,
            "short_conv_kernel_size": 3,
        },
    ),
    "glm": of("glm", "GlmForCausalLM", DECODER),
    "glm4": of("glm4", "Glm4ForCausalLM", DECODER),
    "glm4_moe": of(
        "glm4_moe",
        "Glm4MoeForCausalLM",
        DECODER,
        DEEPSEEK_MOE,
        use_qk_norm=True,
        attention_bias=True,
    ),
    "glm4_moe_lite": of("glm4_moe_lite", "Glm4MoeLiteForCausalLM", LATENT),
    "glm_moe_dsa": of("glm_moe_dsa", "GlmMoeDsaForCausalLM", LATENT, INDEXER, index_topk_freq=2),
    "glm4v": seeing("glm4v", "Glm4v", QWEN2_VL, QWEN_VISION),
    "glm4v_moe": seeing(
        "glm4v_moe", "Glm4vMoe", {**QWEN2_VL, **DEEPSEEK_MOE, "head_dim": 64}, QWEN_VISION
    ),
    "minimax": of("minimax", "MiniMaxForCausalLM", MIXTRAL, sliding_window=16),
    "minimax_m2": of("minimax_m2", "MiniMaxM2ForCausalLM", MIXTRAL),
    "minimax_m3_vl_text": of("minimax_m3_vl_text", "MiniMaxM3VLForCausalLM", MINIMAX_M3),
    "minimax_m3_vl": seeing(
        "minimax_m3_vl", "MiniMaxM3Sparse", MINIMAX_M3, VISION, projector_hidden_size=88
    ),
    "gpt_oss": of("gpt_oss", "GptOssForCausalLM", MIXTRAL, sliding_window=16),
    "nemotron_h": of(
        "nemotron_h",
        "NemotronHForCausalLM",
        DECODER,
        DEEPSEEK_MOE,
        hybrid_override_pattern="ME*M-E",
        mamba_num_heads=6,
        mamba_head_dim=20,
        n_groups=3,
        ssm_state_size=12,
        chunk_size=8,
        moe_shared_expert_intermediate_size=56,
        moe_latent_size=40,
    ),
    "mamba2": of(
        "mamba2",
        "Mamba2ForCausalLM",
        {"vocab_size": 1000, "hidden_size": 96, "num_hidden_layers": 3, "chunk_size": 8},
        {"num_heads": 6, "head_dim": 32, "n_groups": 2, "state_size": 12},
    ),
    "gpt2": of(
        "gpt2",
        "GPT2LMHeadModel",
        {"vocab_size": 1000, "n_embd": 96, "n_layer": 4, "n_head": 3, "n_positions": 140},
        {"attn_pdrop": 0.0, "resid_pdrop": 0.0, "embd_pdrop": 0.0},
    ),
    "bert": of("bert", "BertForMaskedLM", BERT),
    "bert, for embeddings": of("bert", "BertModel", BERT),
    "bert, for pretraining": of("bert", "BertForPreTraining", BERT),
    "bert, for tokens": of("bert", "BertForTokenClassification", BERT, num_labels=9),
    "roberta": of("roberta", "RobertaForMaskedLM", BERT),
    "xlm-roberta": of("xlm-roberta", "XLMRobertaForSequenceClassification", BERT, num_labels=3),
    "modernbert": of("modernbert", "ModernBertForMaskedLM", TEXT, pad_token_id=0),
    "vit": of("vit", "ViTForImageClassification", VISION, num_labels=10),
    "vit, for embeddings": of("vit", "ViTModel", VISION, qkv_bias=False),
    "clip": of("clip", "CLIPModel", text_config=TEXT, vision_config=VISION, projection_dim=72),
    "clip_text_model": of("clip_text_model", "CLIPTextModel", TEXT),
    "clip_vision_model": of("clip_vision_model", "CLIPVisionModelWithProjection", VISION),
    "siglip": of("siglip", "SiglipModel", text_config=TEXT, vision_config=VISION),
    "siglip_vision_model": of("siglip_vision_model", "SiglipVisionModel", VISION),
    "whisper": of(
        "whisper",
        "WhisperForConditionalGeneration",
        {"vocab_size": 1000, "d_model": 72, "num_mel_bins": 20, "max_source_positions": 190},
        {"encoder_layers": 3, "encoder_attention_heads": 2, "encoder_ffn_dim": 176},
        {"decoder_layers": 4, "decoder_attention_heads": 3, "decoder_ffn_dim": 208},
        {"pad_token_id": 0, "decoder_start_token_id": 1},
    ),
    "t5": of("t5", "T5ForConditionalGeneration", T5),
    "t5, for embeddings": of("t5", "T5EncoderModel", T5, feed_forward_proj="gated-gelu"),
    "mt5": of("mt5", "MT5ForConditionalGeneration", T5),
}
