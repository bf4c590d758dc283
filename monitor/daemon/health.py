"""What is wrong with the daemon itself. Each trouble is logged once, and so is its end."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import NamedTuple

from monitor.errors import DatabaseAway, MonitorError, Unavailable

log = logging.getLogger(__name__)


class _Trouble(NamedTuple):
    subject: str  # the same for all the jobs that one outage fails
    text: str


class Health:
    def __init__(self) -> None:
        self._by_job: dict[str, _Trouble] = {}
        self._lock = Lock()

    @property
    def troubles(self) -> list[str]:
        with self._lock:
            return list({trouble.subject: trouble.text for trouble in self._by_job.values()}.values())

    def ails(self, job: str) -> bool:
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
        trouble = _Trouble("database" if isinstance(error, DatabaseAway) else text, text)
        with self._lock:
            is_new = all(other.subject != trouble.subject for other in self._by_job.values())
            self._by_job[job] = trouble
        if is_new and isinstance(error, Unavailable):
            log.warning("%s", text, extra={"action": "waiting", "job": job})
        elif is_new:
            log.error("%s", text, exc_info=not expected and error, extra={"action": "job_failed", "job": job})

    def succeeded(self, job: str) -> None:
        with self._lock:
            ended = self._by_job.pop(job, None)
            over = ended and all(other.subject != ended.subject for other in self._by_job.values())
        if ended and over:
            what = "The database" if ended.subject == "database" else f"The job {job!r}"
            log.info("%s works again", what, extra={"action": "recovered", "job": job})
