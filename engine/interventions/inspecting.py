"""Reads what only the model can say about a neuron."""

from functools import partial

from torch import Tensor

from kattr.engine.interventions.bench import Bench, Finding, Step
from kattr.engine.interventions.scaling import activations_of
from kattr.store.findings import Record

_WORDS = 20


def plan(bench: Bench) -> list[Step]:
    return [partial(_inspect, bench)]


def _inspect(bench: Bench) -> Finding:
    [(layer, index)], [items], network = bench.job.neurons, bench.subjects, bench.network
    cases, _ = bench.cases(items)
    column = activations_of(network, [case.query for case in cases], bench.budget)[:, layer * network.width + index]
    by_item = dict(zip((case.item for case in cases), column.tolist(), strict=True))
    record: Record = {"activations": [by_item.get(item) for item in items]}
    words = network.unembedding.weight[: len(bench.encoder.tokenizer)]
    if words.shape[1] != network.hidden:
        return Finding(record | {"no_words": "This model's embeddings and value vectors differ in size."})
    logits = (words @ network.value_vectors(layer)[:, index].to(words.dtype)).float()
    # Adding the same to every logit changes nothing, so only the differences count.
    logits -= logits.mean()
    return Finding(record | {"promotes": _extreme(bench, logits, True), "suppresses": _extreme(bench, logits, False)})


def _extreme(bench: Bench, logits: Tensor, largest: bool) -> list[Record]:
    values, tokens = (each.tolist() for each in logits.topk(min(_WORDS, len(logits)), largest=largest))
    return [{"text": text, "logit": value} for text, value in zip(bench.encoder.words(tokens), values, strict=True)]
