"""What a trace is asked for with, and what it measures."""

from msgspec import Struct

from kattr.engine.experiments.spec import Sampling
from kattr.engine.records.places import SITES
from kattr.engine.records.token_scores import TokenLayout
from kattr.prompts.errors import KattrError


class Tracing(Sampling, frozen=True, kw_only=True):
    UNSAID = ("version", "site")
    limit: int = 100
    site: str = "mlp"
    pool: str = "auto"
    estimate: bool = True  # whether to score the prompts too

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.site not in SITES:
            raise KattrError(f"The site is '{self.site}'; use one of {', '.join(SITES)}.")

    @property
    def is_estimated(self) -> bool:
        """Neurons' scores estimate only their own site."""
        return self.estimate and self.site == "mlp"


class TracedPrompt(Struct):
    layout: TokenLayout
    clean: float  # F
    baseline: float
    gains: list[list[float]]  # [layers, tokens]
    scores: list[list[float]] | None = None


class TracedPrompts(Struct):
    traced: list[TracedPrompt]
