"""Runs: their progress and their history."""
