"""Finds when the MCC of a series has dropped, or become undefined. See docs/detection.md."""

from monitor.stats.drift.detector import Detector
from monitor.stats.drift.learning import LearningStatus, Stage, read_status
from monitor.stats.drift.rules import Change, Finding, FindingKind

__all__ = ["Change", "Detector", "Finding", "FindingKind", "LearningStatus", "Stage", "read_status"]
