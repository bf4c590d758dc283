"""Where alerts go."""

from monitor.config.values import Settings


class Channel(Settings):
    type: str
    url: str
