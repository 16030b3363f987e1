"""Looks at a workspace that another host may have open, without waiting for it."""

from kattr.engine.records.workers import WorkspaceProgress
from kattr.engine.workspace.progress_file import progress_of, read_progress
from kattr.engine.workspace.workspace import Workspace, workspace_folder
from kattr.store.presence import InUseElsewhere, host_in_use


def is_at_hand(given: str | None) -> bool:
    """Whether the workspace exists, and would open without waiting for another host."""
    folder = workspace_folder(given)
    return folder.is_dir() and not host_in_use(folder)


def latest_progress(given: str | None, most_failures: int) -> tuple[WorkspaceProgress, bool]:
    """Returns the workspace's progress, and whether another host has the workspace and wrote it."""
    folder = workspace_folder(given)
    host = host_in_use(folder)
    if host is None:
        try:
            return progress_of(Workspace(folder).store, most_failures), False
        except InUseElsewhere as error:  # it came just now
            host = error.host
    return read_progress(folder, host), True
