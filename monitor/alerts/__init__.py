"""The life of an alert, its diagnosis and its incident. Nothing here does I/O or reads a clock."""
