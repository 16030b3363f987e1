"""Places lines in a grid of cells. A cell has one colour, so overlapping lines take turns and show as dashes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

Point = tuple[float, float]  # in cells, from the centre of the lowest left one
Cell = tuple[int, int]
_DOTS_ACROSS = 2
_DOTS_UP = 4
_DASH = 2  # cells
_NEAR_CENTRE = 0.17
_MARKERS_A_LINE = 5


@dataclass
class Stroke:
    """The line and interval bars of one series. `assign_cells` fills in its dots and markers."""

    points: Sequence[Point]  # NaN is a gap
    bars: Sequence[tuple[Point, Point]] = ()
    dots: list[Point] = field(default_factory=list)
    markers: list[Cell] = field(default_factory=list)


def assign_cells(strokes: Sequence[Stroke], columns: int) -> None:
    """Fills in each stroke's dots and markers, so that no cell holds the dots of two strokes."""
    lines = [_dots_by_cell([*pairwise(each.points)]) for each in strokes]
    owners: dict[Cell, int] = {}
    rivals = defaultdict(list)
    for place, line in enumerate(lines):
        for cell in line:
            rivals[cell].append(place)
    for (column, row), places in rivals.items():
        owners[column, row] = places[(column // _DASH + row) % len(places)]
    for place, (stroke, line) in enumerate(zip(strokes, lines, strict=True)):
        for cell, dots in _dots_by_cell(stroke.bars).items():
            if owners.setdefault(cell, place) == place:
                stroke.dots += dots
        own = {cell for cell in line if owners[cell] == place}
        stroke.dots += [dot for cell in own for dot in line[cell]]
        stroke.markers = _markers(stroke.points, own, columns, place / len(strokes)) + _lone_points(stroke.points)


def _dots_by_cell(segments: Sequence[tuple[Point, Point]]) -> dict[Cell, set[Point]]:
    found = defaultdict(set)
    for (x, y), (next_x, next_y) in segments:
        if not math.isfinite(y + next_y):
            continue
        steps = max(1, math.ceil(abs(next_x - x) * _DOTS_ACROSS), math.ceil(abs(next_y - y) * _DOTS_UP))
        for step in range(steps + 1):
            across = math.floor((x + (next_x - x) * step / steps + 0.5) * _DOTS_ACROSS)
            up = math.floor((y + (next_y - y) * step / steps + 0.5) * _DOTS_UP)
            centre = ((across + 0.5) / _DOTS_ACROSS - 0.5, (up + 0.5) / _DOTS_UP - 0.5)
            found[across // _DOTS_ACROSS, up // _DOTS_UP].add(centre)
    return found


def _markers(points: Sequence[Point], own: set[Cell], columns: int, phase: float) -> list[Cell]:
    """Returns evenly spaced cells for markers. A marker fills its cell, so the line must pass near the centre."""
    misses = {}
    for (x, y), (next_x, next_y) in pairwise(points):
        if math.isfinite(y + next_y) and next_x > x:
            for column in range(math.ceil(x), math.floor(next_x) + 1):
                height = y + (next_y - y) * (column - x) / (next_x - x)
                if (column, round(height)) in own:
                    misses[column, round(height)] = abs(height - round(height))
    gap = max(4, columns // _MARKERS_A_LINE)
    chosen: list[Cell] = []
    for cell, miss in misses.items():
        if miss < _NEAR_CENTRE and cell[0] >= (chosen[-1][0] + gap if chosen else phase * gap):
            chosen.append(cell)
    return chosen or sorted(misses, key=misses.__getitem__)[:1]


def _lone_points(points: Sequence[Point]) -> list[Cell]:
    """Returns the cells of the points that lie between two gaps, which no line reaches."""
    known = [False, *(math.isfinite(y) for _, y in points), False]
    lone = (point for at, point in enumerate(points) if known[at : at + 3] == [False, True, False])
    return [(round(x), round(y)) for x, y in lone]
