"""Finding, loading and running models, with one adapter per architecture."""
