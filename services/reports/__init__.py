"""Questions to the click history."""
