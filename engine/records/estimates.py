"""How long a run would take, and how much it would store."""

from dataclasses import dataclass

# A run of more prompts is estimated before it starts.
LARGE_RUN = 500


@dataclass(frozen=True)
class Estimate:
    prompts: int  # still to score
    seconds: float
    measured: bool  # whether the time comes from earlier runs on this host
    disk_bytes: int
    free_bytes: int
    dense: bool  # whether it would keep every score
    quick_seconds: float | None = None  # by the quick rule, if that would save time
