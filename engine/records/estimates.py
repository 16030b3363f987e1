"""How long a run would take, and how much it would store."""

from dataclasses import dataclass

# A run of more prompts, or of more seconds, is estimated before it starts.
LARGE_RUN = 500
_LONG_SECONDS = 300


@dataclass(frozen=True)
class Estimate:
    prompts: int  # still to score
    seconds: float
    measured: bool  # whether the time comes from earlier runs on this host
    disk_bytes: int
    free_bytes: int
    dense: bool  # whether it would keep every score
    quick_seconds: float | None = None  # by the quick rule, if that would save time

    @property
    def is_long(self) -> bool:
        return self.prompts > LARGE_RUN or self.seconds > _LONG_SECONDS
