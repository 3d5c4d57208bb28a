"""The link itself: its codes and destinations, and how it is stored and found."""
