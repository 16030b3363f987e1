"""The arithmetic of an update at the subject: which neurons carry it, and what they must add."""
