"""The views. A new one is one module here and one name in VIEWS."""

from kattr.engine.analysis.views import agreement, attractors, decided, kinds, languages, layers, overlap

VIEWS = {
    module.VIEW.name: module.VIEW for module in (layers, overlap, languages, agreement, attractors, decided, kinds)
}
