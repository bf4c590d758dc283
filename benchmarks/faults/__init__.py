"""Real workers, Kafka and databases under faults, judged by a batch computation over the same events."""
