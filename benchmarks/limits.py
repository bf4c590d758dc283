"""Streams that press on the limits, each in a process of its own whose heap is capped.

`python -m benchmarks.limits CASE` runs one. It fails if the monitor runs out of memory or loses a count.
"""

import resource
import sys
from contextlib import closing
from tempfile import TemporaryDirectory

import monitor.core.runtime
from benchmarks.process import MB, timed
from benchmarks.table import Row
from monitor.core.times import DAY, HOUR, MINUTE
from monitor.delete import delete, find
from tests.support.rig import Rig, T, outcome, pairs, prediction

CAP = 700  # MB
_ONE = [1, 0, 0, 0]


def junk_models(rig):
    """10,050 junk models, then a new one after a week, and `delete`"""
    rig.send([prediction(i, 1, model=f"junk-{i}", actual=1) for i in range(10_050)]).advance()
    assert _limited(rig) == [""]
    rig.advance(T + 8 * DAY).send(pairs(_ONE, rig.now)).advance(rig.now + MINUTE)
    delete(rig.database, rig.config, find(rig.database, "junk-*").models, rig.now)
    rig.restart()
    assert rig.sql("SELECT DISTINCT model FROM mcc_counts") == [("m",)]


def unbounded_segments(rig):
    """13 models with 8 unbounded segments, then another's next version"""
    rig.send(pairs(_ONE, version=1))
    for model in range(13):
        segments = ({f"s{name}": value for name in range(8)} for value in range(1100))
        rig.send([pairs(_ONE, model=f"wide-{model}", segments=own)[0] for own in segments])
    rig.send(pairs(_ONE, version=2, segments={"country": "BR"})).advance()
    assert _values(rig) == 3 and len(_limited(rig)) == 13


def hourly_versions(rig):
    """A year of hourly retraining"""
    for hours in range(0, 8760, 730):
        rig.send([pairs(_ONE, T - (8760 - i) * HOUR, version=i)[0] for i in range(hours, hours + 730)])
    assert _values(rig.advance()) == 8760 and not _limited(rig)


def crowded_id(rig):
    """One id with 200 models and 50,000 distinct labels"""
    rig.send([prediction("id", "yes", model=f"m{i}") for i in range(200)])
    rig.send([outcome("id", f"note {i}") for i in range(50_000)])
    rig.send([outcome("id", "yes", T + 120)]).advance()
    assert rig.sql("SELECT actual, sum(n) FROM mcc_counts WHERE clock = 'label' GROUP BY 1") == [("yes", 200)]
    assert rig.rejected() == {"too_many_classes": 49_001}


CASES = {case.__name__: case for case in (junk_models, unbounded_segments, hourly_versions, crowded_id)}


def _values(rig):
    return rig.sql("SELECT count(DISTINCT value) FROM mcc_counts WHERE model = 'm'")[0][0]


def _limited(rig):
    return [model for (model,) in rig.sql("SELECT model FROM alerts WHERE rule = 'limit'")]


def run(name):
    return timed([sys.executable, "-m", "benchmarks.limits", name])


def limits(_):
    for name, case in CASES.items():
        done = run(name)
        yield Row(
            case.__doc__, f"{done.seconds:.1f} s, {done.memory:,.0f} MB", f"{CAP} MB", done.memory <= CAP
        )


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (CAP * MB, CAP * MB))
    monitor.core.runtime.tune()
    with TemporaryDirectory() as folder, closing((rig := Rig(f"sqlite:///{folder}/monitor.db")).database):
        CASES[sys.argv[1]](rig)
