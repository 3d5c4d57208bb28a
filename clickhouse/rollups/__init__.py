"""Sums of the hits that keep large reports quick. A reader checks them, so they are never stale."""
