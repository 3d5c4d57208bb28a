"""Links and clicks in and out, as files."""
