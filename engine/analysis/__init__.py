"""Pure functions from stored scores to tables and chart data."""
