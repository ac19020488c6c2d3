"""`tune`, and its race between settings."""
