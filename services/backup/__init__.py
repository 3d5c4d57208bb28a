"""A whole install as one file, and back."""
