"""The `mcc-monitor` command."""

from monitor.cli.app import main

__all__ = ["main"]
