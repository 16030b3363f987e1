"""Describes the probability, rank and logit that the model gives an answer."""

import math
from collections.abc import Sequence

from kattr.engine.records.inputs import ModelInput
from kattr.engine.records.results import Choice, Guess, Prediction
from kattr.engine.records.tokens import readable_tokens
from kattr_tui.text import probability


def guess_rows(
    shown: ModelInput | None, predictions: Sequence[Prediction], guesses: Sequence[Guess]
) -> list[tuple[str, str]]:
    """Returns labelled rows for the input, the answers and the predictions. `guesses` has up to two: target, foil."""
    rows = [("input", readable_tokens(shown.tokens) if shown else "not recorded by the kattr that scored it")]
    rows += [
        (label, f"{readable_tokens(each.tokens)}  p {each.probability:.3g}  rank {each.rank:,}  logit {each.logit:.2f}")
        for label, each in zip(("answer", "wrong form"), guesses, strict=False)
    ]
    if (margin := _margin(guesses)) is not None:
        rows.append(("margin", f"{margin:.2f}"))
    return [
        *rows,
        ("predicts", ", ".join(f"{each.shown} {probability(each.probability)}" for each in predictions)),
    ]


def choice_rows(choice: Choice | None) -> list[tuple[str, str]]:
    """Returns labelled rows for an item's several forms, if it has those."""
    if choice is None:
        return []
    rows = [("any right form", f"p {math.exp(choice.right):.3g}")]
    if choice.wrong is not None:
        rows.append(("any foil", f"p {math.exp(choice.wrong):.3g}"))
        rows += [("margin", f"{choice.margin:.2f}"), ("likeliest form", choice.preferred)]
    return rows


def guess_record(guesses: Sequence[Guess]) -> dict[str, object]:
    """Returns the target's guess for JSON, with the margin if a second guess is the foil's."""
    if not guesses:
        return {}
    guess = guesses[0]
    record = {"probability": guess.probability, "logit": guess.logit, "rank": guess.rank, "target_tokens": guess.tokens}
    return record | {"margin": _margin(guesses)}


def _margin(guesses: Sequence[Guess]) -> float | None:
    return guesses[0].log_probability - guesses[1].log_probability if len(guesses) > 1 else None
