"""One workspace: its stored scores, its workers and its run files."""
