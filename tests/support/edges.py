"""Edges as their definition reads: transformers' own modules, run once for each target on that target's input."""

from contextlib import ExitStack

import numpy as np
import torch

from tests.support.patching import gauss

INPUT_NORMS = {"attention": ("input_layernorm", "ln_1", "attn_norm"), "block": ("pre_feedforward_layernorm", "ln_2")}
INPUT_NORMS["block"] += ("mlp_norm", "post_attention_layernorm")


class PlainGraph:
    """For one query, on a model with a norm before each block and none after.

    A head's three inputs reach it by running the whole attention's projections on each, and keeping the head's columns.
    Keys and values must not be shared: `ungrouped` gives each head its own.
    """

    def __init__(self, plain, network, wiring):
        self.plain, self.wiring, self.network = plain, wiring, network
        self.layers = network.layer_modules
        self.twin = self.run(plain.other_words, lambda *_: 0)[1]

    def scores(self, points=()):
        """`points` are the path's α and weights. The default is kattr's own rule."""
        own = self.run(self.plain.words, lambda *_: 0)[1]
        changes = torch.stack([own[name] - self.twin[name] for name in self.wiring.sources]).detach()
        total = 0
        for alpha, weight in points or gauss(5):
            probes = torch.zeros(len(self.wiring.targets), *changes.shape[1:], requires_grad=True)
            words = self.plain.other_words.lerp(self.plain.words, alpha)
            value, _ = self.run(words, lambda target, _, probes=probes: probes[target])
            total += weight * torch.autograd.grad(value, probes)[0]
        return torch.einsum("sth,nth->sn", changes, total).numpy() * self.wiring.all_edges()

    @torch.no_grad()
    def value_with(self, kept):
        """The model runs on the prompt, and each absent edge has its source's change taken out again."""

        def shift(target, outputs):
            absent = np.flatnonzero(self.wiring.all_edges()[:, target] & ~kept[:, target])
            return sum(self.twin[name] - outputs[name] for name in (self.wiring.sources[each] for each in absent))

        return self.run(self.plain.words, shift)[0].item()

    def run(self, words, shift):
        """F and every source's output, when `shift(target, outputs)` is added to each target's input."""
        outputs = {}
        numbers = {target: number for number, target in enumerate(self.wiring.targets)}

        def shifted(stream, *target):
            return stream + shift(numbers[target], outputs)

        with ExitStack() as hooks:

            def before(module, hook):
                hooks.enter_context(module.register_forward_pre_hook(lambda _, given: hook(given[0])))

            def after(module, hook):
                hooks.enter_context(module.register_forward_hook(lambda _, given, output: hook(output)))

            def keep_input(stream):
                outputs["input"] = stream[0]

            before(self._norm(0, "attention"), keep_input)
            for layer in range(len(self.layers)):
                self._hook_attention(layer, before, after, shifted, outputs)
                self._hook_block(layer, before, after, shifted, outputs)
            before(self.network.final_norm, lambda stream: shifted(stream, "answer", None))
            return self.plain.run(words), outputs

    def _norm(self, layer, kind):
        return next(getattr(self.layers[layer], n) for n in INPUT_NORMS[kind] if hasattr(self.layers[layer], n))

    def _hook_attention(self, layer, before, after, shifted, outputs):
        block, norm, heads = self.network.blocks[layer], self._norm(layer, "attention"), self.network.head_count
        seen = []
        before(norm, seen.append)

        def rerun(module, parts):
            """`parts` names the input and the head of each equal slice of the module's output."""
            pieces = []
            for at, (name, head) in enumerate(parts):
                stream = shifted(seen[0], f"H{layer}:{head}", name)
                pieces.append(module.forward(norm.forward(stream)).chunk(len(parts), -1)[at])
            return torch.cat(pieces, -1)

        by_input = [[(name, head) for head in range(heads)] for name in "qkv"]
        if self.network.model.config.model_type == "gpt_neox":
            by_input = [[(name, head) for head in range(heads) for name in "qkv"]]
        elif len(block.projections) == 1:
            by_input = [[part for own in by_input for part in own]]
        for module, parts in zip(block.projections, by_input, strict=True):
            after(module, lambda _, module=module, parts=parts: rerun(module, parts))

        def keep_heads(mixed):
            for head in range(heads):
                is_own = torch.arange(mixed.shape[-1]) // (mixed.shape[-1] // heads) == head
                outputs[f"H{layer}:{head}"] = block.attention_output.forward(mixed * is_own)[0]

        before(block.attention_output, keep_heads)

    def _hook_block(self, layer, before, after, shifted, outputs):
        block, norm, width = self.network.blocks[layer], self._norm(layer, "block"), self.network.width
        seen = []
        before(norm, seen.append)

        def rerun(module):
            values = module.forward(norm.forward(shifted(seen[0], f"M{layer}", None)))
            for index in self.wiring.neurons[layer]:
                own = module.forward(norm.forward(shifted(seen[0], f"L{layer}:{index}", None)))
                values = own.where(torch.arange(own.shape[-1]) % width == index, values)
            return values

        for module in block.ups:
            after(module, lambda _, module=module: rerun(module))

        def keep_block(activations):
            is_rest = torch.ones(width, dtype=torch.bool)
            for index in self.wiring.neurons[layer]:
                is_rest[index] = False
                outputs[f"L{layer}:{index}"] = block.down.forward(activations * (torch.arange(width) == index))[0]
            outputs[f"M{layer}"] = block.down.forward(activations * is_rest)[0]

        before(block.down, keep_block)


def ungrouped(model, twin_model):
    """Loads `model`'s weights into `twin_model`, whose heads each have a key and a value, by copying shared ones."""
    size = model.config.head_dim
    group = model.config.num_attention_heads // model.config.num_key_value_heads
    weights = model.state_dict()
    for name, weight in weights.items():
        if "k_proj" in name or "v_proj" in name:
            weights[name] = weight.unflatten(0, (-1, size)).repeat_interleave(group, 0).flatten(0, 1)
    twin_model.load_state_dict(weights)
    return twin_model
