"""LoRA adapters for tiny models."""

import json
from pathlib import Path

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

from kattr.engine.models.checkpoint import Checkpoint

PROMPT = "The capital of France is [MASK]."


def save_adapter(folder, base, modules=("q_proj", "down_proj"), seed=0):
    """Gives the probability of Paris under it."""
    torch.manual_seed(seed)
    config = LoraConfig(r=2, target_modules=[*modules], init_lora_weights=False)
    adapted = get_peft_model(AutoModelForCausalLM.from_pretrained(base), config).eval()
    adapted.save_pretrained(folder, save_embedding_layers=False)
    query = Checkpoint(base, None).tokeniser.encode(PROMPT, "Paris")
    return adapted(torch.tensor([query.token_ids])).logits[0, -1].softmax(-1)[query.answers[0][0]].item()


def probability(kattr, model):
    return kattr("attribute", PROMPT, "--target", "Paris", "--json", model=str(model)).json["probability"]


def change(folder, **values):
    file = Path(folder, "adapter_config.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | values))
