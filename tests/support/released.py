"""Opens and compares what released versions of kattr wrote."""

import re

import pytest


def assert_holds(new, old, where):
    """All that was printed is printed still. There may be more keys, notes and intervals, and other sentences."""
    if old is None and where.endswith((".low", ".high")):
        return
    if isinstance(old, str) and where.endswith("[].neurons"):  # the changelog has this change of spelling
        old = re.sub(r"(\d+)\.(\d+)", r"L\1:\2", old)
    if where.endswith(".label") and (old, new) == ("answer", "last token"):  # and this one, for causal models
        return
    if isinstance(old, dict):
        for key in old.keys() - {"created", "reading", "title"}:  # the first is in the local time zone
            assert_holds(new[key], old[key], f"{where}.{key}")
    elif isinstance(old, list) and where.endswith((".notes", ".notices")):
        assert set(old) <= set(new), where
    elif isinstance(old, list):
        for ours, theirs in zip(new, old, strict=True):
            assert_holds(ours, theirs, f"{where}[]")
    else:
        assert new == (pytest.approx(old, rel=1e-6) if isinstance(old, float) else old), where
