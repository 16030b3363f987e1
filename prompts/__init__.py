"""Prompt sets: their types, their file formats and the built-in ones."""
