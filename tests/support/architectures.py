"""A tiny random network of every architecture: those with a fast path, and some without."""

from kattr.engine.models import adapters
from kattr.engine.models.architectures import recognise
from tests.support.tiny import BYTE_LEVEL_WORDS, LAYERS, tiny_architecture

GROUPED = {"num_key_value_heads": 2, "head_dim": 16}
LONGROPE = {"rope_type": "longrope", "rope_theta": 1e4, "original_max_position_embeddings": 8, "factor": 8.0}
LONGROPE |= {"short_factor": [1.0] * 8, "long_factor": [5.0] * 8}
WINDOW = {"sliding_window": 4}
MIXED = WINDOW | {"layer_types": ["sliding_attention", "full_attention"] * 2}
GEMMA = GROUPED | MIXED | {"query_pre_attn_scalar": 12, "final_logit_softcapping": 2.0}
BIASED = {"attention_bias": True}
YARN = {"rope_type": "yarn", "rope_theta": 50.0, "factor": 8.0, "original_max_position_embeddings": 8}
OLMO_3_ROPE = {"sliding_attention": {"rope_type": "default", "rope_theta": 1e4}, "full_attention": YARN}
ANY_GEMMA_4 = GROUPED | MIXED | {"global_head_dim": 32, "final_logit_softcapping": 2.0}
# The 12B and the 31B are like the first, and the E4B is like the second.
GEMMA_4 = ANY_GEMMA_4 | {"attention_k_eq_v": True, "num_global_key_value_heads": 1, "hidden_size_per_layer_input": 0}
GEMMA_4 |= {"use_bidirectional_attention": "vision"}
GEMMA_E4B = ANY_GEMMA_4 | {"num_kv_shared_layers": 2, "hidden_size_per_layer_input": 6}
GEMMA_E4B |= {"vocab_size_per_layer_input": BYTE_LEVEL_WORDS}
CHOICES = {
    "modernbert": {"initializer_cutoff_factor": 4.0, "local_attention": 4},
    "llama": GROUPED | WINDOW,  # which it takes no notice of
    "mistral": GROUPED | WINDOW,
    "ministral": GROUPED | MIXED,
    "mistral3": GROUPED | WINDOW,
    "qwen2": GROUPED | MIXED | {"use_sliding_window": True},
    "qwen3": GROUPED,
    "gemma2": GEMMA | {"attn_logit_softcapping": 1.5},
    "gemma3_text": GEMMA,
    "gemma3": GEMMA,
    "gemma4_text": GEMMA_4 | BIASED | {"attention_k_eq_v": False},
    "gemma4": GEMMA_4,
    "gemma4_unified_text": GEMMA_4 | BIASED,
    "gemma4_unified": GEMMA_4,
    "olmo2": GROUPED,
    "olmo3": GROUPED | MIXED | BIASED | {"rope_parameters": OLMO_3_ROPE},
    "glm4": GROUPED | BIASED,
    "exaone4": GROUPED | MIXED,
    "phi3": WINDOW | {"num_key_value_heads": 2, "partial_rotary_factor": 0.5},
}
PHI_LONGROPE = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.5] * 4, "long_factor": [5.0] * 4}
FAST = [
    *((kind, False, CHOICES.get(kind, {})) for kind in adapters.MASKED),
    *((kind, True, CHOICES.get(kind, {})) for kind in adapters.CAUSAL),
    ("gpt2", True, {"scale_attn_by_inverse_layer_idx": True}),
    ("gpt_neox", True, {"use_parallel_residual": False}),
    ("modernbert", False, CHOICES["modernbert"] | {"num_hidden_layers": LAYERS, "global_attn_every_n_layers": 2}),
    ("exaone4", True, GROUPED | {"sliding_window": None, "layer_types": ["full_attention"] * LAYERS}),
    ("phi3", True, {"rope_parameters": PHI_LONGROPE, "max_position_embeddings": 8192}),
]
PLAIN = [
    ("electra", False, {"embedding_size": 16}),
    ("opt", True, {"word_embed_proj_dim": 32, "init_std": 0.2}),
    ("gemma", True, GROUPED),
    ("mistral3", True, GROUPED | {"model_type": "ministral3"}),
    ("llava", True, GROUPED | {"model_type": "llama"}),
    ("bert", True, {"is_decoder": True}),
    ("llama", True, GROUPED | {"is_causal": False}),
    ("llama", True, GROUPED | {"rope_parameters": LONGROPE}),
    ("gemma4", True, GEMMA_E4B),
    ("gemma4_text", True, GEMMA_E4B | {"num_kv_shared_layers": 0}),
    ("gemma4_unified_text", True, GEMMA_4 | {"num_kv_shared_layers": 2}),
    ("olmo3", True, CHOICES["olmo3"] | {"rope_parameters": OLMO_3_ROPE | {"full_attention": LONGROPE}}),
    ("glm4", True, GROUPED | {"is_causal": False}),
]


def network_of(kind, causal, choices, device="cpu"):
    model = tiny_architecture(kind, causal, **choices).to(device)
    architecture = recognise("tiny", model.config.to_dict() | {"architectures": [type(model).__name__]})
    assert architecture.causal == causal
    return architecture.network(model)
