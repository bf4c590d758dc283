"""Kafka and files in, columns of events out."""
