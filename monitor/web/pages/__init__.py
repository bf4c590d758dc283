"""The dashboard, and the report that is made from the same templates."""
