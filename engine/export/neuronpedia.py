"""One prompt's graph, in the JSON that Neuronpedia and circuit-tracer's viewer open."""

import re
from collections import defaultdict
from typing import Any

from kattr.engine.analysis.data import Graph
from kattr.engine.records.graphs import ANSWER, INPUT, Node

ENDING = ".neuronpedia.json"
_Placed = tuple[str, int]  # a node's name, and a token's position


def neuronpedia_record(graph: Graph, model: str, name: str) -> dict[str, Any]:
    """A link stands at the token where its edge is largest, so a head or a neuron may be a node at several."""
    example = graph.example
    edges = sorted(zip(graph.edges, example.scores, example.positions, strict=True), key=lambda each: -abs(each[1]))
    writes_at: dict[str, list[int]] = defaultdict(list)
    for edge, _, position in edges:
        writes_at[edge.source].append(position)
    weights: dict[tuple[_Placed, _Placed], float] = defaultdict(float)
    for edge, score, position in edges:
        arrives_at = position
        if edge.target == ANSWER:
            arrives_at = example.read_at
        elif edge.input in ("k", "v"):  # Only these move information to another token.
            own = writes_at[edge.target]
            arrives_at = next((each for each in own if each >= position), own[0])
        weights[(edge.source, position), (edge.target, arrives_at)] += score  # A head's inputs share a link.
    placed = dict.fromkeys([(ANSWER, example.read_at), *(end for link in weights for end in link)])
    metadata = {
        "slug": re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") or "graph",
        "scan": model.rpartition("/")[2],
    }
    return {
        "metadata": metadata | {"prompt_tokens": example.pieces, "prompt": "".join(example.pieces).strip()},
        "qParams": {"pinnedIds": [], "supernodes": [], "linkType": "both", "clickedId": "", "sg_pos": ""},
        "nodes": [_node(graph, *each) for each in placed],
        "links": [{"source": _id(*one), "target": _id(*other), "weight": own} for (one, other), own in weights.items()],
    }


def _id(name: str, position: int) -> str:
    return f"{name}_{position}"


def _node(graph: Graph, name: str, position: int) -> dict[str, Any]:
    """It has no feature's number, since the viewer would show a transcoder's feature of that number."""
    example = graph.example
    layer, kind = str(Node.named(name).layer), "cross layer transcoder"
    label = f"{name} {graph.words.get(name, '')}".strip()
    if name == INPUT:
        layer, kind = "E", "embedding"
        label = f'Emb: "{example.pieces[position]}"'
    elif name == ANSWER:
        layer, kind = str(1 + max((Node.named(edge.source).layer for edge in graph.edges), default=0)), "logit"
        label = f'Output "{example.answer}" (p={example.probability:.3f})'
    names = {"node_id": _id(name, position), "jsNodeId": _id(name, position), "clerp": label}
    return names | {"feature": None, "layer": layer, "ctx_idx": position, "feature_type": kind}
