"""The help, which opens on a page for the current pane or dialog and can search all keys and terms."""
