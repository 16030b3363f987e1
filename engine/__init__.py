"""`Lab`, `Scores` and `KattrError` are public, as docs/python.md describes them. The rest may change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kattr.prompts.errors import KattrError

if TYPE_CHECKING:
    from kattr.engine.lab.lab import Lab
    from kattr.engine.lab.scores import Scores

__all__ = ["KattrError", "Lab", "Scores"]


def __getattr__(name: str) -> Any:
    """Imports a public name on first use, so that the app can paint before numpy and the store are loaded."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("kattr.engine.lab"), name)
