"""One prompt, and what the model makes of it."""

from rich.console import RenderableType
from rich.text import Text

from kattr.engine.analysis.scored import Scored
from kattr.prompts.items import Item
from kattr.store.results import Summary
from kattr_tui.text import plain, probability
from kattr_tui.widgets.dialog import labelled


def prompt_details(item: Item, scored: Scored | None) -> RenderableType:
    rows: list[tuple[str, str | Text]] = [(name, str(value)) for name, value in item.given().items()]
    rows.append(("", ""))
    if scored is None:
        return labelled([*rows, ("scores", "Not scored yet. Close this and press r.")])
    rows.append(("answer", _verdict(scored.target)))
    if scored.foil:
        rows.append(("wrong form", _verdict(scored.foil)))
    rows.append(("predicts", ", ".join(f"{p.text} {probability(p.probability)}" for p in scored.target.predictions)))
    rows.append(("residual", f"{scored.target.residual:.1e} of the scores' norm"))
    return labelled(rows + [("warning", plain(warning, "yellow")) for warning in scored.warnings])


def _verdict(summary: Summary) -> str:
    return f"{' '.join(summary.tokens)}  p {summary.probability:.3g}  rank {summary.rank:,}  logit {summary.logit:.2f}"
