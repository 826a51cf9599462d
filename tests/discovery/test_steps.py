"""Each step of discovery, on a few dozen points."""

from dataclasses import replace

import numpy as np
import pytest

from openworld.discovery import evidence, retention, suspects
from openworld.discovery.neighbourhood import Neighbourhood
from openworld.discovery.partition import partition
from openworld.discovery.scan import is_first_look, threshold


def test_the_scan_needs_enough_items_and_shows_a_group_before_it_alerts(plane):
    shown = []
    while len(shown) <= 20 and not plane.feed(plane.blob(1, 20), 0.001):
        shown.append(len(plane.groups()))
        plane.feed(plane.blob(30, -30), 0.6, "b")
    assert 5 <= len(shown) <= 20 and (shown[0], shown[-1]) == (0, 1)


def test_odd_items_where_odd_examples_lie_are_expected_however_busy_their_class(plane):
    assert not any(plane.feed_known(100) for _ in range(5)) and plane.groups() == []


@pytest.mark.parametrize(("p_value", "found"), [(0.01, 0), (1e-9, 1)])
def test_a_backlog_that_dwarfs_the_examples_shows_only_what_is_far_from_them(plane, p_value, found):
    vectors = np.concatenate([plane.blob(7000, 0), plane.blob(15, 20)])
    order = plane.rng.permutation(len(vectors))
    assert len(plane.feed(vectors[order], np.repeat([0.6, p_value], [7000, 15])[order])) == found


def test_the_bar_is_lower_for_one_look_and_rises_with_the_stream():
    assert is_first_look(5000, 4000) and not is_first_look(5000, 100)
    assert threshold(100, first_look=True) < threshold(100) == threshold(1000) < threshold(1_000_000)


def test_copies_are_weaker_evidence_than_different_items(plane):
    assert plane.feed(plane.blob(1, 20).repeat(8, axis=0)) == []
    assert len(plane.feed(plane.blob(8, 0, 60))) == 1


def test_a_ball_that_spans_two_classes_gives_a_group_for_each(plane):
    assert len(plane.feed(np.concatenate([plane.blob(12, 20), plane.blob(12, 20, 25)]))) == 2
    assert [{place // 12 for place in group} for group in plane.groups()] == [{0}, {1}]


def test_a_group_takes_in_its_like_and_nothing_beyond_its_reach(plane):
    plane.feed(plane.blob(20, 20))
    assert plane.feed(np.concatenate([plane.blob(10, 20, spread=0.5), plane.blob(1, 32)])) == []
    (group,) = plane.groups()
    assert set(range(20, 31)) & {*group} == set(range(20, 30))


@pytest.mark.parametrize(("apart", "parts"), [(0, 1), (2, 1), (20, 2)])
def test_a_set_is_cut_only_at_a_valley(plane, apart, parts):
    found = partition(np.concatenate([plane.blob(25, 0), plane.blob(15, apart)]), 0)
    assert [len(part) for part in found] == [[40], [25, 15]][parts - 1]


def test_clumps_that_are_together_no_wider_than_a_class_stay_whole(plane):
    vectors = np.concatenate([plane.blob(15, 0, spread=0.1), plane.blob(15, 3, spread=0.1)])
    assert (len(partition(vectors, 8)), len(partition(vectors, 1))) == (1, 2)


@pytest.mark.parametrize(("apart", "alerts"), [(4, 0), (12, 1)])
def test_another_form_of_an_announced_class_gets_a_group_and_no_alert(plane, apart, alerts):
    assert len(plane.feed(plane.blob(30, 20, spread=0.3))) == 1
    assert len(plane.feed(plane.blob(30, 20, apart, spread=0.3))) == alerts
    assert len(plane.groups()) == 2


def test_a_flood_at_one_level_of_oddness_leaves_the_others_in_the_pool(plane, monkeypatch):
    monkeypatch.setattr(retention, "LOOSE", 10)
    plane.feed(plane.blob(3, 0), 0.01)
    plane.feed(plane.blob(40, 0), 0.2)
    assert plane.state.pool.positions.tolist() == [0, 1, 2, *range(33, 43)] and plane.state.horizons == (0, 0, 33)


def test_the_largest_group_gives_way_first_and_remembers_its_size(plane, monkeypatch):
    monkeypatch.setattr(retention, "GROUPED", 30)
    plane.feed(np.concatenate([plane.blob(1, 20).repeat(60, axis=0), plane.blob(12, 0, 60)]))
    assert [len(group) for group in plane.groups()] == [18, 12]
    assert sorted(record.departed for record in plane.state.records.values()) == [0, 42]


def test_representatives_show_the_core_and_then_the_breadth_without_the_outskirts():
    line = np.append(np.linspace(-1, 1, 31), 9)[:, None]
    ordered = line[evidence.most_typical_first(line)]
    shown = ordered[evidence.spread(ordered)].ravel()
    assert abs(shown[0] - line.mean()) < 0.05 and shown.min() < -0.5 and 0.8 < shown.max() <= 1


def test_a_wrong_label_is_a_suspect_and_a_class_under_two_names_a_look_alike(plane):
    labels = plane.examples.labels.copy()
    labels[0], labels[60:] = "b", "c"
    neighbours = Neighbourhood.of(replace(plane.examples, labels=labels)).labels
    assert (0, "a", 1) in suspects.suspects(labels, neighbours)
    assert [pair.names for pair in suspects.look_alikes(labels, neighbours)] == [("b", "c")]


@pytest.mark.parametrize("rows", [slice(1, None), slice(None, -1), slice(20, 70)])
def test_an_updated_neighbourhood_equals_a_fresh_one(plane, rows):
    before, after = Neighbourhood.of(plane.examples.take(slice(None, -1))), plane.examples.take(rows)
    assert np.array_equal(before.updated(after).rows, Neighbourhood.of(after).rows)


def test_a_crowd_that_its_class_accepts_without_exception_is_no_new_class(plane):
    assert plane.feed(plane.blob(30, 20), 0.08) == []


def test_a_class_on_a_line_is_one_group_though_chance_parts_it_into_clumps(plane):
    vectors = plane.blob(30, 90) * np.eye(8, dtype=np.float32)[0]
    assert len(plane.feed(vectors, 0)) == len(plane.groups()) == 1
