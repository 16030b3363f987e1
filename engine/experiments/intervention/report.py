"""What suppressing or amplifying some neurons did, beside the three controls."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from kattr.engine.analysis.data import Chart, ColumnFormat, Panel, Series, Table, ViewData
from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.analysis.headlines import how_sure
from kattr.engine.analysis.intervals import FEWEST_FOR_INTERVAL, INTERVAL, change_interval, share_interval
from kattr.engine.analysis.wording import number
from kattr.engine.experiments.effects import change, effect, mean, share, whole_change
from kattr.engine.experiments.finding import CHANGED_PROMPT_FORMATS, Finding, notes_on, required
from kattr.engine.experiments.intervention.spec import (
    AMPLIFY,
    CONDITIONS,
    SUPPRESS,
    IntervenedFact,
    Intervention,
)
from kattr.engine.records.space import are_heads, neuron_names, noun_of, only_neurons
from kattr.prompts.display import counted, shortened

_LONGEST_NAME = 70
# Shares of the chosen neurons' effect above which the verdict warns: of unrelated facts, and of any control.
_SPILL = 0.25
_NEARLY = 0.5
_NOTICEABLE = 0.05  # a change in probability
_HARDLY_GIVEN = 0.01  # of the tested answers' probability, below which unrelated facts are no control
_CONDITIONS = {
    "chosen": "these {}s",
    "random": "random {}s",
    "activation": "most active {}s",
    "unrelated": "on unrelated facts",
    "other_fact": "another fact's {}s",
}

_EFFECT_FORMATS = {
    "effect": ColumnFormat("effect", "change"),
    "low": ColumnFormat("from", "share"),
    "high": ColumnFormat("to", "share"),
    "p_before": ColumnFormat("p before"),
    "p_after": ColumnFormat("p after"),
    "n": ColumnFormat("prompts"),
}
_PAIR_FORMATS = {
    "accuracy": ColumnFormat("right", "share"),
    "low": ColumnFormat("from", "share"),
    "high": ColumnFormat("to", "share"),
    "margin": ColumnFormat("margin", "bar"),
    "n": ColumnFormat("pairs"),
}


def report(spec: Intervention, findings: Sequence[Finding]) -> ViewData:
    everything = required(IntervenedFact, findings)
    facts = [fact for fact in everything if fact.neurons]
    if not facts:
        raise NothingToShow("No fact has a neuron at this threshold and P. Lower one of them, or pick neurons.")
    prompts = [prompt for fact in facts for prompt in fact.prompts]
    rows = [_condition(name, facts, spec.seed) for name in _conditions_of(facts)]
    effects = {row["condition"]: row["effect"] for row in rows}
    pairs = _pair_rows(facts)
    per_fact = mean([len(fact.neurons) for fact in everything])

    noun = noun_of(spec.neurons)
    labelled = {"condition": ColumnFormat("condition", labels=_labels(noun))}
    notes = list(notes_on(findings))
    if len(everything) > len(facts):
        notes.append(f"Left out {counted(len(everything) - len(facts), 'fact')} with no neuron.")
    if reason := _why_no_control(rows):
        notes.append(f"Choose another set of unrelated facts, since {reason}.")
    if effects.get("other_fact", 0) is None:
        notes.append("The set that chose the neurons has no fact with another answer and a neuron, to be a control.")
    summary = {
        "effect": effects["chosen"],
        "controls": {name: value for name, value in effects.items() if name != "chosen"},
        "accuracy": _before_and_after(pairs, "accuracy"),
        "margin": _before_and_after(pairs, "margin"),
        "factor": spec.scale,
        "facts": len(facts),
        "neurons_per_fact": per_fact,
        "prompts": msgspec.to_builtins(prompts),
    }
    unit = "facts" if len(facts) >= FEWEST_FOR_INTERVAL else "prompts"
    interval = f"{INTERVAL} over {unit}" if any(row["low"] is not None for row in rows) else ""
    reading = f"With the {interval}." if interval else f"An interval needs {FEWEST_FOR_INTERVAL} prompts."
    if len(prompts) < FEWEST_FOR_INTERVAL:
        notes.append(f"{counted(len(prompts), 'prompt')}: too few for an interval. More wordings make a firmer test.")
    conditions = Table.of_rows("conditions", "Effects", rows, reading, _EFFECT_FORMATS | labelled)
    panels: list[Panel] = [_chart(spec, rows, pairs, interval)]
    if pairs:
        panels.append(
            Table.of_rows(
                "pairs", "Pairs", pairs, "The margin is the answer's log p less its foils'.", _PAIR_FORMATS | labelled
            )
        )
    if by_answer := _by_answer(facts, spec.seed):
        summary["by_answer"] = by_answer
        reading = "By whether the answer has the same tokens where the neurons were chosen."
        panels.append(Table.of_rows("answers", "Transfer, by answer", by_answer, reading, _EFFECT_FORMATS | labelled))
    panels += [
        Table.of_rows("prompts", "Prompts", [each.row() for each in prompts], "", CHANGED_PROMPT_FORMATS),
        _neurons(facts),
        _facts(facts, noun),
    ]
    some_of = f"{len(facts):,} of " if len(facts) < len(everything) else ""
    tested = f"{some_of}{counted(len(everything), 'fact')} · {per_fact:.3g} {noun}{'' if per_fact == 1 else 's'} a fact"
    if len(everything) == 1:
        tested = f"{counted(len(facts[0].neurons), noun)} · {shortened(facts[0].fact, _LONGEST_NAME)}"
    caption = f"n = {counted(len(prompts), 'prompt')} · {tested}"
    headline = tuple(filter(None, [_answer(spec, facts, rows[0]), _verdict(rows, noun)]))
    return ViewData((*panels, conditions), conditions, caption, tuple(notes), summary=summary, headline=headline)


def _labels(noun: str) -> dict[str, str]:
    return {name: label.format(noun) for name, label in _CONDITIONS.items()}


def _doing(spec: Intervention, neurons: str) -> str:
    if verb := {SUPPRESS: "Suppressing", AMPLIFY: "Amplifying"}.get(spec.scale):
        return f"{verb} {neurons}"
    return f"Scaling {neurons} by {spec.scale:g}"


def _answer(spec: Intervention, facts: Sequence[IntervenedFact], own: dict[str, Any]) -> str:
    is_one_choice = len({fact.neurons for fact in facts}) == 1
    neurons = counted(len(facts[0].neurons), noun_of(spec.neurons)) if is_one_choice else "each fact's neurons"
    if any(fact.same_answer is not None for fact in facts):
        neurons += " from the other set"
    sample = counted(own["n"], "prompt")
    if len(facts) > 1:
        sample += f" of {len(facts):,} facts"
    if own["effect"] is None:
        return f"{_doing(spec, neurons)} has no effect to measure, since the answers had no probability ({sample})."
    sure = how_sure(sample, own["low"], own["high"], whole_change)
    return f"{_doing(spec, neurons)} changes the answer's probability by {change(own['effect'])} ({sure})."


def _chart(spec: Intervention, rows: Sequence[dict[str, Any]], pairs: Sequence[dict[str, Any]], interval: str) -> Chart:
    noun = noun_of(spec.neurons)
    _, random, active, unrelated, *other_fact = (change(row["effect"]) for row in rows)
    sentences = [
        f"The probability goes from {number(rows[0]['p_before'])} to {number(rows[0]['p_after'])}.",
        f"Controls: random {random}, most active {active}, unrelated facts {unrelated}"
        + "".join(f", another fact's {each}" for each in other_fact)
        + ".",
    ]
    if pairs:
        before, after = pairs[:2]
        sentences.append(
            f"Pairs right: {share(before['accuracy'])} before and {share(after['accuracy'])} after; "
            f"margin {before['margin']:.2f} before and {after['margin']:.2f} after."
        )

    def column(name: str) -> list[float]:
        return [np.nan if row[name] is None else row[name] for row in rows]

    return Chart(
        "effect",
        _doing(spec, f"{noun}s"),
        "condition",
        "relative change in the answer's probability",
        tuple(_labels(noun)[row["condition"]] for row in rows),
        (Series.of("effect", column("effect"), column("low"), column("high")),),
        " ".join(sentences),
        "effect",
        interval,
        tabled=tuple(Series.of(when, column(f"p_{when}")) for when in ("before", "after")),
    )


def _verdict(rows: Sequence[dict[str, Any]], noun: str = "neuron") -> str:
    """Returns a sentence that compares the first row, of the chosen neurons, with the controls in the others."""
    own = rows[0]
    controls = {row["condition"]: abs(row["effect"]) for row in rows[1:] if row["effect"] is not None}
    if own["effect"] is None or not controls:
        return ""
    size = abs(own["effect"])
    why_untested = _why_no_control(rows)
    if why_untested:
        controls.pop("unrelated", None)
    if controls.get("unrelated", 0) >= max(_SPILL * size, _NOTICEABLE):
        return f"These {noun}s are not specific: unrelated facts depend on them too."
    if max(controls.values()) >= size:
        return f"A control does as much: {_strongest(rows, controls, noun)}."
    if own["low"] is not None and own["low"] <= 0 <= own["high"]:
        return "Its interval includes no change."
    if max(controls.values()) >= _NEARLY * size:
        return f"A control does over half as much: {_strongest(rows, controls, noun)}."
    if why_untested:
        return f"Whether they are specific is untested, since {why_untested}."
    return "That is more than any control."


def _strongest(rows: Sequence[dict[str, Any]], sizes: dict[str, float], noun: str) -> str:
    """Names the control whose effect is largest in size."""
    row = max((row for row in rows if row["condition"] in sizes), key=lambda row: sizes[row["condition"]])
    is_opposite = row["effect"] * rows[0]["effect"] < 0
    return f"{_labels(noun)[row['condition']]}, {row['effect']:+.0%}{', the other way' if is_opposite else ''}"


def _why_no_control(rows: Sequence[dict[str, Any]]) -> str:
    """Returns why the unrelated facts say nothing of how specific the neurons are, or "" if they do."""
    unrelated = next(row for row in rows if row["condition"] == "unrelated")
    if unrelated["effect"] is None:
        return "no unrelated fact was measured"
    # This happens in a chat whose opening suits only the tested fact.
    if max(unrelated["p_before"], unrelated["p_after"]) < _HARDLY_GIVEN * rows[0]["p_before"]:
        return f"the model hardly gives the unrelated answers (p {number(unrelated['p_before'])})"
    return ""


def _probabilities(fact: IntervenedFact, condition: str) -> np.ndarray:
    """Returns the probabilities before and after under one condition, as [prompts, 2]."""
    if condition == "unrelated":
        return np.array(fact.unrelated).reshape(-1, 2)
    before = [prompt.before.probability for prompt in fact.prompts]
    after = [each.after.probability if condition == "chosen" else getattr(each, condition) for each in fact.prompts]
    return np.array([pair for pair in zip(before, after, strict=True) if pair[1] is not None]).reshape(-1, 2)


def _conditions_of(facts: Sequence[IntervenedFact]) -> list[str]:
    is_transfer = any(fact.same_answer is not None for fact in facts)
    return [name for name in _CONDITIONS if is_transfer or name != "other_fact"]


def _by_answer(facts: Sequence[IntervenedFact], seed: int) -> list[dict[str, Any]]:
    """Returns a transfer's rows, split by whether the answer has the same tokens where the neurons were chosen."""
    kinds = {"same": True, "translated": False}
    groups = {answer: [fact for fact in facts if fact.same_answer is is_same] for answer, is_same in kinds.items()}
    return [
        {"answer": answer, **_condition(name, own, seed)}
        for answer, own in groups.items()
        for name in ("chosen", "other_fact")
        if own
    ]


