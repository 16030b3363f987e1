"""Everything that the app can do. Keys, help, footer, palette and the config file all come from this list."""

from dataclasses import dataclass
from typing import Any

from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.experiments.job import Job
from kattr.engine.views import VIEWS
from kattr.engine.views.view import View


@dataclass(frozen=True)
class Action:
    id: str  # WIDGET.NAME, as in the config file
    keys: str  # the defaults, with spaces between
    title: str
    hint: str = ""  # the footer shows this while the action's pane has focus
    call: str = ""  # the widget's action, if it differs from the NAME in the id
    needs_focus: bool = False

    @property
    def pane(self) -> str:
        return self.id.partition(".")[0]

    @property
    def method(self) -> str:
        return self.call or self.id.partition(".")[2]

    @property
    def screen(self) -> str:
        return self.pane if self.pane in DIALOGS else "main"


PANE_TITLES = {
    "sets": "Prompt sets",
    "prompts": "Prompts",
    "views": "Charts",
    "runs": "Runs",
    "reproducer": "The paper",
    "main": "Everywhere",
    "history": "In the history",
    "report": "In a report",
    "edits": "In the edits",
    "groups": "In the groups of neurons",
}
DIALOGS = ("history", "report", "edits", "groups")

_VIEW_KEYS = {
    "overview": "V",
    "layers": "1",
    "overlap": "2",
    "languages": "3",
    "agreement": "4",
    "attractors": "5",
    "decided": "6",
    "kinds": "7",
    "neurons": "8",
    "relations": "9",
    "methods": "=",
    "tokens": "O",
    "models": "L",
}


def _action_that_opens(view: View) -> Action:
    title = f"{view.name.title()}: {view.question}"
    return Action(f"views.{view.name}", _VIEW_KEYS.get(view.name, ""), title, call=f"open('{view.name}')")


# These experiments have a key. The others appear only in the palette.
_JOB_ACTIONS = {
    "intervention": ("test", "S"),
    "trace": ("trace", "D"),
    "circuit": ("circuit", "J"),
    "inspection": ("inspect", "."),
    "scan": ("scan", "$"),
    "select": ("select", "^"),
    "generate": ("generate", "*"),
}


def _action_that_starts(job: Job[Any]) -> Action:
    name, keys = _JOB_ACTIONS.get(job.name, (job.name, ""))
    hint = "test" if name == "test" else ""
    return Action(f"main.{name}", keys, job.summary.rstrip("."), hint, f"job('{job.name}')")


