"""One set at a glance: whether the model knows it, where its neurons sit, and what the strongest promote."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kattr.engine.analysis.data import ColumnFormat, Panel, Table, ViewData
from kattr.engine.analysis.headlines import AT_THESE_THRESHOLDS, named
from kattr.engine.analysis.neurons import neuron_table
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import OF_THE_TARGET, ScoredSet
from kattr.engine.analysis.wording import busiest_layers, number
from kattr.engine.records.space import Neuron
from kattr.engine.records.words import WordsWanted
from kattr.engine.views import stability
from kattr.engine.views.layers import EXAMPLES, neurons_by_layer, selected_by_layer
from kattr.engine.views.view import View
from kattr.prompts.display import counted
from kattr.prompts.items import MASK

_WORDED = 24
_CONTEXTS = 4
_FIRING_PROMPTS = 16
_PROMPTS_LISTED = 200
_LATER_IN_THE_REPLY = "That tests how a reply begins. It may give the answer later: Evaluate reads whole replies."


def compute(sets: Sequence[ScoredSet], parameters: Parameters) -> ViewData:
    scored = sets[0]
    strongest = _strongest(scored, parameters)
    by_layer = selected_by_layer([scored], parameters)
    known = int(scored.flags("known").sum())
    probability = scored.derived("median p", lambda: float(np.median([p.target.probability for p in scored.prompts])))
    contexts = tuple((each.item.prompt, each.item.target) for each in scored.prompts[:_CONTEXTS])
    worded = tuple(filter(None, map(strongest.neuron, range(_WORDED))))
    panels: list[Panel] = [strongest, by_layer, scored.derived("answers", lambda: _answers(scored))]
    if stability.paraphrased(scored):
        panels += stability.panels([scored], parameters)
    return ViewData(
        tuple(panels),
        strongest,
        f"n = {counted(len(scored.prompts), 'prompt')} · {counted(len(scored.facts()), 'fact')}",
        summary={"n": len(scored.prompts), "known": known, "probability": probability},
        headline=_headline(scored, parameters, known, probability),
        words_wanted=WordsWanted(worded, contexts),
    )


def with_words(data: ViewData, wanted: WordsWanted, known: Mapping[Neuron, Sequence[str]]) -> ViewData:
    """Fills in the words that are known, and wants only the others."""
    table = data.rows
    promotes: list[str | None] = [None] * len(table)
    for row, neuron in enumerate(wanted.neurons):
        promotes[row] = " ".join(known[neuron]) if neuron in known else None
    table = replace(table, columns={**table.columns, "promotes": promotes})
    lacking = [place for place, neuron in enumerate(wanted.neurons) if neuron not in known]
    still_wanted = wanted.only(lacking) if lacking else None
    return replace(data, panels=(table, *data.panels[1:]), rows=table, words_wanted=still_wanted)


def with_firing_prompts(wanted: WordsWanted, scored: ScoredSet) -> WordsWanted:
    """Each neuron gets the prompts of the fact that scores it highest, since it may be silent on the others."""
    strongest = scored.derived("strongest facts", lambda: _strongest_facts(scored))
    facts = (scored.fact_at(place) for place in strongest[scored.space.ravel(wanted.neurons)])
    firing = tuple(tuple(each.item for each in fact[:_FIRING_PROMPTS]) for fact in facts)
    return WordsWanted(wanted.neurons, wanted.contexts, firing)


def _strongest_facts(scored: ScoredSet) -> np.ndarray:
    """For each neuron, the place of the fact that scores it highest."""
    highest = np.full(scored.space.size, -np.inf, np.float32)
    places = np.zeros(scored.space.size, int)
    for place, fact in enumerate(scored.facts()):
        for summary in (each.target for each in fact):
            is_higher = summary.top_scores > highest[summary.top_neurons]
            neurons = summary.top_neurons[is_higher]
            highest[neurons] = summary.top_scores[is_higher]
            places[neurons] = place
    return places


def _strongest(scored: ScoredSet, parameters: Parameters) -> Table:
    table = neuron_table(scored, parameters)
    order = np.argsort(-np.asarray(table.columns["score"]), kind="stable")  # those with no mean score come last
    ranked = {name: np.asarray(column)[order] for name, column in table.columns.items()}
    columns = {name: ranked[name] for name in ("layer", "index", "score")}
    columns |= {"promotes": np.full(len(order), None), "prompts": ranked["prompts"], "level": ranked["level"]}
    reading = "A neuron promotes the words whose logits it raises most. They mean most in late layers."
    formats = {**table.formats, "promotes": ColumnFormat("promotes", "text")}
    return Table("neurons", f"Strongest neurons of {scored.name}", columns, reading, formats, "score")


def _answers(scored: ScoredSet) -> Table:
    rows = [
        {
            "prompt": each.item.prompt.replace(MASK, f"[{each.item.target}]"),
            "probability": each.target.probability,
            "rank": each.target.rank,
            "predicts": each.target.predictions[0].shown,
            "right": each.known,
        }
        for each in scored.prompts[:_PROMPTS_LISTED]
    ]
    formats = {"prompt": ColumnFormat("prompt", "prompt"), "probability": ColumnFormat("probability", "bar")}
    reading = f"Right means that {_test(scored)}."
    if len(scored.prompts) > _PROMPTS_LISTED:
        reading += f" The first {_PROMPTS_LISTED} prompts."
    return Table("prompts", "The model's answers", Table.of_rows("", "", rows).columns, reading, formats, "probability")


def _headline(scored: ScoredSet, parameters: Parameters, known: int, probability: float) -> tuple[str, str]:
    counts = neurons_by_layer(scored, parameters)
    answer = f"{_place(scored, counts)}; {_knowledge(scored, known, probability, parameters.known_only)}."
    if not counts.any():
        return answer, "Lower the threshold, or P."
    if by_alias := scored.derived("by alias", lambda: sum(each.is_right_by_alias for each in scored.prompts)):
        return answer, f"In {counted(by_alias, 'prompt')} an alias is right. {OF_THE_TARGET}"
    if scored.chat and any(not (each.known or each.item.wrong_forms) for each in scored.prompts):
        return answer, _LATER_IN_THE_REPLY
    if not known:
        return answer, "So these neurons back an answer that the model does not give."
    return answer, stability.sentence(scored, parameters)


def _place(scored: ScoredSet, counts: np.ndarray) -> str:
    name = named(scored.name)
    if not counts.any():
        return f"{name} has no neuron {AT_THESE_THRESHOLDS}"
    facts = len(scored.facts())
    together = f" for its {facts:,} facts" if facts > 1 else ""
    return f"{name} rests on {counted(int(counts.sum()), 'neuron')}{together}, most in {busiest_layers(counts)}"


def _knowledge(scored: ScoredSet, known: int, probability: float, known_only: bool) -> str:
    first = scored.prompts[0]
    p = number(probability)
    noun = "pair" if first.wrong_form and scored.kind == "grammatical" else "prompt"
    if known_only:
        # What is left is all right by choice, which says nothing of what the model knows.
        everything = counted(len((scored.whole or scored).prompts), noun)
        return f"that is from {known:,} of {everything}, where {_test(scored)} (median p {p})"
    if len(scored.prompts) > 1:
        return f"{_test(scored)} in {known:,} of {counted(len(scored.prompts), noun)} (median p {p})"
    if first.item.wrong_forms:
        choice = first.target.choice
        preferred = choice.preferred if choice else first.item.target if known else first.item.foil
        return f"the model prefers '{preferred}', and the answer has p {p} (1 {noun})"
    if known:
        if first.target.choice and first.is_right_by_alias:
            return f"the alias '{first.target.choice.preferred}' is the model's first choice (1 prompt)"
        return f"'{first.item.target}' is the model's first choice (p {p}; 1 prompt)"
    rival = first.target.predictions[0].shown
    return f"the model ranks '{first.item.target}' {first.target.rank:,} and says '{rival}' (p {p}; 1 prompt)"


def _test(scored: ScoredSet) -> str:
    """Says what counts as right for the set's prompts."""
    with_foils = scored.derived("with foils", lambda: sum(bool(each.item.wrong_forms) for each in scored.prompts))
    if not with_foils:
        return "the answer is the model's first choice"
    return (
        "the answer beats its foils" if with_foils == len(scored.prompts) else "the answer is first or beats its foils"
    )


VIEW = View(
    "overview",
    "Which neurons carry this fact?",
    compute,
    EXAMPLES,
    uses=("t", "p", "absolute"),
    of_one_set=True,
    about="Shows the set under the cursor: whether the model is right, in which layers its neurons sit, and the "
    "strongest of them with the words that they promote, which are often noise (## marks a piece that continues a "
    "word). If a fact has several wordings, it also shows how far they select the same neurons.",
)
