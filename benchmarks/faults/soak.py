"""Steady traffic for ten horizons. Forgetting holds the database, the cache folder and the heap level."""

import re
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.faults.traffic import EVENTS_AN_ID
from benchmarks.faults.trial import Trial

_HORIZONS = 10
_ALLOWED = 1.2  # of the last three horizons' peak over that of the three before


def soak(broker, seed, *, horizon, rate):
    with Trial(broker, None, seed, events=0, horizon=f"{horizon}s") as trial:
        worker = trial.start()
        trial.catch_up()
        began, seconds, sizes = time.monotonic(), _HORIZONS * horizon, []
        for second in range(seconds):
            trial.traffic.tick(int(rate / EVENTS_AN_ID), second / seconds)
            time.sleep(max(began + second + 1 - time.monotonic(), 0))
            sizes.append(_sizes(trial.folder / "data", worker))
        trial.traffic.finish()
        notes = []
        for name in sizes[0]:
            spans = (sizes[first * horizon : (first + 3) * horizon] for first in (4, 7))
            before, after = (max(size[name] for size in span) / 1e6 for span in spans)
            trial.expect(
                0 < after <= _ALLOWED * before, f"the {name} went from {before:.0f} to {after:.0f} MB"
            )
            notes.append(f"{name} {before:.0f} then {after:.0f} MB")
        return trial.judge(f"peak in horizons 5 to 7, then 8 to 10: {', '.join(notes)}")


def _sizes(folder, worker):
    heap = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{worker.pid}/status").read_text())
    return {
        "database": _bytes(folder.glob("monitor.db*")),
        "cache": _bytes(folder.rglob("*.run")),
        "heap": int(heap[1]) * 1024,
    }


def _bytes(paths):
    total = 0
    for path in paths:
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total
