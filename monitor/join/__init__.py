"""The pairing rule and its index: events in, changes to the counts out."""
