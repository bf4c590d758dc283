"""Counts in, findings out: has a series' MCC dropped, or become undefined? See docs/detection.md."""

from monitor.stats.drift.detector import Detector
from monitor.stats.drift.findings import Change, Finding, Rule
from monitor.stats.drift.status import Stage, Status, read_status

__all__ = ["Change", "Detector", "Finding", "Rule", "Stage", "Status", "read_status"]
