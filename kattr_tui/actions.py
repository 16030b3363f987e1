"""Everything that the main screen can do. Keys, help, footer and palette all come from this list."""

from dataclasses import dataclass

from kattr.engine.analysis.views import VIEWS


@dataclass(frozen=True)
class Action:
    pane: str  # the id of the widget whose action this is
    name: str
    keys: tuple[str, ...]
    title: str
    hint: str = ""  # in the footer, while its pane has focus
    always_hinted: bool = False
    needs_focus: bool = False

    @property
    def shown_keys(self) -> str:
        return " ".join(_KEY_LABELS.get(key, key) for key in self.keys)


_KEY_LABELS = {
    "left": "←",
    "right": "→",
    "shift+left": "shift ←",
    "shift+right": "shift →",
    "left_square_bracket": "[",
    "right_square_bracket": "]",
    "question_mark": "?",
    "slash": "/",
    "escape": "esc",
}
VIEW_KEYS = {name: "=" if view.experiment else str(place) for place, (name, view) in enumerate(VIEWS.items(), 1)}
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
}

# Where panes share a key, the focused one takes it; otherwise the first listed does.
ACTIONS = (
    Action("sets", "run", ("r",), "Score the marked sets and the one under the cursor", "r run", True),
    Action("sets", "mark", ("space",), "Mark or unmark a set for the charts", "space mark"),
    Action("sets", "only", ("o",), "Mark only this set"),
    Action("sets", "examples", ("0",), "Mark the view's built-in examples"),
    Action("sets", "new", ("n",), "New set", "n new"),
    Action("sets", "import", ("i",), "Import sets from a file or folder", "i import"),
    Action("sets", "edit", ("e",), "Rename, tag or describe the set", "e edit"),
    Action("sets", "editor", ("E",), "Open the set in $EDITOR"),
    Action("sets", "template", ("T",), "Build a set from templates"),
    Action("sets", "fetch", ("I",), "Download a public data set"),
    Action("sets", "export", ("X",), "Export the set to a file"),
    Action("sets", "duplicate", ("y",), "Duplicate the set"),
    Action("sets", "delete", ("d",), "Delete the set", needs_focus=True),
    Action("sets", "filter", ("slash",), "Filter the sets", "/ filter"),
    Action("sets", "undo", ("u",), "Undo the last change to sets or prompts"),
    Action("sets", "redo", ("ctrl+r",), "Redo it"),
    Action("prompts", "new", ("n", "N"), "New prompt", "n new"),
    Action("prompts", "edit", ("e",), "Edit the prompt", "e edit"),
    Action("prompts", "new(True)", ("t",), "Try a prompt on the model while you write it", "t try"),
    Action("prompts", "paste", ("P",), "Paste many prompts", "P paste"),
    Action("prompts", "duplicate", ("y",), "Duplicate the prompt"),
    Action("prompts", "delete", ("d",), "Delete the prompt", needs_focus=True),
    Action("prompts", "filter", ("slash",), "Search the prompts", "/ search"),
    Action("prompts", "details", ("enter",), "Show a prompt's tokens, rank and predictions", "enter details"),
    Action("views", "move_t(5)", ("right", "l"), "Raise the threshold t", "←→ t", True),
    Action("views", "move_t(-5)", ("left", "h"), "Lower the threshold t"),
    Action("views", "move_t(1)", ("shift+right",), "Raise t a little"),
    Action("views", "move_t(-1)", ("shift+left",), "Lower t a little"),
    Action(
        "views", "move_p(10)", ("right_square_bracket",), "Raise P, the share of prompts that must agree", "[] P", True
    ),
    Action("views", "move_p(-10)", ("left_square_bracket",), "Lower P"),
    *(
        Action("views", f"open('{view.name}')", (VIEW_KEYS[view.name],), f"{view.name.title()}: {view.question}")
        for view in VIEWS.values()
    ),
    Action("views", "step(1)", ("c",), "Next chart of the view", "c chart", True),
    Action("views", "step(-1)", ("C",), "Previous chart of the view"),
    Action("views", "table", ("v",), "Show the chart's values as a table, or go back", "v values", True),
    Action("views", "choose", ("enter",), "In the values, inspect the neuron or show the whole row", needs_focus=True),
    Action("views", "pick", ("space",), "In a list of neurons, pick one to test", needs_focus=True),
    Action("views", "flip('known_only')", ("w",), "Leave out the prompts that the model gets wrong", "w known"),
    Action("views", "flip('per_probability')", ("s",), "Divide scores by the answer's probability"),
    Action("views", "flip('absolute')", ("a",), "Read t as a score, not as a share of the maximum"),
    Action("views", "flip('unequal')", ("U",), "Keep pairs whose forms have different numbers of tokens"),
    Action("views", "export", ("x",), "Export the view as CSV, JSON, SVG, PNG or PDF", "x export"),
    Action("views", "measure", ("m",), "Measure overlap another way", "m measure"),
    Action("views", "intervals", ("b",), "Show or hide the bars for spread and intervals", "b spread"),
    Action("runs", "pause", ("p",), "Pause or resume the run", "p pause"),
    Action("runs", "cancel", ("K",), "Cancel the run", "K cancel"),
    Action("runs", "retry", ("A",), "Retry the run's failed and unreached prompts", "A retry"),
    Action(
        "runs", "details", ("enter", "F"), "Show an experiment's report, or why a run's prompts failed", "enter details"
    ),
    Action("runs", "stop_worker", (), "Stop the worker and free its memory"),
    Action("reproducer", "reproduce", ("R",), "Test the paper's claims and write a report"),
    Action("main", "test", ("S",), "Suppress or amplify neurons, or chart their faithfulness"),
    Action("main", "inspect", (".",), "Inspect a neuron by its number"),
    Action("main", "edits", ("W",), "Edit the model: update a fact or erase a relation"),
    Action("main", "settings", ("M",), "Choose the model, device and method"),
    Action("main", "history", ("H",), "Browse past runs"),
    Action("main", "back", ("escape",), "Leave a past run for today's sets"),
    Action("main", "zoom", ("z",), "Give the charts the whole screen, or go back", "z zoom"),
    Action("main", "help", ("question_mark",), "Help"),
    Action("main", "leave", ("q",), "Quit; runs go on in the background"),
)


