"""Scoring and analysis. `Lab`, `Scores` and `KattrError` are the public API; the rest may change."""

from kattr.engine.lab import Lab, Scores
from kattr.prompts.errors import KattrError

__all__ = ["KattrError", "Lab", "Scores"]
