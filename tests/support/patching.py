"""Scores at every token, patching and circuits as their definitions read: one plain pass at a time, with hooks."""

from contextlib import ExitStack, nullcontext
from dataclasses import replace

import numpy as np
import torch
from numpy.polynomial.legendre import leggauss

from tests.support.queries import random_query

OUTPUT_NORMS = ("post_feedforward_layernorm", "post_mlp_layernorm")


def placed_query(seed, pieces, causal, length, at="all", baseline="twin"):
    """Its subject is two tokens, at a place that depends on the seed."""
    query = random_query(seed, pieces, 2, causal, length)
    free = [position for position in range(1, length) if position not in query.positions]
    subject = tuple(free[seed % 2 : seed % 2 + 2])
    other = {"twin": lambda own: 5 + (own + 7) % 50, "subject": lambda own: -1}.get(baseline)
    ids = tuple(other(own) if at in subject else own for at, own in enumerate(query.token_ids)) if other else ()
    moved = {"all": tuple(range(length)), "subject": subject, "answer": query.positions}[at]
    return replace(query, moved=moved, baseline=ids, subject=subject)


class Plain:
    def __init__(self, model, downs, query, objective):
        self.model, self.downs, self.query, self.objective = model, downs, query, objective
        parts = {name: each for name, each in model.named_modules() if "vision" not in name}
        self.norms = [each for name, each in parts.items() if name.endswith(OUTPUT_NORMS)]
        self.tables = [model.get_input_embeddings()]
        self.tables += [each for name, each in parts.items() if name.endswith("embed_tokens_per_layer")]
        table = torch.cat([each(torch.arange(len(each.weight))) for each in self.tables], 1).detach()
        table = torch.cat([table, table.mean(0, keepdim=True)])
        self.words = table[list(query.token_ids)]
        self.other_words = table[list(query.baseline)] if query.baseline else None

    def run(self, words, changes=()):
        """F, with each (module, change) applied to that module's input, as [tokens, n]."""

        def hook(change):
            def changed(_module, given):
                return (change(given[0].reshape(len(words), -1)).reshape(given[0].shape), *given[1:])

            return changed

        with ExitStack() as hooks:
            for table, own in zip(
                self.tables, words.split([each.embedding_dim for each in self.tables], 1), strict=True
            ):
                hooks.enter_context(table.register_forward_hook(lambda *_, own=own: own[None]))
            for module, change in changes:
                hooks.enter_context(module.register_forward_pre_hook(hook(change)))
            logits = self.model(torch.tensor([self.query.token_ids])).logits[0, list(self.query.positions)].double()
        logs = [logits.log_softmax(-1)[range(len(logits)), list(each)].sum() for each in self.query.answers]
        return {"probability": logs[0].exp(), "log-probability": logs[0], "margin": logs[0] - logs[-1]}[self.objective]

    def inputs(self, words, modules):
        found = []
        value = self.run(words, [(each, lambda seen: found.append(seen) or seen) for each in modules])
        return value, found

    def held(self, layer):
        """Meanwhile a norm on that layer's output, if there is one, divides by what it does in the clean run."""
        if not self.norms:
            return nullcontext()
        gain = self.gain(layer)
        return self.norms[layer].register_forward_hook(lambda _module, given, _output: gain * given[0])

    def gain(self, layer):
        [clean] = self.inputs(self.words, [self.norms[layer]])[1]
        return (self.norms[layer](clean) / clean).detach()

    def moves(self):
        own = torch.stack(self.inputs(self.words, self.downs)[1]).detach()
        other = 0 if self.other_words is None else torch.stack(self.inputs(self.other_words, self.downs)[1]).detach()
        mask = torch.tensor([at in self.query.moved for at in range(len(self.words))])
        return own, (own - other) * mask[:, None]

    def ig(self, nodes):
        own, moves = self.moves()
        scores = torch.zeros_like(moves)
        for layer, down in enumerate(self.downs):
            for alpha, weight in gauss(nodes):
                point = (own[layer] + (alpha - 1) * moves[layer]).requires_grad_()
                with self.held(layer):
                    value = self.run(self.words, [(down, lambda _, point=point: point)])
                scores[layer] += weight * moves[layer] * torch.autograd.grad(value, point)[0]
        return scores.numpy()

    def replaced(self):
        """F less F with each layer's activations at the baseline."""
        own, moves = self.moves()
        ends = []
        for layer, end in enumerate(own - moves):
            with self.held(layer):
                ends.append(self.run(self.words, [(self.downs[layer], lambda _, end=end: end)]))
        return (self.run(self.words) - torch.stack(ends)).detach().numpy()

    def ig_input(self, nodes=5):
        _, moves = self.moves()
        scores = torch.zeros_like(moves)
        for alpha, weight in gauss(nodes):
            words = (self.other_words + alpha * (self.words - self.other_words)).requires_grad_()
            if self.norms:
                gradients = [self.held_gradient(layer, words) for layer in range(len(self.downs))]
            else:
                gradients = torch.autograd.grad(*self.inputs(words, self.downs))
            scores += weight * moves * torch.stack(gradients)
        return scores.numpy()

    def held_gradient(self, layer, words):
        """In the true model at these words, of a move that passes the held norm."""
        down, gain = self.downs[layer], self.gain(layer)
        move = torch.zeros(len(words), down.in_features, requires_grad=True)
        with self.norms[layer].register_forward_hook(lambda _module, _given, output: output + gain * down(move)):
            return torch.autograd.grad(self.run(words), move)[0]

    @torch.no_grad()
    def gains(self, modules):
        _, clean = self.inputs(self.words, modules)
        gains = np.zeros((len(modules), len(self.words)))
        for layer, at in np.ndindex(gains.shape):
            here = (torch.arange(len(self.words)) == at)[:, None]
            patch = (modules[layer], lambda seen, here=here, own=clean[layer]: torch.where(here, own, seen))
            gains[layer, at] = self.run(self.other_words, [patch])
        return gains - self.run(self.other_words).item()

    @torch.no_grad()
    def gains_of_heads(self, modules, heads):
        _, clean = self.inputs(self.words, modules)
        gains = np.zeros((len(modules), heads))
        for layer, head in np.ndindex(gains.shape):

            def patch(seen, own=clean[layer], head=head):
                parts = list(seen.chunk(heads, 1))
                parts[head] = own.chunk(heads, 1)[head]
                return torch.cat(parts, 1)

            gains[layer, head] = self.run(self.other_words, [(modules[layer], patch)])
        return gains - self.run(self.other_words).item()


def gauss(nodes):
    points, weights = leggauss(nodes)
    return zip(((points + 1) / 2).tolist(), (weights / 2).tolist(), strict=True)
