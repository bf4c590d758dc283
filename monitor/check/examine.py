"""The order of the examinations."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

from monitor.check import clocks, decoding, fields, files, formats, ids, services, spelling, topics
from monitor.check.finding import Finding, Level
from monitor.check.setup import Setup
from monitor.check.stream import Stream
from monitor.config import Config
from monitor.config.sources import Source
from monitor.errors import MonitorError
from monitor.ingest.decode import Decoder
from monitor.ingest.kafka.topics import DEFAULT_TOPICS


class Report(NamedTuple):
    findings: list[Finding]
    mend: str  # all the mends that were tried on the sample, as lines to paste

    @property
    def ok(self) -> bool:
        return all(finding.level is not Level.PROBLEM for finding in self.findings)


def check(config: Config, now: float, *, offline: bool = False, notify: bool = False) -> Report:
    """Writes nothing. Offline, it also contacts nothing and reads no events."""
    sources = config.sources or [Source(topic=name) for name in DEFAULT_TOPICS]
    setup = Setup(config, [Stream(source, config, now) for source in sources])
    findings = list(_configuration(setup))
    if Report(findings, "").ok and not offline:
        with ExitStack() as opened:
            findings += [*topics.sample_topics(setup), *files.sample_watched(setup, opened), *_events(setup)]
    findings += [*services.examine_database(config, offline), *services.examine_channels(config, notify, now)]
    return Report(findings, setup.mended())


def _configuration(setup: Setup) -> Iterator[Finding]:
    try:
        for stream in setup.streams:
            Decoder(stream.source, setup.config)  # a format may need a package that is not installed
    except MonitorError as error:
        yield Finding(Level.PROBLEM, "configuration", "Configuration", str(error))
    else:
        yield Finding(Level.OK, "configuration", "Configuration", "it is valid")


def _events(setup: Setup) -> Iterator[Finding]:
    """From the outside of an event inwards, since each fault hides those after it."""
    for examination in (
        formats.examine,
        fields.examine,
        ids.examine,
        clocks.examine_zones,
        fields.examine_times,
        fields.examine_stated,
        spelling.examine,
        decoding.examine,
        clocks.examine_delays,
        services.examine_disk,
    ):
        yield from examination(setup)
