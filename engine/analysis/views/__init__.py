"""The views. A new one is one module here and one name in VIEWS."""

from kattr.engine.analysis.views import layers, overlap

VIEWS = {module.VIEW.name: module.VIEW for module in (layers, overlap)}
