"""Experiments that change the model and measure what happens. Only the worker imports these."""
