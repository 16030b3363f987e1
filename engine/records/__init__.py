"""The plain values that every part shares. None of them knows of torch or of the store."""
