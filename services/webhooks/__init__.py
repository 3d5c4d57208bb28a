"""Pushing a workspace's events to its own servers."""
