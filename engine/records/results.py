"""What a model makes of an answer, and the scores that go with it."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from kattr.engine.records.inputs import ModelInput
from kattr.engine.records.space import Space
from kattr.engine.records.token_scores import TokenScores
from kattr.engine.records.tokens import readable_word

SUMMARY_BYTES = 5000  # the rough size of a stored summary
TOP_NEURONS = 256
# How scores and the numbers of neurons are written as bytes.
FLOATS = np.dtype("<f4")
INDICES = np.dtype("<u4")
SUMMARY_ARRAYS = ("residuals", "statistics", "top_neurons", "top_scores")


@dataclass(frozen=True)
class Prediction:
    text: str
    probability: float
    spaced: bool = False  # whether its token begins with a space, which `text` leaves out

    @property
    def shown(self) -> str:
        word = readable_word(self.text)
        return f"␣{word}" if self.spaced and not word.startswith("␣") else word


@dataclass(frozen=True, eq=False)
class Guess:
    """What the model makes of one answer."""

    log_probability: float
    logit: float
    rank: int  # from 1; for an answer of several tokens, the worst of theirs
    tokens: tuple[str, ...]
    predictions: tuple[Prediction, ...]
    warning: str = field(default="", kw_only=True)  # set if the model expects other spacing before the answer

    @property
    def probability(self) -> float:
        return math.exp(self.log_probability)

    def record(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in ("log_probability", "logit", "rank", "tokens", "warning")}
        return plain | {"predictions": [vars(each) for each in self.predictions]}

    @staticmethod
    def from_record(record: dict[str, Any]) -> "Guess":
        predictions = tuple(
            Prediction(str(each["text"]), float(each["probability"]), bool(each.get("spaced")))
            for each in record["predictions"]
        )
        numbers = (float(record["log_probability"]), float(record["logit"]), int(record["rank"]))
        return Guess(*numbers, tuple(map(str, record["tokens"])), predictions, warning=str(record.get("warning", "")))


@dataclass(frozen=True)
class Choice:
    """What the model makes of all of an item's forms."""

    right: float  # log P(any right form)
    wrong: float | None  # log P(any foil), if it has some
    is_right: bool  # whether a right form beats every foil or, with no foil, is the first choice
    preferred: str  # the likeliest form or, with no foil, the first choice

    @property
    def margin(self) -> float | None:
        return None if self.wrong is None else self.right - self.wrong


@dataclass(frozen=True, eq=False)
class Summary(Guess):
    """A result without its full scores: the guess, each layer's statistics and the top neurons."""

    residuals: np.ndarray  # [layers], (Σ scores − change in F) / ‖scores‖; empty unless ig measured it
    statistics: np.ndarray  # [3, layers]: mean, standard deviation, maximum
    top_neurons: np.ndarray  # their numbers in the `Space`, best first; of a sparse method, all that it measured
    top_scores: np.ndarray
    dense: bool = True  # whether every score is stored, and not only the top ones
    foil: Guess | None = None  # the wrong form, if the objective contrasts the answer with it
    choice: Choice | None = None  # if the item has several forms. It then has no `foil`.
    key: str = ""  # the result's key in the cache
    token_warnings: tuple[str, ...] = ()  # about the prompt and answer that it was looked up by

    @property
    def residual(self) -> float | None:
        return float(np.linalg.norm(self.residuals)) if len(self.residuals) else None


@dataclass(frozen=True)
class Result:
    summary: Summary
    scores: np.ndarray | None  # [layers, width], float32; None if only the top neurons are kept
    space: Space
    by_token: TokenScores | None = None  # if other tokens' neurons moved too, or from a baseline; `scores` is their sum
    every_token: np.ndarray | None = None  # [layers, tokens, width], if it was asked for. It is never stored.

    def keyed(self, key: str) -> "Result":
        return Result(replace(self.summary, key=key), self.scores, self.space, self.by_token)


@dataclass(frozen=True)
class Trial:
    """What a model predicts for a prompt, with no scores."""

    predictions: tuple[Prediction, ...]
    guesses: tuple[Guess, ...]  # for the target and the foil, as far as they were given
    shown: ModelInput

    @property
    def tokens(self) -> tuple[str, ...]:
        return self.shown.tokens

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.shown.warnings