def _condition(name: str, facts: Sequence[IntervenedFact], seed: int) -> dict[str, Any]:
    per_fact = [_probabilities(fact, name) for fact in facts]
    before, after = np.concatenate(per_fact).T.tolist()
    # A few facts say nothing of facts at large, so their interval is over the ways to word them.
    units = (
        np.array([each.sum(0) for each in per_fact]) if len(facts) >= FEWEST_FOR_INTERVAL else np.concatenate(per_fact)
    )
    low, high = change_interval(units, seed) or (None, None)
    numbers = {"effect": effect(before, after), "low": low, "high": high}
    return {"condition": name, **numbers, "p_before": mean(before), "p_after": mean(after), "n": len(before)}


def _pair_rows(facts: Sequence[IntervenedFact]) -> list[dict[str, Any]]:
    """Returns the pairs' accuracy and margin before, after and under each control. It is empty without pairs."""
    rows = []
    pairs = [(place, each.margins) for place, fact in enumerate(facts) for each in fact.prompts if each.margins]
    for condition in CONDITIONS:
        measured = [(place, each) for place, each in pairs if getattr(each, condition) is not None]
        if not measured:
            continue
        places, margins = zip(*measured, strict=True)
        values = [getattr(each, condition) for each in margins]
        right = np.array([each.is_right(condition) for each in margins])
        low, high = share_interval(right, np.array(places))
        row = {"condition": condition, "accuracy": float(right.mean()), "margin": mean(values), "n": len(values)}
        rows.append(row | {"low": low, "high": high})
    return rows


