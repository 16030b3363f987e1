"""The inspection of a head: where it attends in some prompts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from hashlib import sha256
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from kattr.engine.analysis.data import ColumnFormat, Table, TokenText, TokenTexts, ViewData
from kattr.engine.analysis.headlines import percent
from kattr.engine.experiments.account import Account, neurons_named, sets_named
from kattr.engine.experiments.finding import Finding, notes_on, required
from kattr.engine.experiments.inspection.spec import Inspection, PreparedInspection
from kattr.engine.experiments.job import Context, Prepared
from kattr.engine.records.space import neuron_names
from kattr.engine.records.tokens import token_texts
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench

_PROMPTS = 24
_NAMED = 3
_FORMATS = {
    "prompt": ColumnFormat("prompt", "prompt"),
    "attends_to": ColumnFormat("attends most to"),
    "weight": ColumnFormat("weight", "share"),
    "strongest_at": ColumnFormat("writes most at"),
    "attends_there": ColumnFormat("and there attends to"),
}


class Attention(Struct):
    prompt: str
    pieces: list[str]
    from_answer: list[float]
    strongest: int  # the token at which the head's output is largest
    from_strongest: list[float]


class Attended(Struct):
    attention: list[Attention]


def prepare(spec: Inspection, context: Context) -> Prepared:
    """Takes a few prompts, evenly spread over the sets."""
    items = [item for each in spec.sets for item in context.store.sets.load(each).items]
    name = neuron_names(spec.neurons)
    if not items:
        raise KattrError(f"{name} is a head. Name a set, to see where it attends in those prompts.")
    some = [items[place] for place in np.linspace(0, len(items) - 1, min(len(items), _PROMPTS)).round().astype(int)]
    digest = sha256(repr(some).encode()).hexdigest()
    return Prepared(
        f"inspect {name}", PreparedInspection.prepared(spec, digest=digest), [context.frozen("(inspected)", some)]
    )


def measure(bench: Bench, spec: Inspection) -> Finding:
    [head] = bench.space_of(spec.neurons).ravel(spec.neurons)
    cases, left_out = bench.cases(bench.subjects[0].items)
    found = []
    for case in cases:
        weights, sizes = bench.attention(case.query, head)
        if bench.tokeniser.causal:
            sizes[0] = -1  # The first token can attend only to itself.
        strongest = int(sizes.argmax())
        pieces = token_texts(bench.tokeniser.spell(case.query.token_ids))
        from_answer = weights[case.query.positions[0]].tolist()
        found.append(Attention(case.item.prompt, pieces, from_answer, strongest, weights[strongest].tolist()))
    return Finding(Attended(found) if found else None, left_out=left_out)


def report(spec: Inspection, findings: Sequence[Finding]) -> ViewData:
    prompts = required(Attended, findings)[0].attention
    name = neuron_names(spec.neurons)
    rows = [
        {
            "prompt": each.prompt,
            "attends_to": _most(each, each.from_answer),
            "weight": max(each.from_answer),
            "strongest_at": each.pieces[each.strongest].strip(),
            "attends_there": _most(each, each.from_strongest),
        }
        for each in prompts
    ]
    from_answer = tuple(TokenText(tuple(each.pieces), tuple(each.from_answer), scale=1) for each in prompts)
    from_strongest = tuple(
        TokenText(_marked(each.pieces, each.strongest), tuple(each.from_strongest), scale=1) for each in prompts
    )
    reading = "The marked token is the one at which the head adds most to the stream."
    table = Table.of_rows("prompts", "Prompts", rows, "", _FORMATS)
    panels = (
        TokenTexts("attention", "Attention from where the answer is read", "weight", from_answer, ""),
        TokenTexts("strongest", "Attention from its strongest token", "weight", from_strongest, reading),
        table,
    )
    sample = counted(len(prompts), "prompt")
    commonest = Counter(_most(each, each.from_answer) for each in prompts).most_common(_NAMED)
    tokens = ", ".join(f"“{token[:20]}” in {count}" for token, count in commonest)
    weight = percent(np.mean([max(each.from_answer) for each in prompts]))
    headline = (
        f"From where the answer is read, {name} attends most to {tokens} of {sample}.",
        f"The token that it attends to most has {weight} of its attention, on average.",
    )
    return ViewData(panels, table, f"Head {name} · n = {sample}", notes_on(findings), headline=headline)


def methods(spec: Inspection, account: Account) -> list[str]:
    prompts = counted(len(required(Attended, account.findings)[0].attention), "prompt")
    return [
        f"We read the attention weights of {neurons_named(spec.neurons)} on {prompts} of {sets_named(spec.subjects)}, "
        "from the answer's position and from the token at which the head's output was longest."
    ]


def _most(prompt: Attention, weights: Sequence[float]) -> str:
    return prompt.pieces[int(np.argmax(weights))].strip()


def _marked(pieces: Sequence[str], position: int) -> tuple[str, ...]:
    piece = pieces[position]
    gap = " " if piece.startswith(" ") else ""
    return (*pieces[:position], f"{gap}◆{piece.removeprefix(' ')}", *pieces[position + 1 :])
