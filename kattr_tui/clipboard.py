"""Copies through the terminal itself (OSC 52), which reaches the user's own machine over SSH."""

from textual.dom import DOMNode

from kattr_tui.background import tell

# Terminals silently drop a longer sequence.
_MOST_BYTES = 74_000


def copy(node: DOMNode, text: str, what: str) -> None:
    if len(text.encode()) > _MOST_BYTES:
        return tell(node, "That is too much for a terminal's clipboard. Export it instead.", problem=True)
    node.app.copy_to_clipboard(text)
    tell(node, f"Copied {what}.")
