"""The Models view's answer: the first model against the last."""

from collections.abc import Sequence
from typing import Any

from kattr.engine.analysis.data import Table
from kattr.engine.analysis.headlines import AT_THESE_THRESHOLDS, NO_INTERVAL, how_sure, named, percent
from kattr.engine.analysis.model_comparison import ModelComparison
from kattr.engine.analysis.parameters import MEASURES, Parameters
from kattr.engine.analysis.wording import number
from kattr.prompts.display import counted


def headline_of(comparison: ModelComparison, table: Table, parameters: Parameters) -> tuple[str, str]:
    """`table` has a row for each model."""
    rows: Sequence[dict[str, Any]] = table.records()
    names = [named(each.label) for each in comparison.models]
    opening = f"Mean p is {number(rows[0]['probability'])} in {names[0]}"
    if len(rows) == 1:
        sample = counted(rows[0]["n"], "prompt")
        return f"{opening} ({sample}, {NO_INTERVAL}).", "No other model has scores to compare with."
    change = comparison.change_in_probability
    sure = how_sure(counted(len(comparison.prompts), "fact"), change.low[0], change.high[0])
    last = f", the last of {len(rows)}" if len(rows) > 2 else ""
    answer = (
        f"{opening} and {number(rows[-1]['probability'])} in {names[-1]}{last} "
        f"(a change of {number(change.value[0])}; {sure})."
    )
    if parameters.known_only:
        return answer, "Only prompts that the last gets right are counted, which favours it."
    right = f"They are right on {percent(rows[0]['accuracy'])} and {percent(rows[-1]['accuracy'])} of prompts"
    if not {0, len(rows) - 1} <= set(comparison.related):
        return answer, f"{right}."
    if not (rows[0]["neurons"] or rows[-1]["neurons"]):
        return answer, f"{right}, and have no neuron {AT_THESE_THRESHOLDS}."
    overlap = "nothing" if rows[0]["overlap"] is None else number(rows[0]["overlap"])
    return answer, f"{right}; a fact's neurons overlap by {overlap} ({MEASURES[parameters.measure]})."
