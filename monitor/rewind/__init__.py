"""Takes back what was read since some time, so that the daemon reads it again under mended settings."""

from monitor.rewind.undo import Rewound, rewind

__all__ = ["Rewound", "rewind"]
