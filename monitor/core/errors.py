"""Failures that are the user's to mend. Each message names the cause and the way out."""


class MonitorError(Exception):
    """The command cannot do its job."""


class UsageError(MonitorError):
    """The configuration or the arguments are wrong."""


class Unavailable(MonitorError):
    """A broker, registry or database is away. Nothing is lost by waiting for it."""


class DatabaseUnavailable(Unavailable):
    """The database is out of reach, locked or full."""


class StatementTimeout(DatabaseUnavailable):
    """The database has cancelled a statement, and rolled its transaction back."""
