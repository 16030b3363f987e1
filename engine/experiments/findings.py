"""Arithmetic and wording that the experiments' reports share."""

from collections.abc import Sequence

import numpy as np

from kattr.engine.analysis.view import NothingToShow
from kattr.prompts.display import counted
from kattr.store.findings import Record


def records_with(key: str, records: Sequence[Record]) -> list[Record]:
    found = [record for record in records if key in record]
    if not found:
        raise NothingToShow(" ".join(notes_on(records)) or "Nothing is measured yet.")
    return found


def notes_on(records: Sequence[Record]) -> list[str]:
    notes = [note for record in records for note in record.get("notes", ())]
    reasons = [reason for record in records for reason in record.get("left_out", ())]
    return notes + ([f"Left out {counted(len(reasons), 'prompt')}. The first: {reasons[0]}"] if reasons else [])


def effect(before: Sequence[float], after: Sequence[float]) -> float | None:
    """The mean change in probability over the mean probability before."""
    return float(np.sum(after) / np.sum(before) - 1) if np.sum(before) > 0 else None


def mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if len(values) else None


def change(fraction: float | None) -> str:
    return "–" if fraction is None else f"{fraction:+.1%}"


def share(fraction: float | None) -> str:
    return "–" if fraction is None else f"{fraction:.0%}"


def before_and_after(prompt: Record) -> dict[str, object]:
    """One prompt's row. The columns that matter most come first, since a narrow screen drops the last."""
    before, after = prompt["before"], prompt["after"]
    return {
        "prompt": prompt["prompt"],
        "p_before": before["probability"],
        "p_after": after["probability"],
        "rank_before": before["rank"],
        "rank_after": after["rank"],
        "top_after": ", ".join(each["text"] for each in after["predictions"][:3]),
        "top_before": ", ".join(each["text"] for each in before["predictions"][:3]),
        "target": prompt["target"],
    }
