"""Warnings for a report that an earlier kattr made. Its numbers stay as they were stored."""

from kattr.engine.records.models import Model

_FIRST_WITH_SIGNS = 2  # the first job version that respects gated neurons' signs
_SIGNED_PARTS = {
    "intervention": "its most active neurons",
    "faithfulness": "its most active neurons",
    "comparison": "its activation method",
    "update": "the edit's direction",
    "inspection": "its words and examples",
    "activations": "its peak and range",
    "select": "its choice by contrast",
}
_FROM_A_SCAN = ("scan", "select")


def cautions_on_earlier(kind: str, version: int, model: Model) -> list[str]:
    if version >= _FIRST_WITH_SIGNS:
        return []
    cautions = []
    if model.may_be_gated and kind in _SIGNED_PARTS:
        cautions.append(
            f"An earlier kattr made this, and ignored gated neurons' signs, so {_SIGNED_PARTS[kind]} may be wrong."
        )
    if model.causal and kind in _FROM_A_SCAN:
        cautions.append("An earlier kattr's scan counted the outsized values of each passage's first token.")
    return cautions
