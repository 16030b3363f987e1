"""What an edit achieved, how far it carries to other wordings, and what it damaged."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kattr.engine.analysis.data import Chart, ColumnFormat, Panel, Series, Table, ViewData
from kattr.engine.analysis.intervals import INTERVAL, share_interval
from kattr.engine.experiments.editing.spec import (
    OWN,
    PARAPHRASES,
    RELATION,
    ChangedNeurons,
    EditedGroup,
    EditedPrompt,
    Editing,
    Update,
)
from kattr.engine.experiments.effects import change, effect, mean, share
from kattr.engine.experiments.finding import CHANGED_PROMPT_FORMATS, Finding, measurements, notes_on, required
from kattr.engine.experiments.job import UNRELATED
from kattr.engine.records.edits import EDIT_PREFIX
from kattr.prompts.display import counted

_HARMFUL_SHARE = 0.1  # of the unrelated prompts, turned to the new answer
_HARMFUL_LOSS = 0.25  # of their answers' probability
_FORMATS = CHANGED_PROMPT_FORMATS | {
    "group": ColumnFormat("tested on"),
    "n": ColumnFormat("prompts"),
    "effect": ColumnFormat("effect", "change"),
    "right_before": ColumnFormat("right before", "share"),
    "right_after": ColumnFormat("right after", "share"),
    "p_new_before": ColumnFormat("new answer's p before"),
    "p_new_after": ColumnFormat("new answer's p after"),
    "p_new": ColumnFormat("new answer's p"),
}


def report(spec: Editing, findings: Sequence[Finding]) -> ViewData:
    measured = required(EditedGroup, findings)
    groups = {
        name: [prompt for each in measured if each.group == name for prompt in each.prompts]
        for name in (OWN, PARAPHRASES, RELATION, UNRELATED)
    }
    rows = {name: _row(name, prompts) for name, prompts in groups.items() if prompts}
    effects = {name: row["effect"] for name, row in rows.items()}
    success = mean(_successes(spec, groups[OWN]))
    carried = mean(_successes(spec, groups[PARAPHRASES]))
    neurons = [
        {"layer": layer, "index": index}
        for each in measurements(ChangedNeurons, findings)
        for layer, index in each.neurons
    ]
    summary = {
        "edit": spec.name,
        "edited_model": EDIT_PREFIX + spec.name,
        "success": success,
        "paraphrases": carried,
        "damage": {"relation": effects.get(RELATION), "unrelated": effects.get(UNRELATED)},
        "neurons": neurons,
    }
    series = tuple(Series.of(when, [row[f"p_{when}"] for row in rows.values()]) for when in ("before", "after"))
    reading = _reading(effects)
    chart = Chart("effect", "The original answers", "prompts", "mean probability", tuple(rows), series, reading, "bar")
    prompts = [_prompt_row(name, prompt) for name, own in groups.items() for prompt in own]
    table = Table.of_rows("groups", "What it was tested on", list(rows.values()), "", _FORMATS)
    panels: tuple[Panel, ...] = (
        chart,
        *_success_chart(spec, groups),
        table,
        Table.of_rows("prompts", "Prompts", prompts, "", _FORMATS),
        Table.of_rows("neurons", "Changed neurons", neurons),
    )
    caption = f"{EDIT_PREFIX}{spec.name} · {counted(len(neurons), 'neuron')} · n = {counted(len(prompts), 'prompt')}"
    notes = notes_on(findings)
    if isinstance(spec, Update) and any(spec.helps(name, p.target) for name in groups for p in groups[name]):
        notes += (f"An earlier kattr counted facts whose answer is {spec.to} already, so the damage is too low.",)
    return ViewData(panels, table, caption, notes, summary=summary, headline=_headline(spec, groups, effects))


def _headline(
    spec: Editing, groups: Mapping[str, Sequence[EditedPrompt]], effects: Mapping[str, float | None]
) -> tuple[str, str]:
    achieved = _achieved(spec, groups)
    if harm := _harm(spec, groups[UNRELATED]) or _harm_to_relation(spec, groups[RELATION], effects.get(RELATION)):
        return harm, achieved
    unrelated = counted(len(groups[UNRELATED]), "prompt")
    return achieved, f"Unrelated answers change by {change(effects[UNRELATED])} ({unrelated})."


def _achieved(spec: Editing, groups: Mapping[str, Sequence[EditedPrompt]]) -> str:
    trials = _trials(spec, groups[OWN])
    if not trials:
        return "No prompt was measured on which the edit could succeed."
    outcome = f"now predict {spec.to}" if isinstance(spec, Update) else "that were right are now wrong"
    _, low, high = _success_interval(spec, trials)
    achieved = (
        f"{sum(_successes(spec, trials)):,} of {counted(len(trials), 'edited prompt')} {outcome} "
        f"({INTERVAL} {share(low)} to {share(high)})"
    )
    if carried := _successes(spec, groups[PARAPHRASES]):
        achieved += f", and {sum(carried):,} of {len(carried):,} held out"
    return f"{achieved}."


def _reading(effects: Mapping[str, float | None]) -> str:
    damage = f"Unrelated facts' probability changes by {change(effects.get(UNRELATED))}"
    if RELATION in effects:
        damage += f", and that of others in the relation by {change(effects[RELATION])}"
    return f"{damage}."


def _harm_to_relation(spec: Editing, prompts: Sequence[EditedPrompt], moved: float | None) -> str:
    """An update should change one fact, so it does harm if the relation's others lose their answers."""
    if not isinstance(spec, Update) or moved is None or moved > -_HARMFUL_LOSS:
        return ""
    return (
        f"This edit damages its relation: other facts' answers lose {share(-moved)} of their probability "
        f"({counted(len(prompts), 'prompt')})."
    )


