"""The prompt sets and their prompts."""
