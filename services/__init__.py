"""What a caller can do. Each call takes the caller, and checks access itself."""
