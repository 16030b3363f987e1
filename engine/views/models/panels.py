"""The Models view's charts and tables. A chart has a series for each set."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from kattr.engine.analysis.data import Chart, ColumnFormat, Series, Table
from kattr.engine.analysis.intervals import INTERVAL, mean_of_each, means_with_gaps, ratio_interval, share_interval
from kattr.engine.analysis.lineage import Lineage
from kattr.engine.analysis.lineup import Lineup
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
    def __init__(self, lineup: Lineup, parameters: Parameters) -> None:
        self._lineup = lineup
        self._measure = parameters.measure
        self._all = range(len(lineup.entrants))
        self._selections = [lineup.selected(place, parameters) for place in self._all]
        if kin := lineup.kin:
            space = lineup.entrants[kin[0]].sets[0].space
            self._lineage = Lineage([self._selections[place] for place in kin], len(lineup.prompts), space)
            self._overlaps = self._lineage.overlap_with_last(parameters.measure)

    def probability(self) -> Chart:
        lineup = self._lineup

        def series(name: str, facts: np.ndarray) -> Series:
            found = ratio_interval(lineup.probability[:, facts].T, lineup.prompts[facts], 0)
            return Series.of(name, found.value, found.low, found.high)

        return self._chart("probability", "The answer's probability", "mean p", self._all, self._by_set(series))

    def accuracy(self) -> Chart:
        lineup = self._lineup
        fact_of = np.repeat(np.arange(len(lineup.prompts)), lineup.prompts)

        def series(name: str, facts: np.ndarray) -> Series:
            own = facts[fact_of]
            points = ((each.mean(), *share_interval(each, fact_of[own])) for each in lineup.known[:, own])
            return Series.of_intervals(name, points)

        return self._chart("accuracy", "Accuracy", "prompts right", self._all, self._by_set(series), shares=True)

    def overlap(self) -> Chart:
        def series(name: str, facts: np.ndarray) -> Series:
            return Series.of(name, *means_with_gaps(self._overlaps[:, facts].T)[1:])

        kin = self._lineup.kin
        title = f"Each fact's neurons, against those in {self._lineup.entrants[kin[-1]].label}"
        return self._chart("overlap", title, f"mean {MEASURES[self._measure]}", kin, self._by_set(series), ends=(0, -2))

    def turnover(self) -> Chart:
        gained, lost = self._lineage.turnover()

        def series(name: str, facts: np.ndarray) -> Series:
            return Series.of(name, *means_with_gaps((gained + lost)[:, facts].T)[1:])

        title = "Neurons gained or lost since the model before"
        return self._chart("turnover", title, "neurons a fact", self._lineup.kin, self._by_set(series), ends=(1, -1))

    def changes(self) -> Table:
        lineup = self._lineup
        lineage = self._lineage
        at_first, at_last = lineage.present[[0, -1]]
        kinds = np.select([at_last & ~at_first, at_first & ~at_last, at_last], [0, 1, 2], 3)
        rows = np.lexsort((lineage.settled_from, kinds))[:_MOST_CHANGES]
        labels = np.array([*(lineup.entrants[place].label for place in lineup.kin), None], object)
        layers, indices = lineup.entrants[lineup.kin[0]].sets[0].space.unravel(lineage.neurons[rows])
        columns: dict[str, Any] = {"layer": layers, "index": indices, "change": _CHANGES[kinds[rows]]}
        columns["fact"] = [lineup.first_prompt(fact).item.fact_name for fact in lineage.facts[rows].tolist()]
        columns["appears"] = labels[lineage.first_seen[rows]]
        columns["stays_from"] = labels[lineage.settled_from[rows]]
        columns["last_seen"] = labels[lineage.last_seen[rows]]
        columns["set"] = [lineup.set_names[place] for place in lineup.set_of[lineage.facts[rows]]]
        gained, lost, kept, passing = np.bincount(kinds, minlength=len(_CHANGES)).tolist()
        reading = f"From first to last: {gained:,} gained, {lost:,} lost, {kept:,} kept, and {passing:,} only between."
        reading += f" The first {_MOST_CHANGES:,} are listed." * (len(kinds) > _MOST_CHANGES)
        formats = {"stays_from": ColumnFormat("stays from"), "last_seen": ColumnFormat("last seen")}
        return Table("changes", "When each neuron appears", columns, reading, formats)

    def rows(self) -> Table:
        lineup = self._lineup
        rows = []
        for place, (entrant, (_, neurons)) in enumerate(zip(lineup.entrants, self._selections, strict=True)):
            space = entrant.sets[0].space
            centre = float(mean_of_each(space.layers_of(neurons)))
            row = {
                "model": entrant.name,
                "probability": lineup.probability[place].sum() / lineup.prompts.sum(),
                "accuracy": lineup.known[place].mean(),
                "centre_layer": centre,
                "overlap": np.nan,
                "neurons": len(neurons) / len(lineup.prompts),
                "relative_depth": centre / max(1, space.layers - 1),
                "gained": None,
                "lost": None,
                "step": entrant.step,
                "n": int(lineup.prompts.sum()),
            }
            rows.append(row | self._followed(lineup.kin.index(place)) if place in lineup.kin else row)
        labels = {each.name: each.label for each in lineup.entrants}
        formats = _FORMATS | {"model": ColumnFormat("model", labels=labels)}
        reading = "The centre layer is the mean of the selected neurons'. Gained and lost are since the model before."
        return Table.of_rows("models", "Each model", rows, reading, formats)

    def _followed(self, place: int) -> dict[str, Any]:
        gained, lost = (int(each[place].sum()) if place else None for each in self._lineage.turnover())
        return {"overlap": float(mean_of_each(self._overlaps[place])), "gained": gained, "lost": lost}

    def _by_set(self, series: Callable[[str, np.ndarray], Series]) -> tuple[Series, ...]:
        lineup = self._lineup
        return tuple(series(name, lineup.set_of == place) for place, name in enumerate(lineup.set_names))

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
        """Its reading compares the models at `ends`."""
        entrants = [self._lineup.entrants[place] for place in places]
        steps = [each.step for each in entrants if each.step is not None]
        x: Any = tuple(each.label for each in entrants)
        x_label = "model"
        if len(steps) == len(entrants) > 2 and all(a < b for a, b in pairwise(steps)):
            x, x_label = tuple(steps), "step"
        elif len(entrants) > _MOST_BARS:
            x, x_label = tuple(range(1, len(entrants) + 1)), "model, in the table's order"
        named = [*dict.fromkeys(end % len(entrants) for end in ends)]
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
            f"{' → '.join(entrants[at].label for at in named)}: {values}.",
            "bar" if x_label == "model" else "line",
            INTERVAL if has_interval else "",
            shares=shares,
            log_x=x_label == "step" and 0 < _LOG_FROM * steps[0] <= steps[-1],
            pointed=True,
        )
