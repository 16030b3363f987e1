"""What several test files share: tiny models, plain references, and ways to drive the app and processes."""
