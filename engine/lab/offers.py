"""Chooses which scores under other settings to offer when a view has too few."""

from collections.abc import Sequence

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.scoring.settings import Settings
from kattr.engine.views.view import View
from kattr.engine.workspace.other_scores import OtherScores
from kattr.engine.workspace.series import expanded
from kattr.engine.workspace.viewing import check_applicable
from kattr.prompts.errors import KattrError

__all__ = ["OtherScores", "drawable", "offer_lines", "using_call"]


def drawable(view: View, found: Sequence[OtherScores], asked: Settings, parameters: Parameters) -> list[OtherScores]:
    """Returns the scores that the view could draw."""
    suited = [each for each in found if _suits(view, each.settings, parameters)]
    if view.across_models:  # it has already looked at every model under the settings that were asked for
        suited = [each for each in suited if each.settings.text != asked.text]
    if parameters.models:
        suited = [each for each in suited if each.settings.model in expanded(parameters.models)]
    return suited


def offer_lines(ways: Sequence[tuple[OtherScores, str]]) -> list[str]:
    """Returns lines that name the nearest one or two scores, each with the command or call that shows them."""
    if not ways:
        return []
    nearest, *further = ways
    # An experiment leaves the scores of a few prompts, which are no match for a whole run's.
    as_many = [way for way in further if way[0].scored >= nearest[0].scored]
    lines = [f"  {other.described}: {way}" for other, way in (nearest, *as_many[:1])]
    return ["Scores exist under other settings:", *lines]


def using_call(wanted: Settings, own: Settings, kept_rule: str) -> str:
    """Returns the call that gives a Lab the wanted settings. `kept_rule` is the one that another method would get."""
    changes = wanted.changes_from(own)
    if "method" in changes and wanted.rule != kept_rule:
        changes["rule"] = wanted.rule
    return f"lab.using({', '.join(f'{name}={value!r}' for name, value in changes.items())})"


def _suits(view: View, settings: Settings, parameters: Parameters) -> bool:
    try:
        check_applicable(view, settings, parameters)
    except KattrError:
        return False
    return True
