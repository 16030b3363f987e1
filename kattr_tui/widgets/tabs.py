"""A row of tabs that can be clicked. No label is ever cut."""

from collections.abc import Sequence

from textual.content import Content


def tab_row(labels: Sequence[str], actions: Sequence[str], current: int, width: int) -> Content:
    """Returns a row of tabs. If they do not all fit, it shows those around the current one, with arrows."""
    gap = "  " if len("  ".join(labels)) <= width else " "
    shown = range(len(labels))
    room = width
    while len(shown) > 1 and len(gap.join(labels[at] for at in shown)) > room:
        room = width - 4  # the arrows need two cells each
        shown = shown[1:] if current - shown[0] > shown[-1] - current else shown[:-1]
    tabs = [Content.styled(labels[at], "bold reverse" if at == current else f"@click={actions[at]}") for at in shown]
    before = [Content("‹")] if shown[0] > 0 else []
    after = [Content("›")] if shown[-1] < len(labels) - 1 else []
    return Content(gap).join([*before, *tabs, *after])
