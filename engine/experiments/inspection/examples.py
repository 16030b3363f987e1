"""A neuron's examples in a scan, as coloured text and as records."""

from collections.abc import Sequence
from typing import Any

from kattr.engine.analysis.data import Panel, TokenText, TokenTexts
from kattr.engine.analysis.wording import number
from kattr.engine.experiments.inspection.spec import Example, Inspected, ScannedUses
from kattr.engine.experiments.on_text.activations import spread_reading
from kattr.engine.records.tokens import visible
from kattr.prompts.display import counted

_SHOWN = 19  # tokens
_BEFORE = 14  # the most tokens shown before the extreme one


def example_panels(scanned: ScannedUses | None, found: Inspected) -> list[Panel]:
    if not (scanned and found.highest):
        return []
    spread = scanned.spread
    source = f"Of {counted(scanned.corpus.texts, 'text')}, in scan {scanned.scan}."
    firing, other = (tuple(_in_context(each, spread.furthest) for each in side) for side in ends(scanned, found))
    titles = ("Where it is highest", "Where it is lowest")
    if spread.sign < 0:
        titles = ("Where it fires, below 0", "The other end, where it is highest")
    return [
        TokenTexts("examples", titles[0], "activation", firing, spread_reading(spread)),
        TokenTexts("lowest", titles[1], "activation", other, source),
    ]


def ends(scanned: ScannedUses | None, found: Inspected) -> tuple[list[Example], list[Example]]:
    """Returns the examples at the end of the range where the neuron fires, and then those at the other end."""
    if scanned and scanned.spread.sign < 0:
        return found.lowest, found.highest
    return found.highest, found.lowest


def example_records(examples: Sequence[Example]) -> list[dict[str, Any]]:
    return [
        {"text": each.text, "token": each.pieces[each.position].strip(), "activation": each.values[each.position]}
        | {"group": each.group}
        for each in examples
    ]


def _in_context(example: Example, scale: float) -> TokenText:
    """Returns the tokens around an example's extreme, which is put in brackets for readers who see no colour."""
    at = example.position
    start = max(0, at - _BEFORE)
    stop = start + _SHOWN
    pieces = [*example.pieces]
    space = " " if pieces[at].startswith(" ") else ""
    pieces[at] = f"{space}[{pieces[at].strip()}]"
    if stop < len(pieces):
        pieces[stop - 1] += "…"
    extreme = example.values[at]
    written = f"{extreme:.2f}" if abs(extreme) >= 0.01 else number(extreme)
    label = f"{written:>7} {'…' if start else visible(example.lead)}"
    return TokenText(tuple(pieces[start:stop]), tuple(example.values[start:stop]), label, scale)
