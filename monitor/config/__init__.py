"""The configuration: what each key means, and how the file is read."""

from monitor.config.models import Model
from monitor.config.root import Config

__all__ = ["Config", "Model"]
