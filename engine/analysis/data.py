"""What a view returns. The TUI, the commands, exports and the report all render these values."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from kattr.engine.records.graphs import Edge, Node, OnePrompt, unit_named
from kattr.engine.records.space import Unit, head_name
from kattr.engine.records.words import WordsWanted

Cell = str | int | float | bool | None


@dataclass(frozen=True)
class ColumnFormat:
    """How a column is shown to people. JSON and CSV keep its key and its values."""

    header: str
    # share and change are fractions, shown as percentages. change and bar also show the size and sign as a bar.
    # A reply is worth reading whole, so its table gives each row several lines.
    style: Literal["", "text", "bar", "share", "change", "prompt", "reply"] = ""
    labels: Mapping[str, str] = field(default_factory=dict)  # what to show in place of these values


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    columns: Mapping[str, Sequence[Any] | np.ndarray]
    reading: str = ""
    formats: Mapping[str, ColumnFormat] = field(default_factory=dict)  # a column without one has its key as its header
    charted: str = ""  # the column that a figure draws as bars, if it draws this table
    opens: str = ""  # the column that names the `fact` which a row opens

    @classmethod
    def of_rows(
        cls,
        key: str,
        title: str,
        rows: Sequence[Mapping[str, Any]],
        reading: str = "",
        formats: Mapping[str, ColumnFormat] | None = None,
    ) -> "Table":
        names = dict.fromkeys(name for row in rows for name in row)
        return cls(key, title, {name: [row.get(name) for row in rows] for name in names}, reading, formats or {})

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def row(self, index: int) -> list[Cell]:
        return [_plain(column[index]) for column in self.columns.values()]

    def records(self) -> list[dict[str, Cell]]:
        return [dict(zip(self.columns, self.row(index), strict=True)) for index in range(len(self))]

    def table(self) -> "Table":
        return self

    def neuron(self, row: int) -> tuple[int, int] | None:
        """The neuron that a row is about, if this is a list of neurons."""
        is_list = {"layer", "index"} <= self.columns.keys() and row < len(self)
        return (int(self.columns["layer"][row]), int(self.columns["index"][row])) if is_list else None

    def unit(self, row: int) -> Unit | None:
        """The neuron or the head that a row is about, if any."""
        if row < len(self) and {"layer", "head"} <= self.columns.keys():
            return head_name(self.columns["layer"][row], self.columns["head"][row])
        if row < len(self) and "node" in self.columns:
            return unit_named(self.columns["node"][row])
        return self.neuron(row)

    def neurons(self, group: str | None = None) -> list[tuple[int, int]]:
        """The neurons that the table lists, or those with this value in its `group` column."""
        groups = self.columns.get("group", [None] * len(self))
        rows = (row for row in range(len(self)) if group is None or str(groups[row]).casefold() == group.casefold())
        return [neuron for row in rows if (neuron := self.neuron(row))]


@dataclass(frozen=True)
class Series:
    """NaN in `y` is a gap. A `reference` series is a baseline, and is drawn quietly."""

    name: str
    y: tuple[float, ...]
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    reference: bool = False
    label: str = ""  # shown in place of the name, which JSON and CSV keep

    @property
    def shown(self) -> str:
        return self.label or self.name

    @classmethod
    def of(
        cls, name: str, y: Iterable[Any], low: Iterable[Any] = (), high: Iterable[Any] = (), reference: bool = False
    ) -> "Series":
        return cls(name, tuple(map(float, y)), tuple(map(float, low)), tuple(map(float, high)), reference)

    @classmethod
    def of_intervals(cls, name: str, points: Iterable[Sequence[Any]]) -> "Series":
        """Each point is a value, with its interval's low and high ends."""
        y, low, high = zip(*points, strict=True)
        return cls.of(name, y, low, high)


