"""The Models view's charts and tables. A chart has a series for each set."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from kattr.engine.analysis.data import Chart, ColumnFormat, Series, Table
from kattr.engine.analysis.intervals import INTERVAL, mean_of_each, means_with_gaps, ratio_interval, share_interval
from kattr.engine.analysis.model_comparison import ModelComparison
from kattr.engine.analysis.neuron_history import NeuronHistory
from kattr.engine.analysis.parameters import MEASURES, Parameters
from kattr.engine.analysis.wording import number

_MOST_BARS = 8
_MOST_CHANGES = 2000
_LOG_FROM = 100  # the last step over the first
_CHANGES = np.array(["gained", "lost", "kept", "passing"], object)
_FORMATS = {
    "model": ColumnFormat("model"),
    "probability": ColumnFormat("p", "bar"),
    "accuracy": ColumnFormat("right", "share"),
    "centre_layer": ColumnFormat("centre layer"),
    "overlap": ColumnFormat("overlap with last"),
    "neurons": ColumnFormat("neurons a fact"),
    "relative_depth": ColumnFormat("relative depth"),
}


class ModelPanels:
    def __init__(self, comparison: ModelComparison, parameters: Parameters) -> None:
        self._comparison = comparison
        self._measure = parameters.measure
        self._all = range(len(comparison.models))
        self._selections = [comparison.selected(place, parameters) for place in self._all]
        if related := comparison.related:
            space = comparison.models[related[0]].sets[0].space
            selections = [self._selections[place] for place in related]
            self._history = NeuronHistory(selections, len(comparison.prompts), space)
            self._overlaps = self._history.overlap_with_last(parameters.measure)

    def probability(self) -> Chart:
        comparison = self._comparison

        def series(name: str, facts: np.ndarray) -> Series:
            found = ratio_interval(comparison.probability[:, facts].T, comparison.prompts[facts], 0)
            return Series.of(name, found.value, found.low, found.high)

        return self._chart("probability", "The answer's probability", "mean p", self._all, self._by_set(series))

    def accuracy(self) -> Chart:
        comparison = self._comparison
        fact_of = np.repeat(np.arange(len(comparison.prompts)), comparison.prompts)

        def series(name: str, facts: np.ndarray) -> Series:
            own = facts[fact_of]
            points = ((each.mean(), *share_interval(each, fact_of[own])) for each in comparison.known[:, own])
            return Series.of_intervals(name, points)

        return self._chart("accuracy", "Accuracy", "prompts right", self._all, self._by_set(series), shares=True)

    def overlap(self) -> Chart:
        def series(name: str, facts: np.ndarray) -> Series:
            return Series.of(name, *means_with_gaps(self._overlaps[:, facts].T)[1:])

        related = self._comparison.related
        title = f"Each fact's neurons, against those in {self._comparison.models[related[-1]].label}"
        label = f"mean {MEASURES[self._measure]}"
        return self._chart("overlap", title, label, related, self._by_set(series), ends=(0, -2))

    def turnover(self) -> Chart:
        gained, lost = self._history.turnover()

        def series(name: str, facts: np.ndarray) -> Series:
            return Series.of(name, *means_with_gaps((gained + lost)[:, facts].T)[1:])

        title = "Neurons gained or lost since the model before"
        related = self._comparison.related
        return self._chart("turnover", title, "neurons a fact", related, self._by_set(series), ends=(1, -1))

    def changes(self) -> Table:
        comparison = self._comparison
        history = self._history
        at_first, at_last = history.present[[0, -1]]
        kinds = np.select([at_last & ~at_first, at_first & ~at_last, at_last], [0, 1, 2], 3)
        rows = np.lexsort((history.settled_from, kinds))[:_MOST_CHANGES]
        labels = np.array([*(comparison.models[place].label for place in comparison.related), None], object)
        layers, indices = comparison.models[comparison.related[0]].sets[0].space.unravel(history.neurons[rows])
        columns: dict[str, Any] = {"layer": layers, "index": indices, "change": _CHANGES[kinds[rows]]}
        columns["fact"] = [comparison.first_prompt(fact).item.fact_name for fact in history.facts[rows].tolist()]
        columns["appears"] = labels[history.first_seen[rows]]
        columns["stays_from"] = labels[history.settled_from[rows]]
        columns["last_seen"] = labels[history.last_seen[rows]]
        columns["set"] = [comparison.set_names[place] for place in comparison.set_of[history.facts[rows]]]
        gained, lost, kept, passing = np.bincount(kinds, minlength=len(_CHANGES)).tolist()
        reading = f"From first to last: {gained:,} gained, {lost:,} lost, {kept:,} kept, and {passing:,} only between."
        if len(kinds) > _MOST_CHANGES:
            reading += f" The first {_MOST_CHANGES:,} are listed."
        formats = {"stays_from": ColumnFormat("stays from"), "last_seen": ColumnFormat("last seen")}
        return Table("changes", "When each neuron appears", columns, reading, formats)

    def rows(self) -> Table:
        comparison = self._comparison
        rows = []
        for place, (model, (_, neurons)) in enumerate(zip(comparison.models, self._selections, strict=True)):
            space = model.sets[0].space
            centre = float(mean_of_each(space.layers_of(neurons)))
            row = {
                "model": model.name,
                "probability": comparison.probability[place].sum() / comparison.prompts.sum(),
                "accuracy": comparison.known[place].mean(),
                "centre_layer": centre,
                "overlap": np.nan,
                "neurons": len(neurons) / len(comparison.prompts),
                "relative_depth": centre / max(1, space.layers - 1),
                "gained": None,
                "lost": None,
                "step": model.step,
                "n": int(comparison.prompts.sum()),
            }
            rows.append(row | self._followed(comparison.related.index(place)) if place in comparison.related else row)
        labels = {each.name: each.label for each in comparison.models}
        formats = _FORMATS | {"model": ColumnFormat("model", labels=labels)}
        reading = "The centre layer is the mean of the selected neurons'. Gained and lost are since the model before."
        return Table.of_rows("models", "Each model", rows, reading, formats)

    def _followed(self, place: int) -> dict[str, Any]:
        gained, lost = (int(each[place].sum()) if place else None for each in self._history.turnover())
        return {"overlap": float(mean_of_each(self._overlaps[place])), "gained": gained, "lost": lost}

    def _by_set(self, series: Callable[[str, np.ndarray], Series]) -> tuple[Series, ...]:
        comparison = self._comparison
        return tuple(series(name, comparison.set_of == place) for place, name in enumerate(comparison.set_names))

    def _chart(
        self,
        key: str,
        title: str,
        y_label: str,
        places: Sequence[int],
        series: tuple[Series, ...],
        shares: bool = False,
        ends: tuple[int, int] = (0, -1),
    ) -> Chart:
        """A chart over the models at `places`. Its reading compares the two at `ends`."""
        models = [self._comparison.models[place] for place in places]
        steps = [each.step for each in models if each.step is not None]
        x: Any = tuple(each.label for each in models)
        x_label = "model"
        if len(steps) == len(models) and len(steps) > 2 and all(a < b for a, b in pairwise(steps)):
            x, x_label = tuple(steps), "step"
        elif len(models) > _MOST_BARS:
            x, x_label = tuple(range(1, len(models) + 1)), "model, in the table's order"
        named = [*dict.fromkeys(end % len(models) for end in ends)]
        written: Callable[[float], str] = "{:.0%}".format if shares else number
        values = "; ".join(f"{each.name} {' → '.join(written(each.y[at]) for at in named)}" for each in series)
        has_interval = any(np.isfinite(each.low).any() for each in series)
        return Chart(
            key,
            title,
            x_label,
            y_label,
            x,
            series,
            f"{' → '.join(models[at].label for at in named)}: {values}.",
            "bar" if x_label == "model" else "line",
            INTERVAL if has_interval else "",
            shares=shares,
            log_x=x_label == "step" and 0 < _LOG_FROM * steps[0] <= steps[-1],
            pointed=True,
        )
