"""The views. A new one is a module here and a line below."""

from kattr.engine.views import (
    agreement,
    attractors,
    decided,
    kinds,
    languages,
    layers,
    models,
    neurons,
    overlap,
    overview,
    relations,
    tokens,
)
from kattr.engine.views.view import View

_METHODS = View(
    "methods",
    "Do other methods find the same neurons?",
    None,
    layers.EXAMPLES,
    (),
    experiment="comparison",
    tab="Compare",
    about="Scores a sample of the marked sets by every method, then removes each method's top neurons to see whose "
    "matter most.",
)
_ALL = (
    overview.VIEW,
    overlap.VIEW,
    layers.VIEW,
    neurons.VIEW,
    relations.VIEW,
    tokens.VIEW,
    languages.VIEW,
    agreement.VIEW,
    attractors.VIEW,
    decided.VIEW,
    models.VIEW,
    _METHODS,
    kinds.VIEW,
)
VIEWS = {view.name: view for view in _ALL}
TABS = {tab: tuple(view for view in _ALL if view.tab == tab) for tab in (view.tab for view in _ALL) if tab}
