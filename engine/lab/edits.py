"""`lab.edits`: named overlays on a model. `lab.using(model="edit:NAME")` then computes with one."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from kattr.engine.experiments.editing import ERASE, TRIAL, UPDATE
from kattr.engine.experiments.errands import SAVE
from kattr.engine.export.report import Report
from kattr.engine.lab.arguments import checks_types
from kattr.engine.lab.core import LabCore, SetName
from kattr.engine.lab.jobs import run_job
from kattr.engine.records.edits import Edit


@checks_types
class LabEdits:
    def __init__(self, lab: LabCore) -> None:
        self._lab = lab

    def all(self) -> list[Edit]:
        return self._lab.store.edits.all()

    def update(self, name: str, set_name: SetName, **choices: Any) -> Report:
        """Gives a fact a new answer, `to`."""
        return run_job(self._lab, UPDATE, name, set_name, **choices)

    def erase(self, name: str, *sets: SetName, **choices: Any) -> Report:
        """Zeroes the neurons that a relation's facts use most."""
        return run_job(self._lab, ERASE, name, *sets, **choices)

    def test(self, *sets: SetName, **choices: Any) -> Report:
        """Updates each fact in turn, and reports how well that works. No edit is kept."""
        return run_job(self._lab, TRIAL, *sets, **choices)

    def save(self, name: str, folder: str | os.PathLike[str]) -> Path:
        """Writes the edited model as a Hugging Face folder."""
        model = self._lab.store.edits.get(name).model_name
        return run_job(self._lab.with_settings(replace(self._lab.settings, model=model)), SAVE, os.fspath(folder))

    def undo(self, name: str) -> Edit:
        return self._lab.store.edits.remove(name)
