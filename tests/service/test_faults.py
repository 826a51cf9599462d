"""Acknowledged means stored, and stored once: the fault benchmark, cut short."""

import sys

import pytest

from benchmarks import faults


def assert_nothing_lost_or_doubled(result):
    assert result["items"] > 0
    assert result["labels"] > 0
    assert (result["lost"], result["doubled"]) == (0, 0)


def test_kill_9_during_ingest_labelling_and_refit(tmp_path, needs):
    needs("redis-server")
    result = faults.kills(tmp_path, 5, seed=1)
    assert_nothing_lost_or_doubled(result)
    assert result["alerts"] > 0


@pytest.mark.skipif(sys.platform != "linux", reason="limits a running process with prlimit, which only Linux has")
def test_full_disk_is_refused_and_recovered_from(tmp_path):
    assert_nothing_lost_or_doubled(faults.full_disk(tmp_path, seed=1))


def test_broker_restart(tmp_path, needs):
    needs("redis-server", "mosquitto")
    assert_nothing_lost_or_doubled(faults.broker_restarts(tmp_path, 1, seed=1))


def test_damaged_snapshot_is_rebuilt(tmp_path):
    result = faults.damaged_snapshot(tmp_path, seed=1)
    assert_nothing_lost_or_doubled(result)
    assert result["same"] >= 0.99
