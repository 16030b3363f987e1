"""The inspection of a head: where it attends in some prompts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from hashlib import sha256
from typing import TYPE_CHECKING, Any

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
from kattr.prompts.display import counted, shortened
from kattr.prompts.errors import KattrError

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench

_PROMPTS = 24
_NAMED = 3
_LONGEST_TOKEN = 16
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
    # A causal head with nothing to do attends to the first token, which would then top every list.
    rests_on_first: bool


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
    return Finding(Attended(found, bench.tokeniser.causal) if found else None, left_out=left_out)


def report(spec: Inspection, findings: Sequence[Finding]) -> ViewData:
    [found] = required(Attended, findings)
    prompts = found.attention
    name = neuron_names(spec.neurons)

    def most(weights: Sequence[float]) -> int:
        first = int(found.rests_on_first and any(weights[1:]))
        return first + int(np.argmax(weights[first:]))

    rows: list[dict[str, Any]] = [
        {
            "prompt": each.prompt,
            "attends_to": each.pieces[most(each.from_answer)].strip(),
            "weight": each.from_answer[most(each.from_answer)],
            "strongest_at": each.pieces[each.strongest].strip(),
            "attends_there": each.pieces[most(each.from_strongest)].strip(),
        }
        for each in prompts
    ]
    from_answer = tuple(TokenText(tuple(each.pieces), tuple(each.from_answer), scale=1) for each in prompts)
    from_strongest = tuple(
        TokenText(_marked(each.pieces, each.strongest), tuple(each.from_strongest), scale=1) for each in prompts
    )
    reading = "The marked token is the one at which the head adds most to the stream."
    skipped = "The first token is left out, since a causal head rests there." if found.rests_on_first else ""
    table = Table.of_rows("prompts", "Prompts", rows, skipped, _FORMATS)
    panels = (
        TokenTexts("attention", "Attention from where the answer is read", "weight", from_answer, ""),
        TokenTexts("strongest", "Attention from its strongest token", "weight", from_strongest, reading),
        table,
    )
    caption = f"Head {name} · n = {counted(len(prompts), 'prompt')}"
    return ViewData(panels, table, caption, notes_on(findings), headline=_headline(name, found, rows))


def _headline(name: str, found: Attended, rows: Sequence[dict[str, Any]]) -> tuple[str, ...]:
    commonest = Counter(row["attends_to"] for row in rows).most_common(_NAMED)
    tokens = ", ".join(f"“{shortened(token, _LONGEST_TOKEN)}” in {count}" for token, count in commonest)
    weight = percent(np.mean([row["weight"] for row in rows]))
    beside = "Beside the first token, " if found.rests_on_first else ""
    answer = f"{beside}{name} attends from the answer most to {tokens} of {counted(len(rows), 'prompt')}."
    if not found.rests_on_first:
        return answer, f"On average, the top token gets {weight} of its attention."
    first = percent(np.mean([each.from_answer[0] for each in found.attention]))
    return answer, f"On average, the top token gets {weight} of its attention, and the first token {first}."


def methods(spec: Inspection, account: Account) -> list[str]:
    prompts = counted(len(required(Attended, account.findings)[0].attention), "prompt")
    return [
        f"We read the attention weights of {neurons_named(spec.neurons)} on {prompts} of {sets_named(spec.subjects)}, "
        "from the answer's position and from the token at which the head's output was longest."
    ]


def _marked(pieces: Sequence[str], position: int) -> tuple[str, ...]:
    piece = pieces[position]
    gap = " " if piece.startswith(" ") else ""
    return (*pieces[:position], f"{gap}◆{piece.removeprefix(' ')}", *pieces[position + 1 :])
