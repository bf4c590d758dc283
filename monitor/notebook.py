"""`replay`, for Python."""

import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from monitor.backtest import replayed, source_for
from monitor.config import Config
from monitor.config.load import load
from monitor.events import Events
from monitor.ingest.files import read_file, read_frame
from monitor.query.status import status


def replay(
    *data: Any,
    fields: Mapping[str, Any] | None = None,
    config: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    db: str | None = None,
    **reading: Any,
) -> dict[str, Any]:
    """The report of `mcc-monitor replay --json`, for files or for pandas or Polars frames.

    `fields` says where each field is, as in `{"score": "prob"}`. `config` is a file, or its content.
    Counts and alerts are kept only in a `db`. Any other setting of a source may follow, such as `timezone`.
    """
    if isinstance(config, Mapping):
        settings = Config.model_validate({**config, "database": db} if db else config)
    else:
        settings = load(Path(config) if config else None, database=db)
    now = time.time()

    def read() -> Iterator[Events]:
        for item in (
            item for given in data for item in (given if isinstance(given, list | tuple) else [given])
        ):
            path = Path(item) if isinstance(item, str | os.PathLike) else None
            source = source_for(path, settings, fields or {}, reading)
            yield from (
                read_file(path, source, settings, now) if path else read_frame(item, source, settings, now)
            )

    with replayed(read(), settings, keep=db is not None) as database, database.read() as view:
        return status(view, settings, now, all_alerts=True)
