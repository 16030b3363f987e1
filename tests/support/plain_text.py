"""Activations, losses and steering by plain transformers and plain hooks, one text at a time."""

import json
from contextlib import contextmanager

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer

from kattr.prompts.builtin import paper_sets

_DOWN = ("mlp.c_proj", "mlp.down_proj", "output.dense")


def sentences(*names):
    return [i.prompt.replace("[MASK]", i.target) for each in paper_sets() if each.name in names for i in each.items]


def write_groups(path, groups):
    lines = (json.dumps({"text": text, "group": group}) for group, texts in groups.items() for text in texts)
    path.write_text("\n".join(lines))
    return path


class PlainModel:
    def __init__(self, name, causal):
        self.causal = causal
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        kind = AutoModelForCausalLM if causal else AutoModelForMaskedLM
        self.model = kind.from_pretrained(name, dtype=torch.float32).requires_grad_(False)
        modules = dict(self.model.named_modules())
        self.downs = [each for key, each in modules.items() if key.endswith(_DOWN) and "attention" not in key]
        self.gates = [each for key, each in modules.items() if key.endswith("gate_proj")]

    def watched(self, text):
        """The activations and whether each is on, both [tokens, layers, width], without the added tokens."""
        values, gates = [], []
        hooks = [each.register_forward_pre_hook(lambda _, given: values.append(given[0][0])) for each in self.downs]
        hooks += [each.register_forward_hook(lambda _, __, made: gates.append(made[0])) for each in self.gates]
        read = self.tokenizer(text, return_special_tokens_mask=True, return_tensors="pt")
        self.model(read["input_ids"])
        for hook in hooks:
            hook.remove()
        own = read["special_tokens_mask"][0] == 0
        return torch.stack(values, 1)[own].numpy(), torch.stack(gates or values, 1)[own].numpy() > 0

    def counted(self, text):
        """As `watched`, for the tokens that a scan counts: not the one at a causal model's first position."""
        stands_first = self.causal and not self.tokenizer(text, return_special_tokens_mask=True).special_tokens_mask[0]
        return [each[int(stands_first) :] for each in self.watched(text)]

    @contextmanager
    def steered(self, neurons, change):
        def hook_for(index):
            def hook(_, given):
                changed = given[0].clone()
                changed[..., index] = change(changed[..., index])
                return changed

            return hook

        hooks = [self.downs[layer].register_forward_pre_hook(hook_for(index)) for layer, index in neurons]
        yield
        for hook in hooks:
            hook.remove()

    def loss(self, texts, seed=0):
        """For each token, by the model's own `labels`. A masked model has 15% of its tokens hidden."""
        rng = np.random.default_rng(seed)
        sums, counts = [], []
        for text in texts:
            ids = self.tokenizer(text, return_tensors="pt")["input_ids"]
            labels, count = ids.clone(), ids.shape[1] - 1
            if not self.causal:
                count = max(1, round(0.15 * (ids.shape[1] - 2)))
                ids[0, rng.permutation(np.arange(1, ids.shape[1] - 1))[:count]] = self.tokenizer.mask_token_id
                labels[ids != self.tokenizer.mask_token_id] = -100
            sums.append(self.model(ids, labels=labels).loss.item() * count)
            counts.append(count)
        return np.array(sums), np.array(counts)

    def written(self, ids, tokens):
        whole = self.model.generate(torch.tensor([ids]), max_new_tokens=tokens, do_sample=False)
        return self.tokenizer.decode(whole[0, len(ids) :], skip_special_tokens=True)
