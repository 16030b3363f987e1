"""Tiny random models, with weights large enough that their paths are curved."""

import re
import string

import torch
from tokenizers import AddedToken, ByteLevelBPETokenizer, processors
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoModelForMaskedLM,
    BertConfig,
    BertForMaskedLM,
    BertTokenizer,
    PreTrainedTokenizerFast,
)

from kattr.prompts.builtin import paper_sets

LAYERS, WIDTH, MAX_LENGTH = 4, 48, 64
BYTE_LEVEL_WORDS = 1200
TINY_VISION = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
TINY_VISION |= {"image_size": 28, "patch_size": 14}
GEMMA_4_VISION = TINY_VISION | {"num_key_value_heads": 1, "head_dim": 8, "position_embedding_size": 4}
IMAGE_TOKEN = BYTE_LEVEL_WORDS - 1


def vocabulary():
    """Whole words for the English built-in sets, and letters to spell the rest."""
    english = [item for each in paper_sets() for item in each.items if item.language == "en"]
    words = {word for i in english for word in re.findall("[a-z]+", f"{i.prompt} {i.target} {i.foil}".lower())}
    characters = {c for each in paper_sets() for item in each.items for c in item.target.lower()}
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
    return _jittered(kind(config))


def tiny_architecture(kind, causal, **choices):
    """Any architecture at the tiny BERT's size, for the byte-level tokenizer."""
    torch.manual_seed(0)
    shape = {"vocab_size": BYTE_LEVEL_WORDS, "hidden_size": 32, "num_hidden_layers": LAYERS, "num_attention_heads": 4}
    special = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "cls_token_id": 0, "sep_token_id": 2}
    width = {{"gpt2": "n_inner", "distilbert": "hidden_dim", "opt": "ffn_dim"}.get(kind, "intermediate_size"): WIDTH}
    common = {"max_position_embeddings": MAX_LENGTH, "initializer_range": 0.2}
    values = shape | special | width | common | choices
    if kind == "gemma3":
        values = {"text_config": values, "vision_config": dict(TINY_VISION)}
        values |= {"mm_tokens_per_image": 4, "initializer_range": 0.2}
    if kind in ("gemma4", "gemma4_unified"):
        values = {"text_config": values, "initializer_range": 0.2, "image_token_id": IMAGE_TOKEN}
        values |= {"vision_config": dict(GEMMA_4_VISION)} if kind == "gemma4" else {}
    loader = AutoModelForCausalLM if causal else AutoModelForMaskedLM
    if kind in ("mistral3", "llava"):
        loader = AutoModelForImageTextToText
        values = {"text_config": {"model_type": "mistral"} | values, "vision_config": dict(TINY_VISION)}
    return _jittered(loader.from_config(AutoConfig.for_model(kind, **values)))


def save_byte_level(folder, kind, causal, starts=False, **choices):
    """With a tokenizer in the manner of GPT-2's, which `starts` each text with BOS if asked, or of RoBERTa's."""
    english = [item for each in paper_sets() for item in each.items if item.language == "en"]
    learner = ByteLevelBPETokenizer()
    texts = [item.prompt.replace("[MASK]", item.target) for item in english]
    specials = ["<s>", "<pad>", "</s>", "<unk>", AddedToken("<mask>", special=True)]
    learner.train_from_iterator(texts, BYTE_LEVEL_WORDS, 1, False, specials)
    if starts or not causal:
        template = "<s> $A" if causal else "<s> $A </s>"
        learner.post_processor = processors.TemplateProcessing(template, special_tokens=[("<s>", 0), ("</s>", 2)])
    names = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>", "mask_token": "<mask>"}
    PreTrainedTokenizerFast(tokenizer_object=learner._tokenizer, **names).save_pretrained(folder)
    tiny_architecture(kind, causal, **choices).save_pretrained(folder)
    return str(folder)


def _jittered(model):
    with torch.no_grad():
        # Biases start at 0 and norms at 1, which would hide a fast path that forgot them.
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter += 0.2 * torch.randn_like(parameter)
        for layer in model.modules():
            if hasattr(layer, "layer_scalar"):
                layer.layer_scalar.uniform_(0.4, 0.9)
                # Gemma 4 does not scale its queries, and attention so sharp would magnify float32's rounding.
                layer.self_attn.q_norm.weight *= layer.self_attn.head_dim**-0.5
    return model.eval()


def save_tiny(folder, model=None):
    (model or tiny_model()).save_pretrained(folder)
    BertTokenizer(vocab=vocabulary()).save_pretrained(folder)
    return str(folder)
