"""The order of the examinations."""

from collections.abc import Iterator
from contextlib import ExitStack
from math import ceil
from typing import NamedTuple

from monitor.check import clocks, decoding, fields, files, formats, ids, labels, services, topics
from monitor.check.sample import SampledSource
from monitor.check.setup import CheckResult, Level, Setup, lines
from monitor.config import Config
from monitor.config.sources import Source
from monitor.core.errors import MonitorError
from monitor.core.times import DAY, format_duration
from monitor.decode import Decoder
from monitor.sources.kafka.topics import DEFAULT_TOPICS


class Report(NamedTuple):
    findings: list[CheckResult]
    fix: str  # all the fixes that were tried on the sample, as lines to paste

    @property
    def ok(self) -> bool:
        return all(finding.level is not Level.PROBLEM for finding in self.findings)


def check(config: Config, now: float, *, offline: bool = False, notify: bool = False) -> Report:
    """Examines the set-up, and writes nothing. Offline, it also contacts nothing and reads no events."""
    sources = config.sources or [Source(topic=name) for name in DEFAULT_TOPICS]
    setup = Setup(config, [SampledSource(source, config, now) for source in sources])
    findings = list(_configuration(setup))
    if Report(findings, "").ok and not offline:
        with ExitStack() as opened:
            findings += [*topics.sample_topics(setup), *files.sample_watched(setup, opened), *_events(setup)]
    findings += [*services.examine_database(config, offline), *services.examine_channels(config, notify, now)]
    return Report(findings, setup.fixes())


def _configuration(setup: Setup) -> Iterator[CheckResult]:
    try:
        setup.config.check_partitioning()
        for stream in setup.streams:
            Decoder(stream.source, setup.config)  # a format may need a package that is not installed
    except MonitorError as error:
        yield CheckResult(Level.PROBLEM, "configuration", "Configuration", str(error))
    else:
        yield CheckResult(Level.OK, "configuration", "Configuration", "it is valid")
    yield from _settling(setup.config)


def _settling(config: Config) -> Iterator[CheckResult]:
    for name in config.models:
        model = config.model(name)
        if model.settle is None and model.default_outcome is not None:
            text = (
                "`default_outcome` is never counted without `settle`, which says how long to wait for a label"
            )
            yield CheckResult(Level.WARNING, "settle", name, text)
        elif model.settle and model.settle > config.horizon:
            text = (
                f"it waits {format_duration(model.settle)} to settle, but a label that comes after "
                f"the horizon of {format_duration(config.horizon)} is not counted"
            )
            enough = lines({"horizon": f"{ceil(1.25 * model.settle / DAY)}d"})
            yield CheckResult(Level.WARNING, "settle", name, text, enough)


def _events(setup: Setup) -> Iterator[CheckResult]:
    """Examines events from the outside inwards, since each fault hides those after it."""
    for examination in (
        formats.examine,
        fields.examine,
        ids.examine,
        clocks.examine_zones,
        fields.examine_stated,
        labels.examine,
        decoding.examine,
        clocks.examine_delays,
        services.examine_disk,
    ):
        yield from examination(setup)
