"""Drawing chart data as terminal text."""
