"""A tiny random network of every architecture: those with a fast path, and some without."""

from kattr.engine.models import adapters
from kattr.engine.models.architectures import recognise
from tests.support.tiny import LAYERS, tiny_architecture

GROUPED = {"num_key_value_heads": 2, "head_dim": 16}
LONGROPE = {"rope_type": "longrope", "rope_theta": 1e4, "original_max_position_embeddings": 8, "factor": 8.0}
LONGROPE |= {"short_factor": [1.0] * 8, "long_factor": [5.0] * 8}
WINDOW = {"sliding_window": 4}
MIXED = WINDOW | {"layer_types": ["sliding_attention", "full_attention"] * 2}
GEMMA = GROUPED | MIXED | {"query_pre_attn_scalar": 12, "final_logit_softcapping": 2.0}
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
    "olmo2": GROUPED,
    "phi3": WINDOW | {"num_key_value_heads": 2, "partial_rotary_factor": 0.5},
}
PHI_LONGROPE = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.5] * 4, "long_factor": [5.0] * 4}
FAST = [
    *((kind, False, CHOICES.get(kind, {})) for kind in adapters.MASKED),
    *((kind, True, CHOICES.get(kind, {})) for kind in adapters.CAUSAL),
    ("gpt2", True, {"scale_attn_by_inverse_layer_idx": True}),
    ("gpt_neox", True, {"use_parallel_residual": False}),
    ("modernbert", False, CHOICES["modernbert"] | {"num_hidden_layers": LAYERS, "global_attn_every_n_layers": 2}),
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
]


def network_of(kind, causal, choices, device="cpu"):
    model = tiny_architecture(kind, causal, **choices).to(device)
    architecture = recognise("tiny", model.config.to_dict() | {"architectures": [type(model).__name__]})
    assert architecture.causal == causal
    return architecture.network(model)
