"""The one exception that users are meant to read."""


class KattrError(Exception):
    """Says what was wrong, where, and what to do. Shown without a traceback."""
