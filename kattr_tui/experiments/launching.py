"""Starts an experiment on what is in focus, from a screen that shows charts."""

from typing import Any

from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.experiments.job import Job
from kattr.engine.export.report import Report
from kattr.engine.lab.jobs import Handle
from kattr.engine.records.options import Neurons, Sets, Texts, Units
from kattr.engine.records.runs import Run
from kattr.engine.records.space import neurons_in_brief, only_neurons
from kattr.prompts.items import Item
from kattr_tui.acting import Acting
from kattr_tui.experiments.forms import JobForm
from kattr_tui.views.board import Board
from kattr_tui.widgets.menu import Entry


class Launching(Acting):
    """A job's form begins with the sets, the neurons and the prompt that the screen is about."""

    board: Board

    @property
    def origin(self) -> Run | None:
        """The run whose model and settings a job takes, if not the shown ones."""
        return None

    def neurons_in_focus(self, insist: bool, one: bool = False) -> Units:
        return self.board.neurons_in_focus(insist, one)

    def sets_in_focus(self) -> Sets:
        session = self.session
        is_about_neurons = self.thing == "Neurons" or (self.thing != "Set" and session.picked)
        if session.current_set and not is_about_neurons:
            return (session.current_set,)
        return tuple(session.charted[:1])

    def prompt_in_focus(self) -> Item | None:
        return None

    def name_of(self, thing: str) -> str:
        if thing == "Neurons" and (neurons := self.neurons_in_focus(insist=True)):
            return neurons_in_brief(neurons)
        return self.board.panel.title if thing == "Chart" and self.board.panel else ""

    def own_entries(self, thing: str) -> list[Entry]:
        return self.board.chart_entries() if thing == "Chart" else []

    def on_board_inspect(self, message: Board.Inspect) -> None:
        session = self.session
        sets = self.sets_in_focus() if isinstance(message.neuron, str) else session.charted

        def start() -> Run:
            lab = session.lab_for_work(self.origin or session.opened)
            checked = lab.check("inspect", [message.neuron, sets], {}, parameters=session.parameters)
            return checked.start().run

        message.stop()
        session.perform(start, lambda run: session.show_run(run, is_new=True))

    def action_job(self, name: str) -> None:
        def started(handle: Handle[Report] | None) -> None:
            if handle:
                self.session.show_run(handle.run, is_new=True)

        job = EXPERIMENTS[name]
        self.app.push_screen(JobForm(self.session, job, self._filled(job), self.origin), started)

    def _filled(self, job: Job[Any]) -> dict[str, Any]:
        item = self.prompt_in_focus()
        filled: dict[str, Any] = dict.fromkeys(("prompt", "text"), item.prompt if item else self.session.asked or None)
        if item:
            filled["target"] = item.target
        for name, field in job.spec.fields().items():
            if field.type == Neurons:
                insist = field.is_required or field.option.usual or self.thing == "Neurons"
                filled[name] = self.neurons_in_focus(insist, one=field.option.most == 1)
                if not field.takes_heads:
                    filled[name] = only_neurons(filled[name])
            elif field.type in (Sets, Texts) and field.option.argument and (field.is_required or field.type == Sets):
                filled[name] = self.sets_in_focus()
            elif field.type == Texts and field.option.argument and self.thing == "Set":
                filled[name] = tuple(self.session.selection)
        return filled
