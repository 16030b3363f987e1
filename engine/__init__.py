"""Scoring and analysis."""
