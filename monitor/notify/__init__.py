"""Takes notifications from the outbox to their channels. It knows nothing of rules."""
