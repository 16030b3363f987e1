"""Chooses round numbers for axes."""

import math


def ticks(low: float, high: float, most: int, whole: bool = False) -> list[float]:
    """Returns at most `most` ticks within low..high, in steps of 1, 2 or 5 times a power of ten."""
    magnitude = 10.0 ** math.floor(math.log10((high - low) / max(most, 1)))
    for factor in (1, 2, 5, 10, 20, 50):
        step = max(1, magnitude * factor) if whole else magnitude * factor
        first = math.ceil(low / step - 1e-9)
        last = math.floor(high / step + 1e-9)
        if last - first < most:
            break
    return [multiple * step for multiple in range(first, last + 1)]


def row_axis(low: float, high: float, steps: int, whole: bool = False) -> tuple[float, float, list[float]]:
    """Returns limits that cover low..high in `steps` rows, and ticks that fall on rows. Zero must be in range."""
    least = (high - low) / max(1, steps - (low < 0))
    magnitude = 10.0 ** math.floor(math.log10(max(least, 1) if whole else least))
    if whole and high <= steps:
        options = [(1.0, int(steps // high))]
    else:
        options = [(magnitude * f, rows) for f in (1, 2, 5, 10, 20, 50) for rows in range(2, max(3, steps // 2 + 1))]
    gap, rows = min(
        (each for each in options if each[0] / each[1] >= least * (1 - 1e-9)), key=lambda each: each[0] / each[1]
    )
    below = math.ceil(-low * rows / gap)
    marked = [row // rows * gap for row in range(-below, steps - below + 1) if row % rows == 0]
    return -below * gap / rows, (steps - below) * gap / rows, marked


def tick_label(value: float) -> str:
    if value and not 1e-4 <= abs(value) < 1e6:
        mantissa, exponent = f"{value:.2e}".split("e")
        return f"{float(mantissa):g}e{int(exponent)}"
    return f"{value:.6g}"
