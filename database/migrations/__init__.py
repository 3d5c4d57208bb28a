"""Alembic migrations of the link database."""
