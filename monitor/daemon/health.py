"""What is wrong with the daemon itself. Each trouble is logged once, and so is its end."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import NamedTuple

from monitor.core.errors import DatabaseUnavailable, MonitorError, Unavailable

log = logging.getLogger(__name__)

_DATABASE, _READING = "The database", "Reading"


class _Failure(NamedTuple):
    subject: str  # the same for all the jobs that one outage fails
    text: str
    since: float


class Health:
    def __init__(self) -> None:
        self._by_job: dict[str, _Failure] = {}
        self._said: dict[str, set[str]] = {}  # by subject
        self._has_read = False
        self._lock = Lock()

    @property
    def errors(self) -> list[str]:
        with self._lock:
            return list({failure.subject: failure.text for failure in self._by_job.values()}.values())

    @property
    def is_database_unavailable(self) -> bool:
        return _DATABASE in self._said

    def is_failing(self, job: str) -> bool:
        return job in self._by_job

    @contextmanager
    def watching(self, job: str, survives: type[Exception] = Exception) -> Iterator[None]:
        """Notes how the work inside ends, and swallows the failures that it survives."""
        try:
            yield
        except survives as error:
            self.failed(job, error)
        else:
            self.succeeded(job)

    def failed(self, job: str, error: Exception) -> None:
        expected = isinstance(error, MonitorError)
        text = str(error) if expected else f"The job {job!r} failed with {type(error).__name__}"
        with self._lock:
            before = self._by_job.get(job)
            since = before.since if before and before.text == text else time.monotonic()
            self._by_job[job] = failure = _Failure(_subject(job, error), text, since)
            said = self._said.setdefault(failure.subject, set())
            if is_news := text not in said and time.monotonic() - since >= self._wait(failure, bool(said)):
                said.add(text)
        if is_news and isinstance(error, Unavailable):
            log.warning("%s", text, extra={"action": "waiting", "job": job})
        elif is_news:
            log.error("%s", text, exc_info=not expected and error, extra={"action": "job_failed", "job": job})

    def succeeded(self, job: str) -> None:
        with self._lock:
            self._has_read |= job == "read"
            if not self._by_job.pop(job, None):
                return
            over = self._said.keys() - {failure.subject for failure in self._by_job.values()}
            told = [subject for subject in sorted(over) if self._said.pop(subject)]
        for subject in told:
            log.info("%s works again", subject, extra={"action": "recovered", "job": job})

    def _wait(self, failure: _Failure, is_second: bool) -> float:
        """How long a cause must last to be logged. A server that stops or starts fails in several ways."""
        if is_second:
            return math.inf if failure.subject == _DATABASE else 20
        return 3 if failure.subject == _READING and self._has_read else 0


def _subject(job: str, error: Exception) -> str:
    if isinstance(error, DatabaseUnavailable):
        return _DATABASE
    return _READING if job in ("read", "group") else f"The job {job!r}"
