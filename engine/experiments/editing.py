"""What an edit achieved, how far it carries to other wordings, and what it damaged."""

from collections.abc import Sequence

import numpy as np

from kattr.engine.analysis.data import Chart, Series, Table, ViewData
from kattr.engine.experiments.findings import before_and_after, change, effect, mean, notes_on, records_with, share
from kattr.engine.experiments.job import Experiment, Job
from kattr.prompts.display import counted
from kattr.store.edits import EDIT_PREFIX
from kattr.store.findings import Record

OWN, PARAPHRASES, RELATION, UNRELATED = "edited", "paraphrases", "same relation", "unrelated"


def report(job: Job, records: Sequence[Record]) -> ViewData:
    measured = records_with("group", records)
    groups = {
        name: [p for each in measured if each["group"] == name for p in each["prompts"]]
        for name in (OWN, PARAPHRASES, RELATION, UNRELATED)
    }
    rows = {name: _row(name, prompts) for name, prompts in groups.items() if prompts}
    success, carried = (_success(job, groups[name]) for name in (OWN, PARAPHRASES))
    damage = {
        key: rows[name]["effect"] if name in rows else None
        for key, name in (("relation", RELATION), ("unrelated", UNRELATED))
    }
    outcome = f"now predict {job.answer}" if job.answer else "that were right are now wrong"
    reading = (
        f"{share(success)} of the prompts {outcome}"
        + (f", and {share(carried)} of held-out paraphrases" if carried is not None else "")
        + f". Other facts: {change(damage['unrelated'])}"
        + (f", in the relation {change(damage['relation'])}." if RELATION in rows else ".")
    )
    series = tuple(Series.of(when, [row[f"p_{when}"] for row in rows.values()]) for when in ("before", "after"))
    chart = Chart("effect", "The original answers", "prompts", "mean probability", tuple(rows), series, reading, "bar")
    neurons = [{"layer": layer, "index": index} for record in records for layer, index in record.get("neurons", ())]
    prompts = [_prompt_row(name, prompt) for name, own in groups.items() for prompt in own]
    table = Table.of_rows("groups", "By group", list(rows.values()))
    summary = {
        "edit": job.edit,
        "edited_model": EDIT_PREFIX + job.edit,
        "success": success,
        "paraphrases": carried,
        "damage": damage,
        "neurons": neurons,
    }
    panels = (
        chart,
        table,
        Table.of_rows("prompts", "Prompts", prompts),
        Table.of_rows("neurons", "Changed neurons", neurons),
    )
    caption = f"{EDIT_PREFIX}{job.edit} · {counted(len(neurons), 'neuron')} · {counted(len(prompts), 'prompt')}"
    return ViewData(panels, table, caption, tuple(notes_on(records)), summary=summary)


def _success(job: Job, prompts: Sequence[Record]) -> float | None:
    if job.answer:
        return mean([prompt["new_after"]["rank"] == 1 for prompt in prompts])
    return mean([prompt["after"]["rank"] > 1 for prompt in prompts if prompt["before"]["rank"] == 1])


def _row(name: str, prompts: Sequence[Record]) -> dict:
    before, after = ([prompt[when]["probability"] for prompt in prompts] for when in ("before", "after"))
    row = {
        "group": name,
        "n": len(prompts),
        "effect": effect(before, after),
        "p_before": mean(before),
        "p_after": mean(after),
    }
    row |= {f"right_{when}": np.mean([prompt[when]["rank"] == 1 for prompt in prompts]) for when in ("before", "after")}
    new = [when for when in ("new_before", "new_after") if when in prompts[0]]
    return row | {f"p_{when}": mean([prompt[when]["probability"] for prompt in prompts]) for when in new}


def _prompt_row(group: str, prompt: Record) -> dict[str, object]:
    new = {"p_new": prompt["new_after"]["probability"]} if "new_after" in prompt else {}
    return before_and_after(prompt) | new | {"group": group}


UPDATE, ERASE = Experiment("update", report), Experiment("erase", report)
