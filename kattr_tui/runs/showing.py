"""The message that asks the app to show a run."""

from textual.message import Message

from kattr.engine.records.runs import Run


class ShowRun(Message):
    """An experiment opens as its report, and a run that scored prompts as its views."""

    def __init__(self, run: Run, is_new: bool = False) -> None:
        super().__init__()
        self.run = run
        self.is_new = is_new  # whether the user has just started it
