"""Reads what only the model can say about a neuron."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from kattr.engine.attribution.batch import Query
from kattr.engine.interventions.bench import Bench, Finding, Step
from kattr.engine.interventions.scaling import Scaling, activations_of, scaled_logits
from kattr.prompts.items import MASK
from kattr.store.findings import Record

_WORDS, _CONTEXTS = 20, 16


def plan(bench: Bench) -> list[Step]:
    return [partial(_inspect, bench)]


def _inspect(bench: Bench) -> Finding:
    [(layer, index)], [items], network = bench.job.neurons, bench.subjects, bench.network
    cases, _ = bench.cases(items)
    column = activations_of(network, [case.query for case in cases], bench.budget)[:, layer * network.width + index]
    by_item = dict(zip((case.item for case in cases), column.tolist(), strict=True))
    record: Record = {"activations": [by_item.get(item) for item in items]}
    queries = [case.query for case in cases[:_CONTEXTS]] or [bench.encoder.read_unanswered(MASK).query]
    logits = _direct_effect(bench, network.value_vectors(layer)[:, index], queries)
    return Finding(record | {"promotes": _extreme(bench, logits, True), "suppresses": _extreme(bench, logits, False)})


def _direct_effect(bench: Bench, vector: Tensor, queries: Sequence[Query]) -> Tensor:
    """The mean change in each word's logit when the vector is added to the last layer's output.

    Its bare product with the unembedding would skip a masked model's head, and gives noise on BERT.
    """

    def mean_logits() -> Tensor:
        found = scaled_logits(bench.network, [*map(Scaling, queries)], bench.budget)
        return torch.stack([logits[0, : len(bench.encoder.tokenizer)] for _, logits in found]).mean(0)

    before = mean_logits()
    with bench.network.down_projections[-1].register_forward_hook(lambda _module, _inputs, output: output + vector):
        change = mean_logits() - before
    return change - change.mean()  # adding the same to every logit changes nothing


def _extreme(bench: Bench, logits: Tensor, largest: bool) -> list[Record]:
    values, tokens = (each.tolist() for each in logits.topk(min(_WORDS, len(logits)), largest=largest))
    return [{"text": text, "logit": value} for text, value in zip(bench.encoder.words(tokens), values, strict=True)]
