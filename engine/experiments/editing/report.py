"""What an edit achieved, how far it carries to other wordings, and what it damaged."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from kattr.engine.analysis.data import Chart, ColumnFormat, Panel, Series, SideBySide, Table, ViewData
from kattr.engine.analysis.intervals import INTERVAL
from kattr.engine.analysis.wording import number
from kattr.engine.experiments.editing.headline import Groups, effect_on, erasures, first_choices, headline
from kattr.engine.experiments.editing.measures import (
    BEHIND,
    IN_WORDS,
    MEASURES,
    NEIGHBOURS,
    OWN,
    PARAPHRASES,
    Attributed,
    ChangedNeurons,
    Continued,
    EditedGroup,
    EditedPrompt,
    Loss,
    Made,
    outcomes,
    prompts_in,
    share_of,
    update_summary,
)
from kattr.engine.experiments.editing.spec import Editing, Erasure, Update
from kattr.engine.experiments.effects import change, mean
from kattr.engine.experiments.finding import CHANGED_PROMPT_FORMATS, Finding, measurements, notes_on, required
from kattr.engine.experiments.job import UNRELATED
from kattr.engine.records.edits import EDIT_PREFIX
from kattr.engine.records.space import Neuron
from kattr.prompts.display import counted, shortened

READING = (
    "Efficacy and paraphrases: the new answer beats the old. "
    "Neighbourhood: other facts' answers beat the new one, also behind the edited sentence."
)
_FORMATS = CHANGED_PROMPT_FORMATS | {
    "group": ColumnFormat("tested on"),
    "n": ColumnFormat("prompts"),
    "effect": ColumnFormat("effect", "change"),
    "right_before": ColumnFormat("right before", "share"),
    "right_after": ColumnFormat("right after", "share"),
    "p_new_before": ColumnFormat("new answer's p before"),
    "p_new_after": ColumnFormat("new answer's p after"),
    "p_new": ColumnFormat("new answer's p"),
    "score": ColumnFormat("score at the subject", "bar"),
    "rank": ColumnFormat("its rank in the layer"),
}


def report(spec: Editing, findings: Sequence[Finding]) -> ViewData:
    measured = required(EditedGroup, findings)
    groups = {name: prompts_in(name, measured) for name in (*MEASURES, UNRELATED)}
    loss = next(iter(measurements(Loss, findings)), None)
    neurons = [neuron for each in measurements(ChangedNeurons, findings) for neuron in each.neurons]
    attributed = next(iter(measurements(Attributed, findings)), None) if neurons else None
    names = dict.fromkeys(each.group for each in measured if each.prompts)
    stored = {name: prompts_in(name, measured) for name in names}
    rows = [_row(name, prompts) for name, prompts in stored.items()]
    table = Table.of_rows("groups", "What it was tested on", rows, "", _FORMATS)
    prompts = [_prompt_row(name, prompt) for name, own in stored.items() for prompt in own]
    is_earlier = not measurements(Made, findings)  # A past run opens with the numbers that it had.
    panels: tuple[Panel, ...] = (
        *(_success_chart(spec, groups) if is_earlier or isinstance(spec, Erasure) else _measures_chart(groups)),
        *map(_continuation, measurements(Continued, findings)),
        _effect_chart(rows, groups),
        table,
        Table.of_rows("prompts", "Prompts", prompts, "", _FORMATS),
        *_neuron_panels(neurons, attributed),
    )
    caption = [EDIT_PREFIX + spec.name, _changed(spec, neurons), f"n = {counted(len(prompts), 'prompt')}"]
    summary = _summary(spec, groups, loss, neurons, attributed)
    notes = notes_on(findings)
    if isinstance(spec, Update) and is_earlier:
        summary["paraphrases"] = mean(first_choices(groups[PARAPHRASES]))
        notes += tuple(_notes_on_earlier(spec, groups))
    elif isinstance(spec, Update) and neurons:
        notes += tuple(_notes_on_gaps(groups))
    return ViewData(
        panels,
        table,
        " · ".join(caption),
        notes,
        summary=summary,
        headline=headline(spec, groups, loss),
    )


def _summary(
    spec: Editing, groups: Groups, loss: Loss | None, neurons: Sequence[Neuron], attributed: Attributed | None
) -> dict[str, Any]:
    summary: dict[str, Any] = {"edit": spec.name, "edited_model": EDIT_PREFIX + spec.name}
    if isinstance(spec, Update):
        summary |= {"way": spec.way, "success": mean(first_choices(groups[OWN]))} | update_summary(groups)
    else:
        success, carried = (mean(erasures(groups[name])[0].tolist()) for name in (OWN, PARAPHRASES))
        summary |= {"success": success, "paraphrases": carried}
    summary["loss"] = {"before": loss and loss.before, "after": loss and loss.after}
    summary["damage"] = {"relation": effect_on(groups[NEIGHBOURS]), "unrelated": effect_on(groups[UNRELATED])}
    if attributed:
        summary["attribution"] = {"shared": attributed.shared, "chance": attributed.chance, "layer": attributed.peak}
    return summary | {"neurons": [{"layer": layer, "index": index} for layer, index in neurons]}


def _changed(spec: Editing, neurons: Sequence[Neuron]) -> str:
    layers = {layer for layer, _ in neurons}
    changed = counted(len(neurons), "neuron") + (f" in layer {layers.pop()}" if len(layers) == 1 else "")
    return f"{changed} · way {spec.way}" if isinstance(spec, Update) else changed


def _notes_on_gaps(groups: Groups) -> Iterator[str]:
    if not groups[PARAPHRASES]:
        yield "The fact's set has no other wording that the model takes, so no paraphrase was measured."
    if not groups[NEIGHBOURS]:
        yield "No neighbour was measured. Give the fact some, or name a set of other facts with --neighbours."


def _notes_on_earlier(spec: Update, groups: Groups) -> Iterator[str]:
    yield "An earlier kattr made this, so its key 'paraphrases' counts first choices."
    if any(each.target.casefold() == spec.new.casefold() for each in (*groups[NEIGHBOURS], *groups[UNRELATED])):
        yield f"An earlier kattr counted facts whose answer is {spec.new} already, so the damage is too low."


def _measures_chart(groups: Groups) -> Iterator[Chart]:
    judged = {name: groups[name] for name in MEASURES if len(outcomes(name, groups[name]))}
    if judged:
        names = tuple(f"{IN_WORDS[name]} (n={len(own)})" for name, own in judged.items())
        series = tuple(
            Series.of_intervals(when, (share_of(outcomes(name, own, after), own) for name, own in judged.items()))
            for when, after in (("before", False), ("after", True))
        )
        title = "How the edit fares"
        yield Chart("measures", title, "measure", "prompts", names, series, READING, "bar", INTERVAL, shares=True)


def _success_chart(spec: Editing, groups: Groups) -> Iterator[Chart]:
    """Charts how often the first choice has changed as it should."""
    trials = {name: erasures(groups[name]) for name in (OWN, PARAPHRASES)}
    label = "right prompts that are now wrong"
    if isinstance(spec, Update):
        trials = {name: (np.array(first_choices(groups[name])), [*groups[name]]) for name in trials}
        label = f"prompts that now predict {spec.new}"
    trials = {name: (successes, right) for name, (successes, right) in trials.items() if right}
    if trials:
        series = (Series.of_intervals("success", (share_of(*each) for each in trials.values())),)
        names = tuple(f"{name} (n={len(right)})" for name, (_, right) in trials.items())
        yield Chart("success", "The edit's success", "prompts", label, names, series, "", "bar", INTERVAL, shares=True)


def _continuation(continued: Continued) -> SideBySide:
    texts = dict(zip(("before", "after"), continued.texts, strict=True))
    return SideBySide("texts", f"What it writes: {shortened(continued.prompt, 200)}", texts, "")


def _effect_chart(rows: Sequence[dict[str, Any]], groups: Groups) -> Chart:
    shown = [row for row in rows if row["group"] != BEHIND]
    series = tuple(Series.of(when, [row[f"p_{when}"] for row in shown]) for when in ("before", "after"))
    reading = f"Unrelated facts' probability changes by {change(effect_on(groups[UNRELATED]))}"
    if groups[NEIGHBOURS]:
        reading += f", and the neighbours' by {change(effect_on(groups[NEIGHBOURS]))}"
    names = tuple(row["group"] for row in shown)
    return Chart("effect", "The original answers", "prompts", "mean probability", names, series, f"{reading}.", "bar")


def _neuron_panels(neurons: Sequence[Neuron], attributed: Attributed | None) -> Iterator[Panel]:
    columns: dict[str, Any] = dict(zip(("layer", "index"), np.array(neurons, int).reshape(-1, 2).T, strict=True))
    if not attributed:
        yield Table("neurons", "Changed neurons", columns)
        return
    layer = neurons[0][0]
    reading = (
        f"{attributed.shared} of them are among the {len(neurons)} that attribution ranks highest in layer {layer}, at "
        f"the subject. Random neurons would give {number(attributed.chance)}, but both choices favour those that fire."
    )
    columns |= {"score": attributed.scores, "rank": attributed.ranks}
    yield Table("neurons", "Changed neurons", columns, reading, _FORMATS)
    layers = tuple(map(float, range(len(attributed.by_layer))))
    series = (Series.of("the old answer", attributed.by_layer),)
    reading = (
        f"On the first edited prompt, the sum is highest in layer {attributed.peak}. The edit is in layer {layer}."
    )
    yield Chart(
        "attribution", "Attribution at the subject", "layer", "summed score", layers, series, reading, cursor=layer
    )


def _row(name: str, prompts: Sequence[EditedPrompt]) -> dict[str, Any]:
    row = {
        "group": name,
        "n": len(prompts),
        "effect": effect_on(prompts),
        "p_before": mean([prompt.before.probability for prompt in prompts]),
        "p_after": mean([prompt.after.probability for prompt in prompts]),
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