HISTORY_ACTIONS = (
    Action("history", "open", ("enter",), "Open the run's views as they were", "enter open"),
    Action("history", "search", ("slash",), "Search the runs", "/ search"),
    Action("history", "name", ("n",), "Name or annotate the run", "n name"),
    Action("history", "compare", ("c",), "Compare two runs: press it on each", "c compare"),
    Action("history", "again", ("r",), "Run it again", "r run again"),
    Action("history", "export", ("x",), "Export the run as one file", "x export"),
    Action("history", "import", ("i",), "Import a run", "i import"),
    Action("history", "delete", ("d",), "Delete the run", "d delete"),
    Action("history", "free", ("f",), "Free disk space", "f free space"),
)
REPORT_ACTIONS = (
    Action("report", "step(1)", ("c", "right"), "Next chart of the report", "c chart"),
    Action("report", "step(-1)", ("C", "left"), "Previous chart of the report"),
    Action("report", "table", ("v",), "Show the values as a table, or go back", "v values"),
    Action("report", "choose", ("enter",), "Inspect the neuron, or show the whole row", "enter open"),
    Action("report", "pick", ("space",), "Pick the neuron"),
    Action("report", "test", ("S",), "Test the inspected or picked neurons", "S test"),
    Action("report", "export", ("x",), "Export the report", "x export"),
)
EDIT_ACTIONS = (
    Action("edits", "update", ("u",), "Update a fact", "u update a fact"),
    Action("edits", "erase", ("e",), "Erase a relation", "e erase a relation"),
    Action("edits", "use", ("enter",), "Use the edited model, or go back to the original", "enter use"),
    Action("edits", "report", ("r",), "Show the edit's report", "r report"),
    Action("edits", "save", ("s",), "Save it as a Hugging Face folder", "s save"),
    Action("edits", "undo", ("d",), "Undo the edit", "d undo"),
)
ALL_ACTIONS = ACTIONS + HISTORY_ACTIONS + REPORT_ACTIONS + EDIT_ACTIONS


def action_for(key: str, focused_pane: str | None) -> Action | None:
    candidates = [action for action in ACTIONS if key in action.keys]
    own = [action for action in candidates if action.pane == focused_pane]
    return next(iter(own + [action for action in candidates if not action.needs_focus]), None)
