"""Hands a file to the user's editor."""

import os
import shlex
import subprocess
from pathlib import Path

from kattr.prompts.errors import KattrError


def run_editor(path: Path) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        code = subprocess.run([*shlex.split(editor), path], check=False).returncode
        problem = f"The editor exited with code {code}, so nothing was applied." if code else ""
    except (OSError, ValueError) as error:
        problem = f"Could not start the editor '{editor}': {error}. Set $EDITOR."
    if problem:
        raise KattrError(problem)
