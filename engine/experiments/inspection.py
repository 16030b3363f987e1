"""One neuron: where it scores, when it is active, and which words it promotes."""

from collections import defaultdict
from collections.abc import Sequence

from kattr.engine.analysis.data import Table, ViewData
from kattr.engine.analysis.wording import listed, number
from kattr.engine.experiments.findings import notes_on
from kattr.engine.experiments.job import Experiment, Job, neuron_names
from kattr.prompts.display import counted
from kattr.prompts.items import MASK
from kattr.store.findings import Record

_NUMBERS = ("level", "score", "activation")
_FACT_COLUMNS = ("fact", "language", "selecting", "prompts", "kept", "level", "set")


def report(job: Job, records: Sequence[Record]) -> ViewData:
    """What stored scores say is there from the start; the worker adds the activations and the words."""
    found = records[0] if records else {}
    activations = found.get("activations") or [None] * len(job.stored["prompts"])
    prompts = [row | {"activation": value} for row, value in zip(job.stored["prompts"], activations, strict=True)]
    facts = [{name: fact[name] for name in _FACT_COLUMNS} for fact in job.stored["facts"]]
    promotes, suppresses = found.get("promotes", []), found.get("suppresses", [])
    words = [
        {"promotes": up["text"], "up_by": up["logit"], "suppresses": down["text"], "down_by": down["logit"]}
        for up, down in zip(promotes, suppresses, strict=True)
    ]
    languages = _languages(facts)
    rows = [
        {"prompt": row["prompt"].replace(MASK, f"[{row['target']}]")} | {key: row[key] for key in _NUMBERS}
        for row in prompts
    ]
    table = Table.of_rows("prompts", "Score and activation", rows, _strongest(prompts))
    panels = (
        table,
        Table.of_rows(
            "words",
            "Its value vector in the vocabulary",
            words,
            "The change in each logit when it is added after the last layer.",
        ),
        Table.of_rows("facts", "Stored facts that use it", facts, _spread(facts, languages)),
    )
    (layer, index), top = job.neurons[0], listed(each["text"] for each in promotes[:5])
    summary = {"layer": layer, "index": index, "prompts": prompts, "facts": facts, "languages": languages}
    summary |= {"promotes": promotes, "suppresses": suppresses}
    caption = f"Neuron {neuron_names(job.neurons)} · {counted(len(facts), 'fact')}" + f" · promotes {top}" * bool(top)
    return ViewData(panels, table, caption, tuple(notes_on(records)), summary=summary)


def _languages(facts: Sequence[Record]) -> list[dict[str, object]]:
    counts: dict[str, int] = defaultdict(int)
    for fact in facts:
        counts[fact["language"]] += 1
    return [{"language": language, "facts": count} for language, count in counts.items() if language]


def _strongest(prompts: Sequence[Record]) -> str:
    scores = [row["score"] for row in prompts if row["score"] is not None]
    if not scores:
        return "None of these prompts is scored."
    return f"Scores run from {number(min(scores))} to {number(max(scores))}. Level is the share of a prompt's highest."


def _spread(facts: Sequence[Record], languages: Sequence[Record]) -> str:
    if not facts:
        return "No stored prompt selects it at this t."
    kept = sum(fact["kept"] for fact in facts)
    spoken = f" Languages: {listed(each['language'] for each in languages)}." if languages else ""
    return f"Prompts of {counted(len(facts), 'fact')} select it. Facts that keep it at this P: {kept}.{spoken}"


EXPERIMENT = Experiment("inspection", report)
