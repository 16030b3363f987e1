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
    group="Compare",
    about="Scores a sample of the marked sets by every method, then removes each method's top neurons to see whose "
    "matter most.",
)
_ALL = (
    overview.VIEW,
    layers.VIEW,
    overlap.VIEW,
    neurons.VIEW,
    relations.VIEW,
    tokens.VIEW,
    languages.VIEW,
    agreement.VIEW,
    attractors.VIEW,
    decided.VIEW,
    kinds.VIEW,
    _METHODS,
    models.VIEW,
)
GROUPS = {group: tuple(view for view in _ALL if view.group == group) for group in (view.group for view in _ALL)}
VIEWS = {view.name: view for views in GROUPS.values() for view in views}
