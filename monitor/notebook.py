"""`replay`, for Python."""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from monitor.backtest import reported, source_for
from monitor.config import Config
from monitor.config.load import load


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
    items = [item for given in data for item in (given if isinstance(given, list | tuple) else [given])]
    paths = [Path(item) if isinstance(item, str | os.PathLike) else None for item in items]
    inputs = [
        (path or item, source_for(path, settings, fields or {}, reading))
        for item, path in zip(items, paths, strict=True)
    ]
    with reported(inputs, settings, time.time(), keep=db is not None) as (report, _):
        return report
