"""The stored data that no run or set needs any more."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kattr.prompts.display import counted, size_text


@dataclass(frozen=True)
class UnusedData:
    """What `kattr gc` would remove."""

    keep_sets: bool
    results: frozenset[int]
    result_bytes: int
    lists: frozenset[int]
    prompts: int
    undo_steps: int
    digest_bytes: int = field(default=0, compare=False)  # A view may add digests at any time, and can remake them.
    scan_files: Mapping[Path, int] = field(default_factory=dict)  # with their sizes
    token_score_files: Mapping[Path, int] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.lines())

    def lines(self) -> list[str]:
        users = "run or set" if self.keep_sets else "run"
        size = size_text(self.result_bytes)
        uncollected = size_text(sum(self.token_score_files.values()))
        parts = {
            f"{counted(len(self.results), 'result')} ({size}) that no {users} uses": self.results,
            f"{counted(self.prompts, 'prompt')} in deleted sets and earlier versions of sets": self.lists,
            f"the undo history ({counted(self.undo_steps, 'step')})": self.undo_steps,
            f"the digests of large sets ({size_text(self.digest_bytes)}), which views make again": self.digest_bytes,
            f"the files of deleted scans ({size_text(sum(self.scan_files.values()))})": self.scan_files,
            f"the scores by token that interrupted commands left ({uncollected})": self.token_score_files,
        }
        return [line for line, present in parts.items() if present]