def _harm(spec: Editing, unrelated: Sequence[EditedPrompt]) -> str:
    """Returns a warning of the damage to unrelated prompts, or "" if they are largely spared."""
    if not unrelated:
        return "No unrelated prompt was measured, so this edit may have damaged the model."
    found = []
    if isinstance(spec, Update):
        turned = sum(_has_turned_to(spec.to, each) for each in unrelated)
        if turned >= _HARMFUL_SHARE * len(unrelated):
            found.append(f"{turned:,} of {counted(len(unrelated), 'unrelated prompt')} now predict {spec.to}")
    moved = effect([each.before.probability for each in unrelated], [each.after.probability for each in unrelated])
    if moved is not None and moved <= -_HARMFUL_LOSS:
        whose = "their answers" if found else f"the answers of {counted(len(unrelated), 'unrelated prompt')}"
        found.append(f"{whose} lose {share(-moved)} of their probability")
    return f"This edit damages the model: {', and '.join(found)}." if found else ""


def _has_turned_to(answer: str, prompt: EditedPrompt) -> bool:
    before, after = (each.predictions[0].text.casefold() for each in (prompt.before, prompt.after))
    return after == answer.casefold() and before != after


def _trials(spec: Editing, prompts: Sequence[EditedPrompt]) -> list[EditedPrompt]:
    """Returns the prompts on which the edit could succeed."""
    if isinstance(spec, Update):
        return [prompt for prompt in prompts if prompt.new_after]
    return [prompt for prompt in prompts if prompt.before.rank == 1]


def _successes(spec: Editing, prompts: Sequence[EditedPrompt]) -> list[bool]:
    return [each.new_after.rank == 1 if each.new_after else each.after.rank > 1 for each in _trials(spec, prompts)]


def _success_interval(spec: Editing, trials: Sequence[EditedPrompt]) -> tuple[float | None, float, float]:
    """Returns the success rate and its interval, which is over facts, since paraphrases succeed or fail together."""
    successes = _successes(spec, trials)
    facts = np.array([each.fact for each in trials])
    count = len(set(facts))
    if count > 1 and len(set(successes)) == 1:  # with no spread to judge by, each fact is one trial
        return mean(successes), *share_interval(np.full(count, successes[0]))
    return mean(successes), *share_interval(np.array(successes), facts)


def _success_chart(spec: Editing, groups: Mapping[str, Sequence[EditedPrompt]]) -> list[Chart]:
    """Returns the chart of the edit's success in a list, which is empty if no prompt could succeed."""
    trials = {name: own for name in (OWN, PARAPHRASES) if (own := _trials(spec, groups[name]))}
    if not trials:
        return []
    series = Series.of_intervals("success", (_success_interval(spec, own) for own in trials.values()))
    names = tuple(f"{name} (n={len(own)})" for name, own in trials.items())
    label = f"prompts that now predict {spec.to}" if isinstance(spec, Update) else "right prompts that are now wrong"
    return [
        Chart("success", "The edit's success", "prompts", label, names, (series,), "", "bar", INTERVAL, shares=True)
    ]


def _row(name: str, prompts: Sequence[EditedPrompt]) -> dict[str, Any]:
    before = [prompt.before.probability for prompt in prompts]
    after = [prompt.after.probability for prompt in prompts]
    row = {
        "group": name,
        "n": len(prompts),
        "effect": effect(before, after),
        "p_before": mean(before),
        "p_after": mean(after),
        "right_before": mean([prompt.before.rank == 1 for prompt in prompts]),
        "right_after": mean([prompt.after.rank == 1 for prompt in prompts]),
    }
    if prompts[0].new_after:
        row["p_new_before"] = mean([prompt.new_before.probability for prompt in prompts if prompt.new_before])
        row["p_new_after"] = mean([prompt.new_after.probability for prompt in prompts if prompt.new_after])
    return row


def _prompt_row(group: str, prompt: EditedPrompt) -> dict[str, object]:
    new = {"p_new": prompt.new_after.probability} if prompt.new_after else {}
    return prompt.row() | new | {"group": group}
