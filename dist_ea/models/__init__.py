"""Models. They know nothing of files or ranks."""
