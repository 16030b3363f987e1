"""`lab.edits`: named overlays on a model. `lab.using(model="edit:NAME")` then computes with one."""

import os
from pathlib import Path
from typing import Any

from kattr.engine.experiments.editing.spec import Erasure, Update
from kattr.engine.export.report import Report
from kattr.engine.lab.desk import Desk, SetName
from kattr.engine.lab.runs import LabRuns
from kattr.engine.records.edits import Edit
from kattr.engine.records.runs import Run
from kattr.engine.workspace.errands import end_saving, start_saving


class LabEdits:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk

    def all(self) -> list[Edit]:
        return self._desk.store.edits.all()

    def update(
        self, name: str, set_name: SetName, *, to: str, unrelated: SetName | None = None, **choices: Any
    ) -> Report:
        """Gives a fact a new answer."""
        return LabRuns(self._desk).carry_out(Update.of(edit=name, answer=to, **choices), [set_name], unrelated)

    def erase(self, name: str, *sets: SetName, unrelated: SetName | None = None, **choices: Any) -> Report:
        """Zeroes the neurons that a relation's facts use most."""
        return LabRuns(self._desk).carry_out(Erasure.of(edit=name, **choices), sets, unrelated)

    def save(self, name: str, folder: str | os.PathLike[str]) -> Path:
        """Writes the edited model as a Hugging Face folder."""
        desk = self._desk.now()
        return self.end_saving(desk.wait(LabEdits(desk).start_saving(name, Path(folder))))

    def undo(self, name: str) -> Edit:
        return self._desk.store.edits.remove(name)

    # The rest is for the app and the commands, and may change.

    def start_saving(self, name: str, folder: Path) -> Run:
        edit = self._desk.store.edits.get(name)
        return start_saving(self._desk.workspace, edit, folder, self._desk.device_for(edit.model_name))

    def end_saving(self, run: Run) -> Path:
        return end_saving(self._desk.workspace, run)
