"""From questions to scores. `scorer` is the way in, and nothing here knows of the store."""
