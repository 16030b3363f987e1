"""Starting experiments, reading their reports, and managing edits."""
