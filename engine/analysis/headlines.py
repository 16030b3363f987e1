"""Phrases that the headlines share. A headline answers a view's or a report's question, with n and how sure it is."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from kattr.engine.analysis.data import ViewData
from kattr.engine.analysis.intervals import INTERVAL
from kattr.engine.analysis.wording import number
from kattr.prompts.display import shortened

NO_INTERVAL = "no interval"
AT_THESE_THRESHOLDS = "at this threshold and P"
_LONGEST_NAME = 40


def named(name: str) -> str:
    """A set's or a fact's name for a sentence. One with spaces may be a whole prompt, and is quoted."""
    short = shortened(name, _LONGEST_NAME)
    return f"“{short}”" if " " in short else short


def percent(fraction: Any) -> str:
    return f"{float(fraction):z.0%}"


def has_interval(low: Any) -> bool:
    return low is not None and bool(np.isfinite(low))


def how_sure(sample: str, low: Any, high: Any, written: Callable[[Any], str] = number) -> str:
    """The interval and the sample that it comes from, such as "8 prompts". Without an interval it says so."""
    if not has_interval(low):
        return f"{sample}, too few for an interval"
    return f"{INTERVAL} {written(low)} to {written(high)}; {sample}"


def qualified(data: ViewData, caveat: str) -> ViewData:
    """Puts a caveat before the headline, so that the answer cannot be read without it."""
    if not data.headline:
        return data
    first, *rest = data.headline
    return replace(data, headline=(f"{caveat}: {first}", *rest))


def with_missing_noted(data: ViewData) -> ViewData:
    return qualified(data, "Partly scored") if data.missing else data
