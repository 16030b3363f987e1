"""Tables as terminal text."""
