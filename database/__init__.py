"""The link database on SQLite or PostgreSQL: its adapter, tables and migrations."""
