"""Who takes a lease, and when."""

import socket
import subprocess

import pytest

from monitor.daemon.leadership import Leadership
from monitor.store import leases
from monitor.store.leases import LEADER, LEASE_TIMEOUT, LeaseLost, Process
from tests.support.kafka import eventually


def held_by(rig, holder):
    with rig.database.write() as db:
        return leases.take(db, leases.look(db, LEADER), holder)


def beat(rig, lease):
    with rig.database.write(lease) as db:
        leases.renew(db, [lease], rig.now, [])


def leads(worker):
    worker.renew([])
    return worker.lease is not None


def test_a_standby_waits_while_the_leader_beats_and_then_fences_it(any_rig):
    lease = held_by(any_rig, "elsewhere:1")
    standby = Leadership(any_rig.database, clock=lambda: any_rig.now)
    for _ in range(3):
        beat(any_rig, lease)
        assert not leads(standby) and standby.standing_by
        any_rig.now += LEASE_TIMEOUT + 1
    assert leads(standby)
    with pytest.raises(LeaseLost):
        beat(any_rig, lease)


def test_a_killed_leader_is_replaced_at_once_even_before_it_is_reaped(rig):
    with subprocess.Popen(["sleep", "60"]) as process:
        lease, standby = held_by(rig, f"{socket.gethostname()}:{process.pid}"), Leadership(rig.database)
        assert not leads(standby)
        beat(rig, lease)
        process.kill()
        eventually(lambda: lease.process is Process.GONE)
        assert leads(standby)


def test_containers_with_one_name_do_not_fight(rig):
    first, second = Leadership(rig.database), Leadership(rig.database)
    assert leads(first) and leads(second)
    assert [leads(worker) for worker in (first, second) * 3] == [False, True] * 3