@dataclass(frozen=True)
class Chart:
    key: str
    title: str
    x_label: str
    y_label: str
    x: tuple[float, ...] | tuple[str, ...]  # text only for bars
    series: tuple[Series, ...]
    reading: str
    kind: Literal["line", "bar", "effect"] = "line"  # an effect is a signed fraction for each name, from 0
    interval: str = ""  # what `low` and `high` mean
    cursor: float | None = None  # the x that the reading speaks of
    shares: bool = False  # whether the values are fractions, to show as percentages
    log_x: bool = False
    legend_title: str = ""  # what the series' names are, if they do not say
    tabled: tuple[Series, ...] = ()  # in its table, but not drawn
    pointed: bool = False  # whether to mark each value, and to join a series' values across its gaps

    def table(self) -> Table:
        columns: dict[str, Sequence[Any]] = {self.x_label: self.x}
        for series in self.series:
            name = _unused(series.name, columns)
            columns[name] = series.y
            if series.low:
                columns |= {f"{name} low": series.low, f"{name} high": series.high}
        style: Any = "change" if self.kind == "effect" else "share" if self.shares else ""
        formats = {name: ColumnFormat(name, style) for name in [*columns][1:]}
        formats |= {each.name: ColumnFormat(each.label, style) for each in self.series if each.label}
        columns |= {series.name: series.y for series in self.tabled}
        return Table(self.key, self.title, columns, self.reading, formats)


@dataclass(frozen=True, eq=False)
class Matrix:
    """A value from 0 upwards for each pair of names. NaN is a gap."""

    key: str
    title: str
    value_label: str
    names: tuple[str, ...]
    values: np.ndarray
    reading: str

    def table(self) -> Table:
        columns: dict[str, Any] = {self.value_label: self.names}
        for name, column in zip(self.names, self.values.T, strict=True):
            columns[_unused(name, columns)] = column
        return Table(self.key, self.title, columns, self.reading)


@dataclass(frozen=True, eq=False)
class NeuronMap:
    """Some neurons, placed by layer and index, each with a positive value."""

    key: str
    title: str
    value_label: str
    shape: tuple[int, int]
    layers: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    reading: str

    def table(self) -> Table:
        columns = {"layer": self.layers, "index": self.indices, self.value_label: self.values}
        return Table(
            self.key, self.title, columns, self.reading, {self.value_label: ColumnFormat(self.value_label, "bar")}
        )


@dataclass(frozen=True)
class TokenText:
    """A text with a signed value for each token. A token that begins a word has a space before it."""

    pieces: tuple[str, ...]
    values: tuple[float, ...]
    label: str = ""  # stands before it
    scale: float = 0  # the size that gets the deepest shade, if that is more than its own largest


@dataclass(frozen=True)
class TokenTexts:
    key: str
    title: str
    value_label: str
    texts: tuple[TokenText, ...]
    reading: str

    def table(self) -> Table:
        rows = [
            {"prompt": number, "position": position, "token": piece.strip(), self.value_label: value}
            for number, text in enumerate(self.texts, 1)
            for position, (piece, value) in enumerate(zip(text.pieces, text.values, strict=True))
        ]
        formats = {self.value_label: ColumnFormat(self.value_label, "bar")}
        return Table.of_rows(self.key, self.title, rows, self.reading, formats)


@dataclass(frozen=True)
class SideBySide:
    """A few texts in columns, each under its heading."""

    key: str
    title: str
    texts: Mapping[str, str]
    reading: str

    def table(self) -> Table:
        return Table(self.key, self.title, {"which": [*self.texts], "text": [*self.texts.values()]}, self.reading)


