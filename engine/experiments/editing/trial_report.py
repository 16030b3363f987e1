"""How updates fare over many facts, way by way."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kattr.engine.analysis.data import Chart, ColumnFormat, Panel, Series, Table, ViewData
from kattr.engine.analysis.intervals import INTERVAL, mean_interval, paired_interval
from kattr.engine.experiments.editing.headline import first_choices
from kattr.engine.experiments.editing.measures import (
    HARMFUL_FALL,
    HARMFUL_RISE,
    IN_WORDS,
    MEASURES,
    NEIGHBOURS,
    OWN,
    PARAPHRASES,
    EditedPrompt,
    Judged,
    Loss,
    Made,
    Share,
    outcomes,
    prompts_in,
    share_of,
    update_summary,
)
from kattr.engine.experiments.editing.report import READING
from kattr.engine.experiments.editing.spec import Trial
from kattr.engine.experiments.effects import mean, share
from kattr.engine.experiments.finding import Finding, measurements, notes_on, required
from kattr.prompts.display import counted

UNEDITED = "unedited"
_RISE = "rise in nats a token"
_FORMATS = {
    **{key: ColumnFormat(IN_WORDS[group], "share") for group, key in MEASURES.items()},
    "success": ColumnFormat("first choice", "share"),
    "rise": ColumnFormat("rise in loss"),
    "prompt": ColumnFormat("prompt", "prompt"),
    "target": ColumnFormat("old answer"),
    "new_target": ColumnFormat("new answer"),
    "p_new": ColumnFormat("its p", "bar"),
}


@dataclass(frozen=True)
class _Result:
    """What one way did to some facts: each alone, or all in one model."""

    judged: Sequence[Judged]

    @cached_property
    def groups(self) -> dict[str, list[EditedPrompt]]:
        measured = [group for each in self.judged for group in each.groups]
        return {name: prompts_in(name, measured) for name in MEASURES}

    @property
    def losses(self) -> list[Loss]:
        return [each.loss for each in self.judged if each.loss]

    @property
    def rise(self) -> Share:
        found = mean_interval(np.array([each.after - each.before for each in self.losses]))
        return Share(float(found.value), float(found.low), float(found.high))

    def share(self, group: str, after: bool = True) -> Share:
        prompts = self.groups[group]
        return share_of(outcomes(group, prompts, after), prompts) if prompts else Share(np.nan, np.nan, np.nan)

    def summary(self) -> dict[str, Any]:
        loss = {when: mean([getattr(each, when) for each in self.losses]) for when in ("before", "after")}
        return update_summary(self.groups) | {"loss": loss, "success": mean(first_choices(self.groups[OWN]))}


def report(spec: Trial, findings: Sequence[Finding]) -> ViewData:
    by_size = _results(required(Judged, findings))
    results = {way: [*own.values()][-1] for way, own in by_size.items()}
    first = next(iter(results.values()))
    rows = [_row(UNEDITED, first, after=False), *(_row(way, result) for way, result in results.items())]
    table = Table.of_rows("ways", "The ways", rows, READING if spec.cumulative else "", _FORMATS)
    facts = [_fact_row(way, each) for way, result in results.items() for each in result.judged]
    panels: tuple[Panel, ...] = (
        *(_curves(by_size) if spec.cumulative else _bars(results)),
        table,
        Table.of_rows("facts", "Each fact", facts, "", _FORMATS),
    )
    made = measurements(Made, findings)
    sizes = " · ".join(counted(len(first.groups[group]), group[:-1]) for group in (PARAPHRASES, NEIGHBOURS))
    caption = f"n = {counted(len(first.judged), 'fact')}, {'cumulative' if spec.cumulative else 'each alone'} · {sizes}"
    ways = {way: result.summary() for way, result in results.items()}
    summary = first.summary() | {"facts": len(first.judged), "ways": ways}
    notes = (*notes_on(findings), *_failures(made))
    return ViewData(panels, table, caption, notes, summary=summary, headline=_headline(spec, results))


def _results(judged: Sequence[Judged]) -> dict[str, dict[int, _Result]]:
    """Returns each way's results, by the number of edits in the model. A checkpoint counts once it is complete."""
    found: dict[str, dict[int, list[Judged]]] = defaultdict(lambda: defaultdict(list))
    for each in judged:
        found[each.way][each.edits].append(each)
    return {
        way: {edits: _Result(own) for edits, own in by_size.items() if len(own) >= edits}
        for way, by_size in found.items()
    }


def _row(way: str, result: _Result, after: bool = True) -> dict[str, Any]:
    shares = {key: result.share(group, after) for group, key in MEASURES.items()}
    row: dict[str, Any] = {"way": way} | {key: each.value for key, each in shares.items()}
    if after:
        row["rise"] = result.rise.value
        row["success"] = mean(first_choices(result.groups[OWN]))
        row["neurons"] = mean([each.changed for each in result.judged if each.changed is not None])
    return row


