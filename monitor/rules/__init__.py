"""The rules: counts in, signals out. They do no I/O and read no clock."""
