"""Tries a configuration on recent events, and finds the settings that would fix what is wrong."""
