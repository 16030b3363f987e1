"""How long a run would take, and how much it would store."""

from dataclasses import dataclass

# A run of more prompts, seconds or bytes is estimated before it starts.
LARGE_RUN = 500
_LONG_SECONDS = 300
_LARGE_BYTES = 10**9


@dataclass(frozen=True)
class Estimate:
    prompts: int  # still to score
    seconds: float
    measured: bool  # whether the time comes from earlier runs on this host
    disk_bytes: int
    free_bytes: int
    dense: bool  # whether it would keep every score
    quick_seconds: float | None = None  # by the quick rule, if that would save time
    shape_known: bool = True  # If not, the model is taken to be of BERT-base's size.
    memory_bytes: int = 0  # that one usual prompt needs beside the weights, if the job knows

    @property
    def is_long(self) -> bool:
        is_large = self.disk_bytes > min(_LARGE_BYTES, self.free_bytes)
        return self.prompts > LARGE_RUN or self.seconds > _LONG_SECONDS or is_large
