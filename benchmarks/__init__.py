"""Measurements of speed and memory, each a ratio within one run. Run one with python -m benchmarks.NAME."""