# Where panes share a key, the focused one takes it; otherwise the first listed does.
ACTIONS = (
    Action("sets.run", "r", "Score the marked sets and the one under the cursor", "run"),
    Action("sets.rescore", "f", "Score them again by the auto rule, after the quick one"),
    Action("sets.mark", "space", "Mark or unmark a set for the charts", "mark"),
    Action("sets.only", "o", "Mark only this set"),
    Action("sets.examples", "0", "Mark the view's built-in examples"),
    Action("sets.fold", "-", "Fold or open the group of sets", "fold"),
    Action("sets.fold_all", "+", "Open every group, or fold them all"),
    Action("sets.new", "n", "New set", "new"),
    Action("sets.import", "i", "Import sets from a file or folder", "import"),
    Action("sets.edit", "e", "Rename, tag or describe the set", "edit"),
    Action("sets.editor", "E", "Open the set in $EDITOR"),
    Action("sets.template", "T", "Build a set from templates"),
    Action("sets.twins", "~", "Make a copy with twins, by swapping the facts' subjects"),
    Action("sets.parts", "%", "Filter or split the set, by a field or by what the model knows", "split"),
    Action("sets.fetch", "I", "Download a public data set"),
    Action("sets.export", "X", "Export the set to a file"),
    Action("sets.duplicate", "y", "Duplicate the set, or keep one from a past run"),
    Action("sets.delete", "d", "Delete the set", needs_focus=True),
    Action("sets.filter", "/", "Filter the sets", "filter"),
    Action("sets.copy", "Y", "Copy the set's name", needs_focus=True),
    Action("sets.undo", "u", "Undo the last change to sets or prompts"),
    Action("sets.redo", "ctrl+r", "Redo it"),
    Action("prompts.new", "N n", "New prompt", "new"),
    Action("prompts.edit", "e", "Edit the prompt", "edit"),
    Action("prompts.try", "t", "Try a prompt on the model while you write it", "try", "new(True)"),
    Action("prompts.paste", "P", "Paste many prompts", "paste"),
    Action("prompts.duplicate", "y", "Duplicate the prompt"),
    Action("prompts.delete", "d", "Delete the prompt", needs_focus=True),
    Action("prompts.filter", "/", "Search the prompts", "search"),
    Action("prompts.details", "enter", "Show a prompt's tokens, rank and predictions", "details"),
    Action("prompts.copy", "Y", "Copy the prompt", needs_focus=True),
    Action("views.raise_t", "right l", "Raise the threshold t", call="move_t(5)"),
    Action("views.lower_t", "left h", "Lower the threshold t", call="move_t(-5)"),
    Action("views.raise_t_a_little", "shift+right", "Raise t a little", call="move_t(1)"),
    Action("views.lower_t_a_little", "shift+left", "Lower t a little", call="move_t(-1)"),
    Action("views.raise_p", "]", "Raise P, the share of prompts that must agree", call="move_p(10)"),
    Action("views.lower_p", "[", "Lower P", call="move_p(-10)"),
    Action("views.next_view", ">", "Next view", call="turn(1)"),
    Action("views.previous_view", "<", "Previous view", call="turn(-1)"),
    Action("views.next_group", "}", "Next group of views", call="turn_group(1)"),
    Action("views.previous_group", "{", "Previous group of views", call="turn_group(-1)"),
    *map(_action_that_opens, VIEWS.values()),
    Action("views.next_chart", "c", "Next chart of the view", "chart", "step(1)"),
    Action("views.previous_chart", "C", "Previous chart of the view", call="step(-1)"),
    Action("views.table", "v", "Show the chart's values as a table, or go back", "values"),
    Action("views.choose", "enter", "In the values, inspect the neuron or show the whole row", needs_focus=True),
    Action("views.pick", "space", "In a list of neurons, pick one to test", needs_focus=True),
    Action("views.save_group", "#", "Save the picked or listed neurons as a named group"),
    Action("views.known_only", "w", "Leave out the prompts that the model gets wrong", "known", "flip('known_only')"),
    Action("views.per_probability", "s", "Divide scores by the answer's probability", call="flip('per_probability')"),
    Action("views.absolute", "a", "Read t as a score, not as a share of the maximum", call="flip('absolute')"),
    Action("views.unequal", "U", "Keep pairs whose forms have different numbers of tokens", call="flip('unequal')"),
    Action("views.export", "x", "Export the view as CSV, JSON, SVG, PNG or PDF", "export"),
    Action("views.copy", "Y", "Copy the chart's values as CSV"),
    Action("views.measure", "m", "Measure overlap another way", "measure"),
    Action("views.pool", "B", "Line up the prompts' tokens by position, or by role"),
    Action("views.choose_models", "@", "Choose the models to set side by side"),
    Action("views.intervals", "b", "Show or hide the bars for spread and intervals", "spread"),
    Action("runs.pause", "p", "Pause or resume the run", "pause"),
    Action("runs.cancel", "K", "Cancel the run", "cancel"),
    Action("runs.retry", "A", "Retry the run's failed and unreached prompts", "retry"),
    Action("runs.details", "F enter", "Show an experiment's report, or why a run's prompts failed", "details"),
    Action("runs.stop_worker", "", "Stop the worker and free its memory"),
    Action("reproducer.reproduce", "R", "Test the paper's claims and write a report"),
    Action("main.ask", ":", "Ask about a prompt of your own", "ask"),
    *map(_action_that_starts, EXPERIMENTS.values()),
    Action("main.groups", "&", "Browse the named groups of neurons"),
    Action("main.edits", "W", "Edit the model: update a fact or erase a relation"),
    Action("main.settings", "M", "Choose the model, device and method", "model"),
    Action("main.pin", "", "Pin the model's name to its newest commit on the hub"),
    Action("main.history", "H", "Browse the history of past runs and tests", "history"),
    Action("main.back", "escape", "Leave an opened fact or a past run, or drop the picked neurons"),
    Action("main.zoom", "z", "Give the charts the whole screen, or go back"),
    Action("main.maximise", "Z", "Give the focused pane the whole screen, or go back"),
    Action("main.help", "?", "Help", "help"),
    Action("main.quit", "q", "Quit; runs go on in the background", "quit", "leave"),
    Action("history.open", "enter", "Open the run's views as they were, or its report", "open"),
    Action("history.search", "/", "Search the runs", "search"),
    Action("history.name", "n", "Name or annotate the run", "name"),
    Action("history.compare", "c", "Compare two runs: press it on each", "compare"),
    Action("history.again", "r", "Run it again", "run again"),
    Action("history.mark", "space", "Mark runs to export together", "mark"),
    Action("history.export", "x", "Export the run, or the marked runs, as one file", "export"),
    Action("history.import", "i", "Import a run", "import"),
    Action("history.delete", "d", "Delete the run", "delete"),
    Action("history.free", "f", "Free disk space", "free space"),
    Action("history.help", "?", "Help", "help"),
    Action("report.next_chart", "c right", "Next chart of the report", "chart", "step(1)"),
    Action("report.previous_chart", "C left", "Previous chart of the report", call="step(-1)"),
    Action("report.table", "v", "Show the values as a table, or go back", "values"),
    Action("report.choose", "enter", "Inspect the neuron, or show the whole row", "open"),
    Action("report.pick", "space", "Pick the neuron"),
    Action("report.test", "S", "Test the inspected or picked neurons", "test", call="job('intervention')"),
    Action(
        "report.text",
        "t",
        "Show the inspected or picked neurons on a text that you type",
        "text",
        call="job('activations')",
    ),
    Action("report.generate", "*", "Steer the inspected or picked neurons", call="job('generate')"),
    Action("report.scan", "$", "Scan texts for this model's examples", call="job('scan')"),
    Action("report.select", "^", "Select neurons by their activations in a scan", call="job('select')"),
    Action("report.save_group", "#", "Save these neurons as a named group"),
    Action("report.export", "x", "Export the report", "export"),
    Action("report.copy", "Y", "Copy the values as CSV"),
    Action("report.help", "?", "Help", "help"),
    Action("edits.update", "u", "Update a fact", "update a fact", call="job('update')"),
    Action("edits.erase", "e", "Erase a relation", "erase a relation", call="job('erase')"),
    Action("edits.use", "enter", "Use the edited model, or go back to the original", "use"),
    Action("edits.report", "r", "Show the edit's report", "report"),
    Action("edits.save", "s", "Save it as a Hugging Face folder", "save"),
    Action("edits.undo", "d", "Undo the edit", "undo"),
    Action("edits.help", "?", "Help", "help"),
    Action("groups.pick", "enter", "Pick the group's neurons, to test or steer", "pick"),
    Action("groups.note", "e", "Change the group's notes", "notes"),
    Action("groups.export", "x", "Export the group as CSV, or as a mask", "export"),
    Action("groups.delete", "d", "Delete the group", "delete"),
    Action("groups.help", "?", "Help", "help"),
)
BY_ID = {action.id: action for action in ACTIONS}


def actions_on(screen: str) -> list[Action]:
    return [action for action in ACTIONS if action.screen == screen]
