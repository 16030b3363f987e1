"""Draws chart data as terminal text."""
