"""Files and frames: JSON, CSV, xlsx and Parquet, for a replay or watched."""

from monitor.sources.files.read import read_file, read_frame
from monitor.sources.files.watch import FileSource

__all__ = ["FileSource", "read_file", "read_frame"]
