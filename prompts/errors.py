"""The one exception that users are meant to read."""


class KattrError(Exception):
    """Says what was wrong, where, and what to do. Shown without a traceback."""

    @property
    def sentence(self) -> str:
        """Checks on one field word their errors to follow a file and line. This stands alone."""
        text = str(self)
        return f"{text[0].upper()}{text[1:]}." if text.startswith(("the ", "a ", "an ", "attractors ")) else text


def explained(error: Exception) -> KattrError:
    if isinstance(error, KattrError):
        return error
    if isinstance(error, OSError) and error.strerror:
        return KattrError(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}.")
    return KattrError(f"Unexpected {type(error).__name__}: {error}. A command with --debug shows the traceback.")