def _before_and_after(pairs: Sequence[dict[str, Any]], measure: str) -> dict[str, float] | None:
    return {row["condition"]: row[measure] for row in pairs[:2]} or None


def _facts(facts: Sequence[IntervenedFact], noun: str) -> Table:
    rows = []
    conditions = _conditions_of(facts)
    for fact in facts:
        effects = {name: effect(*_probabilities(fact, name).T.tolist()) for name in conditions}
        rows.append({"fact": fact.fact, **effects, "neurons": neuron_names(fact.neurons)})
    formats = {name: ColumnFormat(label, "change") for name, label in _labels(noun).items()}
    formats["neurons"] = ColumnFormat(f"{noun}s")
    return Table.of_rows("facts", "Effect by fact", rows, "", formats)


def _neurons(facts: Sequence[IntervenedFact]) -> Table:
    if are_heads(facts[0].neurons):
        return Table("heads", "The heads", {"node": facts[0].neurons}, "", {"node": ColumnFormat("head")})
    uses = Counter(neuron for fact in facts for neuron in only_neurons(fact.neurons))
    rows = [{"layer": layer, "index": index, "facts": count} for (layer, index), count in uses.most_common()]
    return Table.of_rows("neurons", "The neurons", rows, "", {"facts": ColumnFormat("facts that use it")})