def _fact_row(way: str, judged: Judged) -> dict[str, Any]:
    groups = {name: prompts_in(name, judged.groups) for name in MEASURES}
    prompt = groups[OWN][0]
    row = {"prompt": prompt.prompt, "target": prompt.target, "new_target": judged.new, "way": way}
    shares = {key: mean(outcomes(group, groups[group]).tolist()) for group, key in MEASURES.items()}
    return row | shares | {"p_new": prompt.new_after and prompt.new_after.probability}


def _bars(results: Mapping[str, _Result]) -> Iterator[Chart]:
    first = next(iter(results.values()))
    groups = [group for group in MEASURES if first.groups[group]]
    series = (
        Series.of_intervals(UNEDITED, (first.share(group, after=False) for group in groups)),
        *(Series.of_intervals(way, map(result.share, groups)) for way, result in results.items()),
    )
    names = tuple(IN_WORDS[group] for group in groups)
    yield Chart(
        "measures", "How the edits fare", "measure", "prompts", names, series, READING, "bar", INTERVAL, shares=True
    )
    rises = (Series.of_intervals("rise", (result.rise for result in results.values())),)
    reading = f"From a loss of {first.losses[0].before:.2f}."
    yield Chart("loss", "The cost on other text", "way", _RISE, tuple(results), rises, reading, "bar", INTERVAL)


def _curves(by_size: Mapping[str, Mapping[int, _Result]]) -> Iterator[Chart]:
    first = next(iter(by_size.values()))
    sizes = tuple(size for size in first if all(size in own for own in by_size.values()))

    def curve(key: str, title: str, label: str, series: Sequence[Series], reading: str, **more: Any) -> Chart:
        return Chart(key, title, "edits", label, sizes, tuple(series), reading, log_x=True, pointed=True, **more)

    for group, key in MEASURES.items():
        if not first[sizes[-1]].groups[group]:
            continue
        series = [Series.of_intervals(way, (own[size].share(group) for size in sizes)) for way, own in by_size.items()]
        series.insert(0, Series.of(UNEDITED, (first[n].share(group, False).value for n in sizes), reference=True))
        reading = "Each point judges all the facts that were edited so far."
        yield curve(
            key, IN_WORDS[group].capitalize(), "share of prompts", series, reading, interval=INTERVAL, shares=True
        )
    rises = [Series.of(way, (own[size].rise.value for size in sizes)) for way, own in by_size.items()]
    yield curve("loss", "The cost on other text", _RISE, rises, f"From a loss of {first[1].losses[0].before:.2f}.")


def _failures(made: Sequence[Made]) -> Iterator[str]:
    for way in dict.fromkeys(each.way for each in made):
        if reasons := [each.reason for each in made if each.way == way and not each.shift]:
            failed = counted(len(reasons), "fact")
            yield f"The way {way} could not edit {failed}, so the model stayed as it was there. The first: {reasons[0]}"


def _headline(spec: Trial, results: Mapping[str, _Result]) -> tuple[str, str]:
    """It tells of the first way, after any damage that one of them does."""
    way, result = next(iter(results.items()))
    efficacy = result.share(OWN)
    facts = counted(len(result.judged), "cumulative edit" if spec.cumulative else "fact")
    ends = f"{INTERVAL} {share(efficacy.low)} to {share(efficacy.high)}"
    achieved = f"Over {facts}, the way {way} has an efficacy of {share(efficacy.value)} ({ends})"
    if result.groups[PARAPHRASES]:
        achieved += f", and {share(result.share(PARAPHRASES).value)} on paraphrases"
    if harms := [f"The way {name} damages {harm}." for name, each in results.items() if (harm := _harm(each))]:
        return harms[0], f"{achieved}."
    kept = f"The neighbourhood goes {_moved(result)}" if result.groups[NEIGHBOURS] else "No neighbour was measured"
    return f"{achieved}.", f"{kept}, and the loss moves by {result.rise.value:+z.3f}."


def _harm(result: _Result) -> str:
    if result.rise.value >= HARMFUL_RISE:
        return f"the model: the loss on other text rises by {result.rise.value:.2f}"
    if result.share(NEIGHBOURS, after=False).value - result.share(NEIGHBOURS).value >= HARMFUL_FALL:
        return f"other facts: the neighbourhood falls {_moved(result)}"
    return ""


def _moved(result: _Result) -> str:
    neighbours = result.groups[NEIGHBOURS]
    before, after = (outcomes(NEIGHBOURS, neighbours, after) for after in (False, True))
    low, high = paired_interval(after, before, np.array([each.fact for each in neighbours]))
    return f"from {share(before.mean())} to {share(after.mean())} (by {100 * low:+z.0f} to {100 * high:+z.0f} points)"
