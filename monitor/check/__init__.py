"""Tries a configuration on recent events, and finds the settings that would mend what is wrong."""
