"""Everything that the app can do. The menu, keys, help, footer, palette and config file all come from this list."""

from dataclasses import dataclass
from typing import Any

from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.experiments.job import Job
from kattr.engine.records.options import Neurons, Sets, Texts
from kattr.engine.views import TABS
from kattr.engine.views.view import View


@dataclass(frozen=True)
class Action:
    id: str  # OWNER.NAME, as in the config file
    title: str  # its label, and perhaps a colon and what it does
    things: str = ""  # the pages of the menu that list it, with spaces between
    keys: str = ""  # the defaults, with spaces between
    hint: str = ""  # what the footer and the help say beside its key
    call: tuple[Any, ...] = ()  # its owner's method and the arguments, if the method is not named as in the id
    needs_focus: bool = False  # whether its key works only while its owner has the focus

    @property
    def owner(self) -> str:
        return self.id.partition(".")[0]

    @property
    def method(self) -> str:
        return self.call[0] if self.call else self.id.partition(".")[2]

    @property
    def label(self) -> str:
        return self.title.partition(":")[0]


# The pages of the menu. Each has the actions for one kind of thing.
THINGS = ("Set", "Prompt", "Neurons", "Chart", "Run", "Group", "Edit", "More")
OWNERS = {
    "sets": "Prompt sets",
    "prompts": "Prompts",
    "views": "Charts and reports",
    "runs": "Runs",
    "reproducer": "The paper",
    "main": "Everywhere",
    "history": "In the history",
    "edits": "In the edits",
    "groups": "In the groups of neurons",
}
DIALOGS = ("history", "edits", "groups")

# Only these experiments have a key, with its hint. The menu has them all.
_JOB_KEYS = {"intervention": ("s", "test"), "generate": ("t", "steer"), "inspection": (".", "inspect")}
_JOB_IDS = {"intervention": "test", "inspection": "inspect"}


def _things_taken_by(job: Job[Any]) -> str:
    """Returns the pages of the menu on which a job belongs, going by its fields."""
    fields = job.spec.fields().values()
    neurons = [each for each in fields if each.type == Neurons]
    needs_neurons = any(each.is_required or each.option.usual for each in neurons)
    things = []
    if not needs_neurons and any(each.type in (Sets, Texts) and each.option.argument for each in fields):
        things.append("Set")
    if any(each.name in ("prompt", "text") for each in fields):
        things.append("Prompt")
    if neurons:
        things.append("Neurons")
    return " ".join(things) or "More"


def _action_that_starts(job: Job[Any]) -> Action:
    name = _JOB_IDS.get(job.name, job.name)
    keys, hint = _JOB_KEYS.get(job.name, ("", ""))
    return Action(f"main.{name}", job.summary.rstrip("."), _things_taken_by(job), keys, hint, ("job", job.name))


def _action_that_opens(view: View) -> Action:
    """A tab's first view has the tab's number as its key."""
    keys = str([*TABS].index(view.tab) + 1) if view == TABS[view.tab][0] else ""
    return Action(f"views.{view.name}", f"{view.name.title()}: {view.question}", "", keys, "tab", ("open", view.name))


