"""One workspace: its stored scores, its workers, its run files and its health."""
