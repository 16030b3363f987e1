"""Formats prompts, and the model's results for them, as text."""

from collections.abc import Sequence

from rich.console import RenderableType
from rich.text import Text

from kattr.engine.analysis.scored import Scored
from kattr.engine.records.inputs import ModelInput
from kattr.prompts.display import cut_around, printable
from kattr.prompts.items import MASK, Item
from kattr_tui.guesses import choice_rows, guess_rows
from kattr_tui.keys import key
from kattr_tui.text import plain
from kattr_tui.widgets.dialog import labelled

Rows = list[tuple[str, str | Text]]


def sentence(item: Item, width: int | None = None) -> Text:
    """Returns the prompt with its answer in brackets. Given a `width`, it is cut around the answer."""
    before, _, after = printable(item.prompt).partition(MASK)
    answer = printable(f"[{item.target}/{item.foil}]" if item.foil else f"[{item.target}]")
    if width is not None:
        before, answer, after = cut_around(before, answer, after, width)
    return Text.assemble(before, (answer, "bold"), after, no_wrap=True, overflow="ellipsis")


def first_prompts(items: Sequence[Item], count: int) -> list[Text]:
    return [sentence(item) for item in items[:count]]


def first_few(texts: Sequence[str], count: int) -> str:
    """Joins the first `count` texts, and says how many more there are."""
    shown = "; ".join(texts[:count])
    return f"{shown}; {len(texts) - count} more" if len(texts) > count else shown


def prompt_details(
    item: Item, scored: Scored | None, failure: str, shown: ModelInput | None, approximate: bool
) -> RenderableType:
    rows: Rows = [*item.cells().items(), ("", "")]
    if scored is None:
        advice = f"Not scored yet. Close this and press {key('sets.run')}."
        return labelled([*rows, ("no scores", failure) if failure else ("scores", advice)])
    rows += guess_rows(shown, scored.target.predictions, scored.forms)
    rows += choice_rows(scored.target.choice)
    if scored.target.residual is not None:
        rows.append(("residual", f"{scored.target.residual:.1e} of the scores' norm"))
    if approximate:
        rows.append(("scores", plain(f"Approximate. See {key('sets.rescore')}.", "yellow")))
    return labelled(rows + _warning_rows(scored.warnings))


def _warning_rows(warnings: Sequence[str]) -> Rows:
    return [("warning", plain(warning, "yellow")) for warning in warnings]
