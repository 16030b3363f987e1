"""The detached process that claims work, scores it and stores the results."""
