"""The schema and every SQL statement."""
