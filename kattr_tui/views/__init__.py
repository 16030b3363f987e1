"""The chart pane and the pages that it draws."""
