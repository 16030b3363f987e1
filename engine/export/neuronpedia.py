"""One prompt's graph, in the JSON that Neuronpedia and circuit-tracer's viewer open."""

import re
from collections import defaultdict
from typing import Any

from kattr.engine.analysis.data import Graph
from kattr.engine.records.graphs import ANSWER, INPUT, Node

ENDING = ".neuronpedia.json"


def neuronpedia_record(graph: Graph, model: str, name: str) -> dict[str, Any]:
    """A node stands at the token where its largest edge is largest, and the input has a node at each such token."""
    example = graph.example
    edges = sorted(zip(graph.edges, example.scores, example.positions, strict=True), key=lambda each: -abs(each[1]))
    last_layer = max((Node.named(edge.source).layer for edge in graph.edges), default=0)
    label = f'Output "{example.answer}" (p={example.probability:.3f})'
    nodes = {ANSWER: _node(ANSWER, last_layer + 1, example.read_at, "logit", label)}
    weights: dict[tuple[str, str], float] = defaultdict(float)
    for edge, score, position in edges:
        source = edge.source
        if source == INPUT:
            source = f"{INPUT}_{position}"
            nodes[source] = _node(source, "E", position, "embedding", f'Emb: "{example.pieces[position]}"')
        elif source not in nodes:
            label = f"{source} {graph.words.get(source, '')}".strip()
            nodes[source] = _node(source, Node.named(source).layer, position, "cross layer transcoder", label)
        weights[source, edge.target] += score  # The format has one link for a head's three inputs.
    metadata = {
        "slug": re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") or "graph",
        "scan": model.rpartition("/")[2],
    }
    return {
        "metadata": metadata | {"prompt_tokens": example.pieces, "prompt": "".join(example.pieces).strip()},
        "qParams": {"pinnedIds": [], "supernodes": [], "linkType": "both", "clickedId": "", "sg_pos": ""},
        "nodes": [*nodes.values()],
        "links": [{"source": source, "target": target, "weight": own} for (source, target), own in weights.items()],
    }


def _node(name: str, layer: int | str, position: int, kind: str, label: str) -> dict[str, Any]:
    """It has no feature's number, since the viewer would show a transcoder's feature of that number."""
    place = {"feature": None, "layer": str(layer), "ctx_idx": position}
    return {"node_id": name, **place, "feature_type": kind, "jsNodeId": name, "clerp": label}
