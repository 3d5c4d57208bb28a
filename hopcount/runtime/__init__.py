"""Running an install: its back ends, its roles and their supervisor."""
