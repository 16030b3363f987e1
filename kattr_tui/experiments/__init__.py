"""The dialogs that start experiments, show their reports, and manage edits and groups of neurons."""
