"""A neuron's examples in a scan, as coloured text and as records."""

from collections.abc import Sequence
from typing import Any

from kattr.engine.analysis.data import Panel, TokenText, TokenTexts
from kattr.engine.analysis.wording import number
from kattr.engine.experiments.inspection.spec import Example, Inspected, ScannedUses
from kattr.engine.experiments.on_text.activations import spread_reading
from kattr.prompts.display import counted

_SHOWN = 19  # tokens
_BEFORE = 14  # the extreme, at most


def example_panels(scanned: ScannedUses | None, found: Inspected) -> list[Panel]:
    if not (scanned and found.highest):
        return []
    spread = scanned.spread
    scale = max(spread.highest, -spread.lowest)
    source = f"Of {counted(scanned.corpus.texts, 'text')}, in scan {scanned.scan}."
    highest, lowest = (tuple(_in_context(each, scale) for each in side) for side in (found.highest, found.lowest))
    return [
        TokenTexts("examples", "Where it is highest", "activation", highest, spread_reading(spread)),
        TokenTexts("lowest", "Where it is lowest", "activation", lowest, source),
    ]


def example_records(examples: Sequence[Example]) -> list[dict[str, Any]]:
    return [
        {"text": each.text, "token": each.pieces[each.position].strip(), "activation": each.values[each.position]}
        | {"group": each.group}
        for each in examples
    ]


def _in_context(example: Example, scale: float) -> TokenText:
    """Its extreme is in brackets, for those who see no colour."""
    at = example.position
    start = max(0, at - _BEFORE)
    stop = start + _SHOWN
    pieces = [*example.pieces]
    pieces[at] = f"{' ' * pieces[at].startswith(' ')}[{pieces[at].strip()}]"
    if stop < len(pieces):
        pieces[stop - 1] += "…"
    extreme = example.values[at]
    written = f"{extreme:.2f}" if abs(extreme) >= 0.01 else number(extreme)
    label = f"{written:>7} {'…' * bool(start)}"
    return TokenText(tuple(pieces[start:stop]), tuple(example.values[start:stop]), label, scale)
