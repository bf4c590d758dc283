"""Kafka as a source: `source` plans what to read, `reader` fetches and decodes it, `cluster` asks."""
