"""The workspace database. All SQL lives here."""
