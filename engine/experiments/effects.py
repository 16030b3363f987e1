"""Arithmetic and wording that the experiments' reports share."""

from collections.abc import Sequence

import numpy as np


def effect(before: Sequence[float], after: Sequence[float]) -> float | None:
    """Returns the mean change in probability over the mean probability before, or None if that was 0."""
    return float(np.sum(after) / np.sum(before) - 1) if np.sum(before) > 0 else None


def mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if len(values) else None


def change(fraction: float | None) -> str:
    return "–" if fraction is None else f"{fraction:+z.1%}"


def whole_change(fraction: float) -> str:
    """Writes the end of an interval, which has no use for decimals."""
    return f"{fraction:+z.0%}"


def share(fraction: float | None) -> str:
    return "–" if fraction is None else f"{fraction:.0%}"
