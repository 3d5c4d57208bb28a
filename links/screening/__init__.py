"""Harmful destinations: lists of them, the sweep, and reports from visitors."""
