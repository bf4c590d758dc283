"""What is wrong with the daemon itself. An outage is logged once, and so is its end."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import NamedTuple

from monitor.core.errors import DatabaseUnavailable, MonitorError, Unavailable
from monitor.core.freshness import SideError

log = logging.getLogger(__name__)

_DATABASE, _READING = "The database", "Reading"
_SIDE_JOBS = ("send to ", "heartbeat", "watch", "tidy", "sweep")  # how their names begin
# How many seconds an error must last before it is logged.
_READ_ERROR_DELAY = 3
_FURTHER_ERROR_DELAY = 20


class _JobError(NamedTuple):
    subject: str  # the same for all the jobs that one outage fails
    text: str
    since: float


class Health:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._by_job: dict[str, _JobError] = {}
        self._logged: dict[str, set[str]] = {}  # the texts logged so far, for each subject that is failing
        self._has_read = False
        self._lock = Lock()

    @property
    def errors(self) -> list[str]:
        """One message for each subject that is failing."""
        with self._lock:
            by_subject = {error.subject: error.text for error in self._by_job.values()}
        return list(by_subject.values())

    @property
    def is_database_unavailable(self) -> bool:
        return _DATABASE in self._logged

    def is_failing(self, job: str) -> bool:
        return job in self._by_job

    @contextmanager
    def watching(self, job: str, survives: type[Exception] = Exception) -> Iterator[None]:
        """Records how the work inside ends, and swallows the exceptions that it `survives`."""
        try:
            yield
        except survives as error:
            self.failed(job, error)
        else:
            self.succeeded(job)

    def failed(self, job: str, error: Exception) -> None:
        expected = isinstance(error, MonitorError)
        text = str(error) if expected else f"The job {job!r} failed with {type(error).__name__}"
        subject, now = _subject(job, error), self._clock()
        if job.startswith(_SIDE_JOBS) and subject != _DATABASE:
            text = SideError(text)
        with self._lock:
            before = self._by_job.get(job)
            since = before.since if before and before.text == text else now
            self._by_job[job] = _JobError(subject, text, since)
            logged = self._logged.setdefault(subject, set())
            if text in logged or now - since < self._log_delay(subject):
                return
            logged.add(text)
        if isinstance(error, Unavailable):
            log.warning("%s", text, extra={"action": "waiting", "job": job})
        else:
            traceback = None if expected else error
            log.error("%s", text, exc_info=traceback, extra={"action": "job_failed", "job": job})

    def succeeded(self, job: str) -> None:
        with self._lock:
            if job == "read":
                self._has_read = True
            error = self._by_job.pop(job, None)
            if not error:
                return
            still_failing = {each.subject for each in self._by_job.values()}
            recovered = {
                subject: self._logged.pop(subject) for subject in self._logged.keys() - still_failing
            }
        for subject, logged in sorted(recovered.items()):
            if logged:
                log.info("%s works again", subject, extra={"action": "recovered", "job": job})

    def _log_delay(self, subject: str) -> float:
        """Returns how long an error must last to be logged."""
        if self._logged[subject]:
            # A server that stops or starts fails in several ways, which are all one outage.
            return math.inf if subject == _DATABASE else _FURTHER_ERROR_DELAY
        # A short break in reading is usual, as when a partition's leader moves.
        return _READ_ERROR_DELAY if subject == _READING and self._has_read else 0


def _subject(job: str, error: Exception) -> str:
    if isinstance(error, DatabaseUnavailable):
        return _DATABASE
    return _READING if job in ("read", "group") else f"The job {job!r}"
