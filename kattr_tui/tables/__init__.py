"""Draws tables as terminal text."""
