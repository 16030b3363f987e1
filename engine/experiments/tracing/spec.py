"""A trace's options, and what its steps measure."""

from typing import Annotated

from msgspec import Struct

from kattr.engine.analysis.parameters import Pool
from kattr.engine.experiments.spec import Limit, Sampling
from kattr.engine.records.options import Option, Preset
from kattr.engine.records.places import HEADS, SITES
from kattr.engine.records.token_scores import TokenLayout

_NO_ESTIMATE = Preset("no_estimate", False, "Do not score the prompts for an estimate beside it.")


class Tracing(Sampling, frozen=True, kw_only=True):
    """Trace a set: patch each layer at each token, or each head, exactly.

    It runs each prompt's twin, or the prompt without its subject, and puts back one clean value at a time.
    """

    site: Annotated[str, Option("What is patched: a block's output, the stream, or heads.", choices=SITES)] = "mlp"
    estimate: Annotated[bool, Option("Also score the prompts, as an estimate.", presets=(_NO_ESTIMATE,))] = True
    pool: Pool = "auto"
    limit: Limit = 100

    def unused(self) -> dict[str, str]:
        return {"pool": "with heads, which are patched at every token"} if self.site == HEADS else {}

    @property
    def is_estimated(self) -> bool:
        """Whether the trace has an estimate. Neurons' scores can estimate only the feed-forward site."""
        return self.estimate and self.site == "mlp"


class TracedPrompt(Struct):
    layout: TokenLayout
    clean: float  # F on the prompt itself
    baseline: float
    gains: list[list[float]]  # [layers, tokens], or [layers, heads]
    scores: list[list[float]] | None = None


class TracedPrompts(Struct):
    traced: list[TracedPrompt]
