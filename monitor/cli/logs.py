"""The daemon's log, on standard error, for people or as JSON."""

import logging
import sys
import time

import msgspec

from monitor.cli.output import printable

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class _TextFormatter(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def formatMessage(self, record: logging.LogRecord) -> str:
        # Further lines are indented, so that no text in a message can pass for a log line of its own.
        return "\n    ".join(map(printable, super().formatMessage(record).split("\n")))


class _JsonFormatter(_TextFormatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {"time": self.formatTime(record, self.datefmt), "level": record.levelname.lower()}
        entry["message"] = record.getMessage()
        entry |= {name: value for name, value in vars(record).items() if name not in _STANDARD}
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return msgspec.json.encode(entry, enc_hook=str).decode()


class _StderrHandler(logging.Handler):
    """Looks the stream up each time, since a progress bar replaces it to keep its own line."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            print(self.format(record), file=sys.stderr, flush=True)
        except (OSError, ValueError):
            self.handleError(record)


def start(as_json: bool) -> None:
    handler = _StderrHandler()
    formatter = _JsonFormatter if as_json else _TextFormatter
    handler.setFormatter(formatter("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%dT%H:%M:%SZ"))
    # Libraries log every retry, and some log secrets. The monitor says what matters in its own words.
    logging.getLogger().addHandler(logging.NullHandler())
    logging.getLogger("monitor").addHandler(handler)
    logging.getLogger("monitor").setLevel(logging.INFO)
