"""The commands of `hopcount`. Each imports what it needs when it runs, to start quickly."""
