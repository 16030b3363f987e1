"""Experiments on plain text: a scan, activations on typed text, selection by activation, and steering."""
