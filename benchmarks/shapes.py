"""Random weights in the shapes of real models, and prompts for them."""

import json
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import (
    BertConfig,
    BertForMaskedLM,
    BertTokenizer,
    LlamaConfig,
    LlamaForCausalLM,
    PreTrainedTokenizerFast,
)

from kattr.prompts.items import MASK, Item

_MBERT_WORDS = 105_879
_LLAMA_WORDS = 128_256
_SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", MASK]
_WEIGHT_SIZE = 0.02


def save_random_mbert(folder: str) -> None:
    torch.manual_seed(0)
    BertForMaskedLM(BertConfig(vocab_size=_MBERT_WORDS)).save_pretrained(folder)
    BertTokenizer(vocab=_vocabulary(_MBERT_WORDS)).save_pretrained(folder)


def save_random_llama(folder: str, layers: int, device: str) -> int:
    """Saves Llama 3 8B's width and vocabulary in bfloat16, one tensor at a time. Returns the weights' bytes."""
    shape = {"hidden_size": 4096, "intermediate_size": 14_336, "num_attention_heads": 32, "num_key_value_heads": 8}
    config = LlamaConfig(vocab_size=_LLAMA_WORDS, num_hidden_layers=layers, dtype="bfloat16", **shape)
    config.architectures = [LlamaForCausalLM.__name__]
    config.save_pretrained(folder)
    with torch.device("meta"):
        outline = LlamaForCausalLM(config)
    torch.manual_seed(0)
    files = {}
    for name, empty in outline.named_parameters():
        weight = torch.ones(empty.shape, dtype=torch.bfloat16, device=device)
        if weight.ndim > 1:
            weight.uniform_(-(3**0.5) * _WEIGHT_SIZE, 3**0.5 * _WEIGHT_SIZE)
        files[name] = f"{name}.safetensors"
        save_file({name: weight.cpu()}, Path(folder, files[name]))
    Path(folder, "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": files}))
    words = Tokenizer(models.WordLevel(_vocabulary(_LLAMA_WORDS), unk_token="[UNK]"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    PreTrainedTokenizerFast(tokenizer_object=words, unk_token="[UNK]").save_pretrained(folder)
    return 2 * outline.num_parameters()


def masked_prompts(count: int) -> list[Item]:
    """Of 12 tokens on average, about as long as ParaRel's."""
    rng = np.random.default_rng(0)
    items = []
    for words in _sentences(count, rng):
        place = rng.integers(len(words))
        items.append(Item(" ".join([*words[:place], MASK, *words[place + 1 :]]), words[place]))
    return items


def causal_prompts(count: int) -> list[Item]:
    return [Item(" ".join([*words[:-1], MASK]), words[-1]) for words in _sentences(count, np.random.default_rng(0))]


def _sentences(count: int, rng: np.random.Generator) -> list[list[str]]:
    lengths = 6 + rng.poisson(4, count)
    return [[f"w{number}" for number in rng.integers(len(_SPECIAL), _MBERT_WORDS, length)] for length in lengths]


def _vocabulary(size: int) -> dict[str, int]:
    words = [*_SPECIAL, *(f"w{number}" for number in range(len(_SPECIAL), size))]
    return {word: place for place, word in enumerate(words)}
