"""Files and frames: JSON, CSV, xlsx and Parquet, for a replay or watched."""

from monitor.ingest.files.read import read_file, read_frame
from monitor.ingest.files.watch import FileSource

__all__ = ["FileSource", "read_file", "read_frame"]
