"""Telling a known class that has moved from a new one."""

from dataclasses import replace

import numpy as np
import pytest

from openworld.discovery.state import open_groups


def answer(plane, name):
    """Labels the latest item."""
    labels = plane.state.pool.labels.copy()
    labels[-1] = name
    plane.state = replace(plane.state, pool=replace(plane.state.pool, labels=labels))


def kinds(findings):
    return ["drift" if finding.moved else "new" for finding in findings if finding.group]


@pytest.fixture
def drifting(plane):
    """A group at a distance of 20 was announced, and has proved to be "a"."""
    assert kinds(plane.feed(plane.blob(20, 20))) == ["new"]
    answer(plane, "a")
    return plane


def test_once_a_group_has_proved_known_the_next_ones_get_one_drift_alert(drifting):
    found = [kinds(drifting.feed(drifting.blob(20, 0, y))) for y in (20, -20)]
    assert found == [["drift"], []] and len(open_groups(drifting.state)) == 3


def test_a_group_that_proved_new_leaves_the_next_one_new(plane):
    plane.feed(plane.blob(20, 20))
    answer(plane, "c")
    assert kinds(plane.feed(plane.blob(20, 0, 20))) == ["new"]


def test_a_group_far_beyond_any_drift_is_new_at_once(drifting):
    assert kinds(drifting.feed(drifting.blob(20, 0, 60))) == ["new"]


def test_a_skipped_question_makes_it_new_without_the_items_that_the_class_accepts(drifting):
    drifting.feed(drifting.blob(30, 0, 20), np.repeat([0.1, 1e-6], [8, 22]))
    drifting.state = replace(drifting.state, skipped=frozenset({49}))
    (finding,) = drifting.feed(drifting.blob(1, 0), 0.6)
    assert kinds([finding]) == ["new"] and finding.items.positions.min() >= 28


@pytest.mark.parametrize(("busy", "expected"), [("a", ["drift", "new"]), ("b", ["drift"])])
def test_it_is_new_if_its_closest_class_goes_on_coming(drifting, busy, expected):
    found = []
    for _ in range(8):
        found += drifting.feed(drifting.blob(10, 0, 20))
        drifting.feed(drifting.blob(15, 0), 0.6, busy)
    assert kinds(found) == expected


def test_a_class_that_thins_out_as_a_group_grows_has_moved(plane):
    plane.feed(plane.blob(80, 0), 0.6, "a")
    found = plane.feed(plane.blob(80, 20), np.tile([0.6, 1e-6], 40), np.tile(["b", "a"], 40))
    assert kinds(found) == ["drift"]


def test_a_moved_class_that_is_still_recognised_needs_nobody(drifting):
    assert drifting.feed(drifting.blob(30, 0, 20), np.repeat([0.1, 0.01], [27, 3])) == []
    assert (len(drifting.groups()), len(open_groups(drifting.state))) == (2, 1)
