"""Other shorteners' APIs, as translations onto the services."""
