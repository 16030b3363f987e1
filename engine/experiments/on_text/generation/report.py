"""The continuations side by side, and for a sweep the response and the cost against the dose."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kattr.engine.analysis.data import Chart, ColumnFormat, Panel, Series, SideBySide, Table, ViewData
from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.analysis.headlines import how_sure
from kattr.engine.analysis.intervals import INTERVAL, ratio_interval
from kattr.engine.analysis.wording import number
from kattr.engine.experiments.finding import Finding, required
from kattr.engine.experiments.on_text.generation.spec import Generation, Steered
from kattr.engine.experiments.on_text.sources import RISE
from kattr.engine.records.space import neurons_in_brief
from kattr.prompts.display import counted, shortened

_MOST_BESIDE = 3  # steered texts, beside the unchanged one


def report(spec: Generation, findings: Sequence[Finding]) -> ViewData:
    before, *steered = required(Steered, findings)
    if not steered:
        raise NothingToShow("Nothing is steered yet.")
    kind = spec.dose_name
    rows = [_row(kind, each, before, spec.seed) for each in (before, *steered)]
    after = rows[1]
    cost = f"On {counted(len(spec.stored), 'other text')} the loss goes from {number(rows[0]['loss'])}"
    cost += f" to {number(after['loss'])} nats a token."
    if spec.target:
        cost += (
            f" The probability of “{spec.target}” goes from {number(before.target or 0)} to {number(after['target'])}."
        )
    formats = {
        "change": ColumnFormat("rise in loss"),
        "usual": ColumnFormat(f"p of {before.predictions[0].shown}"),
        "target": ColumnFormat(f"p of {spec.target}"),
    }
    shown = [{name: value for name, value in row.items() if spec.target or name != "target"} for row in rows]
    table = Table.of_rows("doses", f"Each {kind}", shown, "The first row is the unchanged model.", formats)
    charts = []
    if len(steered) > 1:
        cost += f" The other charts have all {len(steered)} {kind}s."
        charts = _charts(kind, sorted(rows[1:], key=lambda row: row[kind]), before, spec.target)
    panels: list[Panel] = [SideBySide("texts", shortened(spec.prompt, 200), _sides(spec, before, steered[:1]), cost)]
    if any(each.text != before.text for each in steered[1:]):  # the first dose alone would hide that
        changing = [each for each in steered if each.text != before.text][:_MOST_BESIDE]
        title = f"Where the text changes: {shortened(spec.prompt, 200)}"
        panels.insert(0, SideBySide("changed_texts", title, _sides(spec, before, changing), ""))
    summary = {
        "before": before.text,
        "after": steered[0].text,
        "loss": {"before": rows[0]["loss"], "after": after["loss"]},
    }
    manner = f"temperature {spec.temperature:g}, seed {spec.seed}" if spec.temperature else "greedy"
    caption = f"{neurons_in_brief(spec.neurons)}, at every token · {manner} · {shortened(spec.prompt, 60)}"
    return ViewData((*panels, *charts, table), table, caption, summary=summary, headline=_headline(spec, kind, rows))


def _sides(spec: Generation, before: Steered, steered: Sequence[Steered]) -> dict[str, str]:
    return {"before": before.text} | {f"after: {spec.how(each.dose or 0)}": each.text for each in steered}


def _headline(spec: Generation, kind: str, rows: Sequence[dict[str, Any]]) -> tuple[str, ...]:
    """The first row is the unchanged model's. The answer is of the first dose that changes the text, if one does."""
    before, *steered = rows
    after = next((row for row in steered if row["text"] != before["text"]), steered[0])
    how = spec.how(after[kind])
    neurons = spec.neurons_in_headline
    text = "stays the same" if after["text"] == before["text"] else "changes"
    sure = how_sure(counted(len(spec.stored), "text"), after["low"], after["high"])
    answer = (
        f"With {neurons} {how} the text {text}, and other texts' loss moves by {number(after['change'])} nats "
        f"a token ({sure})."
    )
    if len(steered) == 1:
        return (answer,)
    changed = sum(row["text"] != before["text"] for row in steered)
    dearest = max(steered, key=lambda row: row["change"])
    return (
        answer,
        f"It changes at {changed} of {len(steered)} {kind}s; the loss is highest at {dearest[kind]:g} "
        f"({dearest['change']:+z.2g}).",
    )


def _row(kind: str, steered: Steered, before: Steered, seed: int) -> dict[str, Any]:
    tokens = np.array(steered.tokens)
    if not tokens.any():
        raise NothingToShow("The other texts are too short to have a loss.")
    rise = ratio_interval((np.array(steered.sums) - before.sums)[:, None], tokens, seed)
    row = {kind: steered.dose, "text": steered.text, "target": steered.target, "usual": steered.usual}
    row |= {"change": float(rise.value[0]), "low": float(rise.low[0]), "high": float(rise.high[0])}
    predictions = ", ".join(each.shown for each in steered.predictions)
    return row | {"loss": float(sum(steered.sums) / tokens.sum()), "predictions": predictions}


def _charts(kind: str, rows: Sequence[dict[str, Any]], before: Steered, target: str) -> list[Panel]:
    def column(name: str) -> list[float]:
        return [row[name] for row in rows]

    doses = tuple(column(kind))
    unchanged = f"Unchanged, the first choice has p = {number(before.usual)}"
    unchanged += f", and “{target}” {number(before.target or 0)}." if target else "."
    responses = [Series.of(f"“{before.predictions[0].shown}” (the usual first choice)", column("usual"))]
    if target:
        responses.insert(0, Series.of(target, column("target")))
    cost = Series.of("other text", column("change"), column("low"), column("high"))
    return [
        Chart("response", "Dose and response", kind, "probability", doses, tuple(responses), unchanged, pointed=True),
        Chart("cost", "The cost on other text", kind, RISE, doses, (cost,), "", interval=INTERVAL, pointed=True),
    ]
