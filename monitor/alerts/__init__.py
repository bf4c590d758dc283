"""Rules, the life of an alert, its wording and its channels."""
