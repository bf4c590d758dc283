"""Where reading goes on after an election. The fault run does the same on real brokers."""

from uuid import uuid4

import pytest

from monitor.core.errors import Unavailable
from monitor.core.events import NO_EPOCH, Gap, Position
from monitor.sources.kafka.cluster import Partition
from monitor.sources.kafka.resume import resume

LED = Partition("t", 0, uuid4(), leader=1, epoch=5)


@pytest.mark.parametrize(
    ("epoch", "oldest", "end", "epoch_end", "offset", "gap"),
    [
        (4, 0, 150, 120, 100, None),
        (4, 0, 90, 90, 90, Gap("t/0", 0, cut_back=10)),
        (4, 0, 150, 90, 90, Gap("t/0", 0, cut_back=10)),
        (4, 95, 150, 90, 95, Gap("t/0", 5, cut_back=10)),
        (4, 0, 150, -1, 100, None),
        (4, 0, 90, -1, 0, Gap("t/0", None)),
        (NO_EPOCH, 0, 90, None, 0, Gap("t/0", None)),
    ],
)
def test_it_goes_on_where_the_logs_diverge(epoch, oldest, end, epoch_end, offset, gap):
    resumed = resume(Position(LED.identity, 100, epoch), LED, oldest, end, epoch_end)
    assert (resumed.position[:3], resumed.gap) == ((LED.identity, offset, 5), gap)


@pytest.mark.parametrize(("epoch", "end", "epoch_end"), [(6, 90, None), (6, 150, None), (4, 90, 120)])
def test_a_leader_that_knows_less_is_waited_for_and_is_no_gap(epoch, end, epoch_end):
    with pytest.raises(Unavailable, match="knows less"):
        resume(Position(LED.identity, 100, epoch), LED, 0, end, epoch_end)
