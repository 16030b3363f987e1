"""The one door: the app, the commands and notebooks all go through `Lab`. docs/python.md says what is public."""

from kattr.engine.lab.lab import Lab
from kattr.engine.lab.scores import Scores

__all__ = ["Lab", "Scores"]
