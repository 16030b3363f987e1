"""The help: what matters where it is opened, and a search of the rest."""
