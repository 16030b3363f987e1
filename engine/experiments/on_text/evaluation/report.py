"""An evaluation's answer in words, its figure, and for several doses the effect and the cost against the dose."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kattr.engine.analysis.data import Chart, Panel, Series, Table, ViewData
from kattr.engine.analysis.headlines import named
from kattr.engine.analysis.intervals import FEWEST_FOR_INTERVAL, INTERVAL
from kattr.engine.analysis.wording import listed, number
from kattr.engine.experiments.finding import Finding, notes_on
from kattr.engine.experiments.on_text.evaluation import tables
from kattr.engine.experiments.on_text.evaluation.judges import ANSWER, CHOICE, LANGUAGE, PATTERN
from kattr.engine.experiments.on_text.evaluation.outcomes import Outcomes
from kattr.engine.experiments.on_text.evaluation.spec import PreparedEvaluation
from kattr.engine.experiments.on_text.evaluation.tables import NAMES, Estimate, Part
from kattr.engine.experiments.on_text.sources import RISE
from kattr.engine.records.sets import title_of
from kattr.engine.records.space import neurons_in_brief, noun_of
from kattr.prompts.display import counted

_BEFORE, _AFTER, _RANDOM = range(3)
_COARSE_WIDTH = 0.1  # A narrower interval is written with a decimal.
_FEWEST_LOOPS = 0.1  # as a share of the replies that count
_LIKE_HARM = 0.5  # An unrelated set is harmed alike if the share that it loses is this part of the others'.


def report(spec: PreparedEvaluation, findings: Sequence[Finding]) -> ViewData:
    outcomes = Outcomes.of(spec, findings)
    present = np.unique(outcomes.task).tolist()
    parts = [Part.of(spec, outcomes, [place], spec.tasks[place].name) for place in present]
    studied = [place for place in present if not spec.tasks[place].is_cost]
    whole = Part.of(spec, outcomes, studied, title_of([spec.tasks[place].name for place in studied]))
    has_loss = outcomes.is_changed and any(outcomes.losses[0].tokens)
    shown = _strongest(outcomes, whole)

    panels: list[Panel] = [_bars(spec, outcomes, parts)]
    more = []
    if len(outcomes.conditions) > len(NAMES):
        panels = _curves(spec, outcomes, whole, parts, has_loss)
        more = [tables.every_reply(spec, outcomes)]
    replies = tables.replies_table(spec, outcomes, shown)
    panels += [_for_reading(replies), tables.accuracy_table(spec, outcomes, parts, _measure(spec, parts)), *more]
    if shown > _AFTER:
        replies = tables.replies_table(spec, outcomes, _AFTER)
    if not outcomes.is_changed:
        replies = replace(replies, columns={**replies.columns, "after": [None] * len(replies)})
    caption = [f"n = {counted(whole.size, 'prompt')}", f"judged by {' and '.join(whole.judges)}"]
    if has_loss:
        caption.append(f"loss in nats a token on {counted(len(spec.stored), 'other text')}")
    if spec.neurons:
        caption.append(f"{neurons_in_brief(spec.neurons)}, at every token")
    return ViewData(
        tuple(panels),
        replies,
        " · ".join(caption),
        (*_notes(spec, outcomes, whole, parts), *notes_on(findings)),
        summary=_summary(outcomes, whole, has_loss),
        headline=_headline(spec, outcomes, whole, parts, shown, has_loss),
    )


def _strongest(outcomes: Outcomes, whole: Part) -> int:
    """Returns the condition at which a sweep is told. A dose at which random neurons do as much says little."""

    def strength(at: int) -> tuple[int, int]:
        return abs(whole.count(at) - whole.count(at + 1)), abs(whole.count(at) - whole.count(_BEFORE))

    return max(range(_AFTER, len(outcomes.conditions), 2), key=strength, default=_BEFORE)


def _measure(spec: PreparedEvaluation, parts: Sequence[Part]) -> str:
    names = {LANGUAGE: f"replies in {spec.language}", PATTERN: "replies that match"}
    first, *others = dict.fromkeys(names.get(each.judges[0], "accuracy") for each in parts)
    return "share that counts" if others else first


def _for_reading(replies: Table) -> Table:
    """Leaves out the columns that only repeat the verdict for a program."""
    return replace(replies, columns={name: own for name, own in replies.columns.items() if "counts_" not in name})


def _summary(outcomes: Outcomes, whole: Part, has_loss: bool) -> dict[str, Any]:
    shown = list(enumerate(NAMES[: len(outcomes.conditions)]))
    accuracy = dict.fromkeys(NAMES) | {name: whole.share(condition).value for condition, name in shown}
    summary: dict[str, Any] = {"accuracy": accuracy, "n": whole.size}
    if outcomes.is_changed:
        summary["change"] = whole.difference(_AFTER)._asdict()
        summary["against_random"] = whole.difference(_AFTER, _RANDOM)._asdict()
    if has_loss:
        summary["loss"] = {name: tables.mean_loss(outcomes, condition) for condition, name in shown}
    return summary


def _what_counts(spec: PreparedEvaluation, part: Part) -> str:
    """Names the test, in words that follow a count."""
    tests = {
        ANSWER: "replies have the answer",
        CHOICE: "answers beat every foil",
        LANGUAGE: f"replies are in {spec.language}",
        PATTERN: "replies match the pattern",
    }
    return tests.get(" ".join(part.judges), "prompts are right, by reply or by choice")


def _headline(
    spec: PreparedEvaluation, outcomes: Outcomes, whole: Part, parts: Sequence[Part], changed: int, has_loss: bool
) -> tuple[str, ...]:
    start = f"In {named(whole.name)}, {whole.count(_BEFORE):,} of {whole.size:,} {_what_counts(spec, whole)}"
    if not outcomes.is_changed:
        share = whole.share(_BEFORE)
        return (f"{start}: {share.value:.0%} ({INTERVAL} {share.low:.0%} to {share.high:.0%}).",)
    neurons = spec.neurons_in_headline
    doses = len(outcomes.conditions) // 2
    how = spec.how(spec.doses[changed // 2]) + (f" (the strongest of {doses} doses)" if doses > 1 else "")
    gap = whole.difference(changed, changed + 1)
    digits = 0 if gap.high - gap.low > _COARSE_WIDTH else 1
    doubt = ", which may be chance" if gap.low <= 0 <= gap.high else ""
    answer = (
        f"{start}; {whole.count(changed):,} with {neurons} {how}, and {whole.count(changed + 1):,} with random ones"
        f"{doubt} ({INTERVAL} of that gap {100 * gap.low:+z.{digits}f} to {100 * gap.high:+z.{digits}f} points)."
    )
    rise = tables.rise_in_loss(outcomes, changed, spec.seed).value if has_loss else None
    return answer, *filter(None, [_cost(whole, parts, changed, rise)])


def _cost(whole: Part, parts: Sequence[Part], changed: int, rise: float | None) -> str:
    """Tells of the unrelated set that suffers most, and whether that undoes the finding."""
    costs = [] if rise is None else [f"the loss moves by {rise:+z.2g}"]
    if unrelated := [each for each in parts if each.is_cost]:
        worst = max(unrelated, key=lambda each: each.lost(changed))
        counts = f"{named(worst.name)} goes from {worst.count(_BEFORE):,} to {worst.count(changed):,} of {worst.size:,}"
        if worst.difference(changed).high < 0 < _LIKE_HARM * whole.lost(changed) <= worst.lost(changed):
            return f"But {counts}, so the harm is not specific."
        costs.insert(0, counts)
    return f"As a cost, {', and '.join(costs)}." if costs else ""


def _notes(spec: PreparedEvaluation, outcomes: Outcomes, whole: Part, parts: Sequence[Part]) -> list[str]:
    notes = []
    if cut := int(outcomes.is_cut[_BEFORE].sum()):
        notes.append(
            f"The limit of {spec.tokens:,} tokens (--tokens) cut {cut:,} of the unchanged model's wrong replies."
        )
    if given := sum(each.gives_answer for each in outcomes.asked):
        notes.append(
            f"In {counted(given, 'prompt')} the answer stands in the prompt, so a reply that echoes it counts."
        )
    loops = [
        f"{count:,} of {whole.count(at):,} ({tables.condition_name(spec, condition)})"
        for at, condition in enumerate(outcomes.conditions)
        if (count := whole.looping(at)) > _FEWEST_LOOPS * whole.count(at)
    ]
    if loops:
        notes.append(f"Some replies that count only repeat a few words: {listed(loops)}.")
    is_harmed = any(whole.difference(at).high < 0 for at in range(_AFTER, len(outcomes.conditions), 2))
    if is_harmed and not any(each.is_cost and each.count(_BEFORE) >= FEWEST_FOR_INTERVAL for each in parts):
        notes.append("The change may harm any task alike. A set that the model can answer would tell (--unrelated).")
    if sampled := [each.name for each in spec.tasks if each.size > spec.limit]:
        notes.append(f"{listed(sampled)}: a sample of at most {spec.limit:,} prompts, with seed {spec.seed}.")
    return notes


def _changed(spec: PreparedEvaluation) -> list[str]:
    return [f"{which} {noun_of(spec.neurons)}s" for which in ("chosen", "random")]


def _bars(spec: PreparedEvaluation, outcomes: Outcomes, parts: Sequence[Part]) -> Chart:
    measure = _measure(spec, parts)
    names = ["unchanged"]
    title = measure[0].upper() + measure[1:]
    if outcomes.is_changed:
        names += _changed(spec)
        title += f", with {noun_of(spec.neurons)}s {spec.how(spec.doses[0])}"
    series = tuple(Series.of_intervals(name, [each.share(at) for each in parts]) for at, name in enumerate(names))
    by_test = defaultdict(list)
    for each in parts:
        by_test[_what_counts(spec, each)].append(each.name)
    reading = " ".join(f"In {listed(names)}: how many {test}." for test, names in by_test.items())
    sets = tuple(each.name for each in parts)
    return Chart("accuracy", title, "set", measure, sets, series, reading, "bar", INTERVAL, shares=True)


def _curves(
    spec: PreparedEvaluation, outcomes: Outcomes, whole: Part, parts: Sequence[Part], has_loss: bool
) -> list[Panel]:
    changed = sorted(range(_AFTER, len(outcomes.conditions), 2), key=lambda at: spec.doses[at // 2])
    doses = tuple(spec.doses[at // 2] for at in changed)
    x_label = f"multiple of the mean in {spec.toward}" if spec.toward else spec.dose_name

    def chart(key: str, title: str, y_label: str, measured: Callable[[int], Estimate], reading: str) -> Chart:
        series = tuple(
            Series.of_intervals(name, [measured(at + offset) for at in changed])
            for offset, name in enumerate(_changed(spec))
        )
        return Chart(key, title, x_label, y_label, doses, series, reading, interval=INTERVAL, pointed=True)

    def shares(key: str, title: str, part: Part) -> Chart:
        reading = f"In {part.name}: how many {_what_counts(spec, part)}."
        drawn = chart(key, title, _measure(spec, [part]), part.share, reading)
        unchanged = Series.of("unchanged", [part.share(_BEFORE).value for _ in changed], reference=True)
        return replace(drawn, series=(*drawn.series, unchanged), shares=True)

    charts: list[Panel] = [shares("response", "Dose and response", whole)]
    if has_loss:
        before = number(tables.mean_loss(outcomes, _BEFORE))
        reading = f"On {counted(len(spec.stored), 'text')}, from a loss of {before}."
        rise = partial(tables.rise_in_loss, outcomes, seed=spec.seed)
        charts.append(chart("cost", "The cost on other text", RISE, rise, reading))
    costs = enumerate((each for each in parts if each.is_cost), 1)
    return charts + [shares(f"unrelated_{place}", f"The cost on {each.name}", each) for place, each in costs]