@dataclass(frozen=True, eq=False)
class TokenMap:
    """A signed value for each layer at each token, at each role that tokens have, or at each head."""

    key: str
    title: str
    value_label: str
    labels: tuple[str, ...]
    values: np.ndarray  # [layers, labels]
    reading: str
    text: TokenText | None = None  # one of the prompts
    neurons: Table | None = None  # with the `layer` and `position` of the cell that each is in
    scale: float = 0  # the size that gets the deepest shade, if it shares that with another map
    cursor: tuple[int, int] | None = None  # a layer and a position
    doubtful: np.ndarray | None = None  # [layers, labels]: the cells that the prompts do not agree on
    by_head: bool = False

    def is_doubtful(self, layer: int, position: int) -> bool:
        return self.doubtful is not None and bool(self.doubtful[layer, position])

    @property
    def strongest(self) -> tuple[int, int]:
        layer, position = np.unravel_index(np.abs(self.values).argmax(), self.values.shape)
        return int(layer), int(position)

    @property
    def top(self) -> float:
        return self.scale or float(np.abs(self.values).max()) or 1

    def table(self) -> Table:
        layers, positions = np.indices(self.values.shape).reshape(2, -1)
        tokens = {"position": positions, "label": [self.labels[at] for at in positions]}
        parts: dict[str, Any] = {"head": positions} if self.by_head else tokens
        columns = {"layer": layers, **parts, self.value_label: self.values.ravel()}
        formats = {"label": ColumnFormat("token"), self.value_label: ColumnFormat(self.value_label, "bar")}
        return Table(self.key, self.title, columns, self.reading, formats)

    def neurons_in(self, layer: int, position: int) -> Table:
        assert self.neurons is not None
        columns = {name: np.asarray(column) for name, column in self.neurons.columns.items()}
        here = (columns["layer"] == layer) & (columns["position"] == position)
        own = {name: column[here] for name, column in columns.items() if name not in ("position", "label")}
        return replace(self.neurons, title=f"Layer {layer} at {self.labels[position]}", columns=own, reading="")


@dataclass(frozen=True, eq=False)
class Graph:
    """Edges that all lie on paths from the input to the answer, largest first."""

    key: str
    title: str
    edges: tuple[Edge, ...]
    words: Mapping[str, str]  # those that each neuron among the nodes promotes
    reading: str
    example: OnePrompt
    cursor: str = ""  # a node

    @property
    def nodes(self) -> list[str]:
        """In the order of a forward pass."""
        return sorted({name for edge in self.edges for name in (edge.source, edge.target)}, key=Node.named)

    def reads(self, node: str) -> list[Edge]:
        return [edge for edge in self.edges if edge.target == node]

    def feeds(self, node: str) -> list[Edge]:
        return [edge for edge in self.edges if edge.source == node]

    def table(self) -> Table:
        nodes = self.nodes
        scores: dict[str, float] = defaultdict(float)
        for edge in self.edges:
            scores[edge.source] += edge.score
        reads, feeds = Counter(edge.target for edge in self.edges), Counter(edge.source for edge in self.edges)
        columns: dict[str, Any] = {"node": nodes, "score": [scores.get(name) for name in nodes]}
        columns |= {"reads": [reads[name] for name in nodes], "feeds": [feeds[name] for name in nodes]}
        if self.words:
            columns["promotes"] = [self.words.get(name, "") for name in nodes]
        return Table(self.key, "Nodes", columns, self.reading, {"score": ColumnFormat("feeds in all", "bar")})


Panel = Chart | Graph | Matrix | NeuronMap | SideBySide | Table | TokenMap | TokenTexts


@dataclass(frozen=True)
class ViewData:
    panels: tuple[Panel, ...]
    rows: Table  # the view's main numbers
    caption: str  # what it rests on: n, and the sizes of what was selected
    notes: tuple[str, ...] = ()
    unscored: tuple[str, ...] = ()  # names of the sets that have prompts still to score
    missing: int = 0  # how many such prompts
    too_sparse: int = 0  # how many of those are scored, but kept too few neurons for this view
    summary: Mapping[str, Any] = field(default_factory=dict)  # its results, for JSON
    headline: tuple[str, ...] = ()  # its answer, in sentences
    words_wanted: WordsWanted | None = None  # the neurons whose words it would list, but only the model can tell


def _plain(value: Any) -> Cell:
    if isinstance(value, np.float32):
        value = float(str(value))  # its shortest spelling, without float64's spurious digits
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _unused(name: str, taken: Mapping[str, Any]) -> str:
    while name in taken:
        name += "′"
    return name


def is_picture(panel: Panel) -> bool:
    """Whether a figure can show it."""
    return bool(panel.charted) if isinstance(panel, Table) else not isinstance(panel, SideBySide | TokenTexts)
