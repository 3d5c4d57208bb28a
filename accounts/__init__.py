"""Who may call, in which workspace, and the record of what they changed."""