# Where owners share a key, the focused one takes it; otherwise the first listed does.
ACTIONS = (
    Action("sets.run", "Score: the marked sets, and the cursor's", "Set", "r", "score"),
    Action("sets.run_with", "Score with other settings: for this run only", "Set"),
    Action("sets.rescore", "Rescore: by the auto rule, after the quick one", "Set"),
    Action("main.menu", "Open the menu of actions", "", "a", "actions"),
    Action("main.ask", "Ask: about a prompt of your own", "Prompt More", ":", "ask"),
    Action("main.settings", "Choose the model: with its device and settings", "More", "m", "model"),
    Action("main.history", "Browse the history: of runs and experiments", "More", "h", "history"),
    *map(_action_that_starts, EXPERIMENTS.values()),
    Action("views.save_group", "Save as a group: the picked neurons, or the top N", "Neurons", "S", "save neurons"),
    Action("sets.mark", "Mark or unmark: the set, for the charts", "Set", "space", "mark or pick"),
    Action("sets.only", "Mark only this set", "Set", "enter", "open", needs_focus=True),
    Action("sets.new", "New set", "More", "n", "new set"),
    Action("sets.import", "Import sets: from a file or folder", "More", "i", "import"),
    Action("sets.fetch", "Download a public data set", "More"),
    Action("sets.template", "Build a set from templates", "More"),
    Action("sets.edit", "Rename or describe: the set, or change its tags", "Set", "e", "edit"),
    Action("sets.editor", "Open in $EDITOR", "Set"),
    Action("sets.parts", "Filter or split: by a field, or by what the model knows or replies", "Set"),
    Action("sets.twins", "Make twins: in a copy, by swapping the facts' subjects", "Set"),
    Action("sets.export", "Export the set", "Set"),
    Action("sets.duplicate", "Duplicate or keep: the set, also one of a past run", "Set"),
    Action("sets.copy", "Copy the set's name", "Set", needs_focus=True),
    Action("sets.delete", "Delete the set", "Set", "d", "delete", needs_focus=True),
    Action("sets.filter", "Search the sets", "", "/", "search"),
    Action("sets.undo", "Undo: the last change to sets or prompts", "More", "u", "undo"),
    Action("sets.redo", "Redo", "More"),
    Action("sets.fold", "Fold this heading: or open it", "More"),
    Action("sets.fold_all", "Open all headings: or fold them", "More"),
    Action("prompts.details", "Show details: its tokens, rank and predictions", "Prompt", "enter", "open", (), True),
    Action("prompts.new", "New prompt", "Prompt", "n", "new prompt"),
    Action("prompts.edit", "Edit the prompt: with the model's answers beside it", "Prompt", "e", "edit"),
    Action("prompts.paste", "Paste many prompts", "Prompt"),
    Action("prompts.duplicate", "Duplicate the prompt", "Prompt"),
    Action("prompts.copy", "Copy the prompt", "Prompt", needs_focus=True),
    Action("prompts.delete", "Delete the prompt", "Prompt", "d", "delete", needs_focus=True),
    Action("prompts.filter", "Search the prompts", "", "/", "search"),
    *(_action_that_opens(view) for views in TABS.values() for view in views),
    Action("views.previous_view", "Previous view", "", "<", "view", ("turn", -1)),
    Action("views.next_view", "Next view", "", ">", "view", ("turn", 1)),
    Action("views.next_chart", "Next chart", "", "c", "chart", ("step", 1)),
    Action("views.previous_chart", "Previous chart", "", "C", "chart", ("step", -1)),
    Action("views.lower_t", "Lower the threshold t", "", "left", "threshold", ("move_t", -5)),
    Action("views.raise_t", "Raise the threshold t", "", "right", "threshold", ("move_t", 5)),
    Action("views.lower_t_a_little", "Lower t a little", "", "shift+left", "finely", ("move_t", -1)),
    Action("views.raise_t_a_little", "Raise t a little", "", "shift+right", "finely", ("move_t", 1)),
    Action("views.lower_p", "Lower P", "", "[", "agreement P", ("move_p", -10)),
    Action("views.raise_p", "Raise P: the share of prompts that must agree", "", "]", "agreement P", ("move_p", 10)),
    Action("views.table", "List the values: as a table, or go back", "Chart Neurons", "v", "values"),
    Action("views.choose", "Open the row: inspect its neuron, or show all of it", "", "enter", "open", (), True),
    Action("views.pick", "Pick or unpick: the neuron under the cursor", "Neurons", "space", "mark or pick", (), True),
    Action("views.export", "Export: as a figure, CSV or JSON", "Chart", "x", "export"),
    Action("views.notes", "Read the answer and notes: in full", "Chart"),
    Action("views.copy", "Copy the values: as CSV", "Chart"),
    Action("views.other_scores", "Show other scores: those under other settings", "Chart", "o", "other scores"),
    Action("sets.examples", "Mark the view's examples: or the earlier sets again", "Chart", "0", "examples"),
    Action("views.known_only", "Known only: leave out what the model gets wrong", "Chart", call=("flip", "known_only")),
    Action("views.per_probability", "Divide by p: the answer's probability", "Chart", call=("flip", "per_probability")),
    Action("views.absolute", "Absolute threshold: read t as a score", "Chart", call=("flip", "absolute")),
    Action("views.unequal", "Unequal pairs: keep forms of different lengths", "Chart", call=("flip", "unequal")),
    Action("views.measure", "Measure overlap another way", "Chart"),
    Action("views.pool", "Line up tokens: by position, or by role", "Chart"),
    Action("views.choose_models", "Choose models: to set side by side", "Chart"),
    Action("views.intervals", "Intervals: show or hide their bars", "Chart"),
    Action("history.open", "Open: its views as they were, or its report", "Run", "enter", "open"),
    Action("runs.details", "Show details: its report, or why prompts failed", "Run", "enter", "open", (), True),
    Action("runs.again", "Again: with another model or any other change", "Run", "r", "run again", needs_focus=True),
    Action("runs.pause", "Pause or resume", "Run"),
    Action("runs.cancel", "Cancel the run", "Run"),
    Action("runs.retry", "Retry: its failed and unreached prompts", "Run"),
    Action("runs.name", "Name or annotate", "Run"),
    Action("runs.methods", "Methods: a paragraph for a paper", "Run"),
    Action("runs.script", "Write a script: that repeats it in a fresh workspace", "Run"),
    Action("runs.export", "Export the run: or the marked runs, as one file", "Run"),
    Action("runs.delete", "Delete the run", "Run", "d", "delete", needs_focus=True),
    Action("main.groups", "Browse the groups: of saved neurons", "Neurons More"),
    Action("main.edits", "Browse the edits: of the model", "More"),
    Action("reproducer.reproduce", "Test the paper's claims: in a report with its figures", "More"),
    Action("main.pin", "Pin the model: to its newest commit on the hub", "More"),
    Action("runs.stop_worker", "Stop the worker: to free its memory", "More"),
    Action("main.zoom", "Zoom: give the charts the whole screen, or go back", "Chart", "z", "zoom"),
    Action("main.maximise", "Maximise or restore: the pane in focus", "More"),
    Action("main.back", "Go back: leave an opened fact or run, or drop the picked neurons", "", "escape", "back"),
    Action("main.help", "Help", "", "?", "help"),
    Action("main.quit", "Quit: runs go on in the background", "", "q", "quit", ("leave",)),
    Action("history.search", "Search the runs", "", "/", "search"),
    Action("history.mark", "Mark: runs to compare, export or script together", "Run", "space", "mark"),
    Action("history.compare", "Compare two runs: the marked one and this", "Run", "c", "compare"),
    Action("history.import", "Import runs: from a file", "More", "i", "import"),
    Action("history.free", "Free disk space", "More"),
    Action("edits.use", "Use the edited model: or go back to the original", "Edit", "enter", "use"),
    Action("edits.report", "Show the edit's report", "Edit"),
    Action("edits.save", "Save as a folder: that transformers loads", "Edit"),
    Action("edits.undo", "Undo the edit", "Edit", "d", "undo"),
    Action("groups.pick", "Pick its neurons: to test or steer", "Group", "enter", "pick"),
    Action("groups.note", "Change its notes", "Group"),
    Action("groups.export", "Export the group: as CSV, or as a mask", "Group"),
    Action("groups.save", "Save the model as a folder: with these neurons zeroed or scaled", "Group"),
    Action("groups.delete", "Delete the group", "Group", "d", "delete"),
)
BY_ID = {action.id: action for action in ACTIONS}
