"""An inspection's tables, and its examples in text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import msgspec

from kattr.engine.analysis.data import ColumnFormat, Panel, Table, ViewData
from kattr.engine.analysis.wording import listed, number
from kattr.engine.experiments.finding import Finding, measurements, notes_on
from kattr.engine.experiments.inspection.examples import ends, example_panels, example_records
from kattr.engine.experiments.inspection.spec import Example, FactUse, Inspected, PreparedInspection, PromptUse
from kattr.engine.experiments.inspection.uses import FACTS_SHOWN
from kattr.engine.experiments.on_text.activations import IN_RANGE
from kattr.engine.records.space import neuron_names, only_neurons
from kattr.prompts.display import counted
from kattr.prompts.items import MASK

_BEYOND = 1.1  # times the scan's extreme, which may be a prompt's own value, rounded
_NAMED = 3  # words and tokens, in the headline
_FORMATS = {
    "prompt": ColumnFormat("prompt", "prompt"),
    "level": ColumnFormat("level"),
    "score": ColumnFormat("score", "bar"),
    "up_by": ColumnFormat("raised by", "bar"),
    "down_by": ColumnFormat("lowered by", "bar"),
    "selecting": ColumnFormat("selected by"),
    "prompts": ColumnFormat("of prompts"),
    "in_range": IN_RANGE,
}


def report(spec: PreparedInspection, findings: Sequence[Finding]) -> ViewData:
    """Builds the report. Stored scores show at once, and the worker adds the activations and the words."""
    stored = spec.stored
    not_yet = Inspected([None] * len(stored.prompts), [], [])
    found = next(iter(measurements(Inspected, findings)), not_yet)
    uses = list(zip(stored.prompts, found.activations, strict=True))
    rows = [
        {"prompt": use.prompt.replace(MASK, f"[{use.target}]"), "level": use.level, "score": use.score}
        | {"activation": activation}
        for use, activation in uses
    ]
    if stored.scanned:
        share_at = stored.scanned.spread.share_at
        rows = [
            row | {"in_range": None if value is None else share_at(value)}
            for row, (_, value) in zip(rows, uses, strict=True)
        ]
    words = [
        {"promotes": up.text, "up_by": up.logit, "suppresses": down.text, "down_by": down.logit}
        for up, down in zip(found.promotes, found.suppresses, strict=True)
    ]
    facts = [msgspec.structs.asdict(fact) for fact in stored.facts]
    languages = Counter(fact.language for fact in stored.facts if fact.language)
    table = Table.of_rows("prompts", "Score and activation", rows, _range(stored.prompts), _FORMATS)
    table = replace(table, charted="score")
    meaning = "The change in each logit when it is added after the last layer."
    if found.signed_by:
        side = "above 0" if found.sign > 0 else "below 0"
        verb = "added" if found.sign > 0 else "subtracted"
        meaning = f"It fires {side} {found.signed_by}. The change in each logit when it is {verb} after the last layer."
    firing, other = ends(stored.scanned, found)
    in_vocabulary = Table.of_rows("words", "Its value vector in the vocabulary", words, meaning, _FORMATS)
    by_fact = Table.of_rows("facts", "Stored facts that use it", facts, _spread(stored.facts, [*languages]), _FORMATS)
    panels: tuple[Panel, ...] = (table, in_vocabulary, by_fact)
    if examples := example_panels(stored.scanned, found):
        panels = (*examples, in_vocabulary, table, by_fact)
    [(layer, index)] = only_neurons(spec.neurons)
    summary = {
        "layer": layer,
        "index": index,
        "prompts": [msgspec.structs.asdict(use) | {"activation": activation} for use, activation in uses],
        "facts": facts,
        "languages": [{"language": language, "facts": count} for language, count in languages.items()],
        "sign": found.sign,
        "promotes": msgspec.to_builtins(found.promotes),
        "suppresses": msgspec.to_builtins(found.suppresses),
        "examples": example_records(firing),
        "lowest_examples": example_records(other),
        "spread": msgspec.to_builtins(stored.scanned and stored.scanned.spread),
    }
    caption = f"Neuron {neuron_names(spec.neurons)} · {counted(_count(stored.facts), 'fact')}"
    if found.promotes:
        caption += f" · promotes {listed(word.text for word in found.promotes[:5])}"
    notes = notes_on(findings)
    furthest = max(filter(None, found.activations), key=abs, default=0)
    if not stored.scanned:
        notes += (stored.why_unscanned,)
    elif abs(furthest) > _BEYOND * stored.scanned.spread.furthest:
        notes += (f"On the prompts it reaches {number(furthest)}, beyond the scan, so the examples may mislead.",)
    return ViewData(panels, table, caption, notes, summary=summary, headline=_headline(spec, found, firing))


def _headline(spec: PreparedInspection, found: Inspected, firing: Sequence[Example]) -> tuple[str, ...]:
    stored = spec.stored
    name = neuron_names(spec.neurons)
    if stored.facts:
        kept = _count([fact for fact in stored.facts if fact.kept])
        at_least = "at least " if len(stored.facts) >= FACTS_SHOWN else ""
        in_part = _count(stored.facts) - kept
        uses = f"{name} is a neuron of {at_least}{counted(kept, 'scored fact')}"
        if not kept:
            uses = f"Prompts of {at_least}{counted(in_part, 'scored fact')} select {name}, but too few of each"
        elif in_part:
            uses += f", and some prompts of {in_part:,} more select it"
    else:
        uses = f"No scored prompt selects {name} at this threshold"
    promotes = f"; it promotes {', '.join(word.text for word in found.promotes[:_NAMED])}" if found.promotes else ""
    if not (stored.scanned and firing):
        return (f"{uses}{promotes}.",)
    tokens = [*dict.fromkeys(f"“{each.pieces[each.position].strip()}”" for each in firing)][:_NAMED]
    texts = counted(stored.scanned.corpus.texts, "scanned text")
    return f"{uses}{promotes}.", f"In {texts} it is strongest on {', '.join(tokens)}."


def _count(facts: Sequence[FactUse]) -> int:
    """Counts the distinct facts, since a fact has a row for each of its languages."""
    return len({fact.fact for fact in facts})


def _range(prompts: Sequence[PromptUse]) -> str:
    scores = [use.score for use in prompts if use.score is not None]
    if not scores:
        return "None of these prompts is scored."
    lowest = number(min(scores))
    highest = number(max(scores))
    values = f"Its score is {lowest}" if lowest == highest else f"Scores run from {lowest} to {highest}"
    return f"{values}. Level is the share of a prompt's highest."


def _spread(facts: Sequence[FactUse], languages: Sequence[str]) -> str:
    if not facts:
        return "No stored prompt selects it at this t."
    kept = _count([fact for fact in facts if fact.kept])
    spoken = f" Languages: {listed(languages)}." if languages else ""
    return f"Prompts of {counted(_count(facts), 'fact')} select it. Facts that keep it at this P: {kept}.{spoken}"
