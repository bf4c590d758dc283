"""Options for kafka-python."""

from typing import Any

KafkaOptions = dict[str, Any]
