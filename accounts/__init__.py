"""Who may call: keys and sessions."""
