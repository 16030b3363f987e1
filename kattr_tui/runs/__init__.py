"""The pane and dialogs that start runs and show their progress and history."""
