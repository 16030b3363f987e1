"""A tiny random BERT, with weights large enough that its paths are curved."""

import re
import string

import torch
from transformers import BertConfig, BertForMaskedLM, BertTokenizer

from kattr.prompts.builtin import builtin_sets

LAYERS, WIDTH, MAX_LENGTH = 4, 48, 64


def vocabulary():
    """Whole words for the English built-in sets, and letters to spell the rest."""
    english = [item for each in builtin_sets() for item in each.items if item.language == "en"]
    words = {word for i in english for word in re.findall("[a-z]+", f"{i.prompt} {i.target} {i.foil}".lower())}
    characters = {c for each in builtin_sets() for item in each.items for c in item.target.lower()}
    letters = sorted(characters | set(string.ascii_lowercase + string.digits + string.punctuation) - {" "})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters), *sorted(words)]
    return {token: index for index, token in enumerate(dict.fromkeys([*tokens, "nairobi", "kenya"]))}


def tiny_model(seed=0, kind=BertForMaskedLM):
    torch.manual_seed(seed)
    config = BertConfig(
        vocab_size=len(vocabulary()),
        hidden_size=32,
        num_hidden_layers=LAYERS,
        num_attention_heads=4,
        intermediate_size=WIDTH,
        max_position_embeddings=MAX_LENGTH,
        initializer_range=0.2,
    )
    model = kind(config).eval()
    with torch.no_grad():
        # Biases start at 0 and norms at 1, which would hide a fast path that forgot them.
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter += 0.2 * torch.randn_like(parameter)
    return model


def save_tiny(folder, model=None):
    (model or tiny_model()).save_pretrained(folder)
    BertTokenizer(vocab=vocabulary()).save_pretrained(folder)
    return str(folder)
