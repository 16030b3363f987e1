"""A view or an experiment as rows, a file or a figure."""
