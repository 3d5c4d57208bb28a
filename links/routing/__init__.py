"""From a code to a destination: routes, their caches, and rules."""
