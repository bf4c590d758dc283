"""Answers read from the database alone, which the commands, the API and the pages share."""
