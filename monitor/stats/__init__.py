"""Statistics of confusion matrices and scores. Nothing here reads a database or a clock."""
