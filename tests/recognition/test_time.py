"""Labels that come with times."""

import numpy as np
import pytest

from openworld.recognition import Recognizer, Role


def answered(recognizer, vectors, labels, *, timed=True):
    """A copy that has learned them one at a time."""
    recognizer = recognizer.copy()
    for time, (vector, label) in enumerate(zip(vectors, labels, strict=True), 1):
        recognizer.learn([vector], [label], roles=[Role.PICKED], times=[time] if timed else None)
    return recognizer


def right_share(recognizer, vectors, labels):
    return np.mean(recognizer.recognize(vectors).closest == labels)


@pytest.mark.parametrize(("width", "apart"), [(8, 2), (200, 0.4)])
def test_newer_labels_win_where_they_conflict_and_a_quiet_class_is_not_forgotten(clusters, taught, width, apart):
    source = clusters(3, width, apart=apart)
    before = taught(*source.draw(100))
    source.centres[[0, 1]] = source.centres[[1, 0]]
    vectors, labels = source.draw(1, [0, 1] * 15)
    timed, untimed, fresh = (
        answered(before, vectors, labels),
        answered(before, vectors, labels, timed=False),
        source.draw(200, [0, 1]),
    )
    assert right_share(timed, *fresh) > right_share(untimed, *fresh) + 0.2
    assert right_share(timed, *source.draw(200, [2])) > 0.8


@pytest.mark.parametrize("each", [60, 300])  # in the larger block, an answer revises the weights near it
def test_a_steady_stream_loses_nothing_by_times(clusters, taught, each):
    source = clusters(3, 8, apart=0.8)
    before, (vectors, labels), (probes, truth) = (
        taught(*source.draw(each)),
        source.draw(1, [0, 1, 2] * 10),
        source.draw(500),
    )
    timed, exact = answered(before, vectors, labels), before.copy()
    exact.learn(vectors, labels, roles=[Role.PICKED] * len(labels))
    assert right_share(timed, probes, truth) >= right_share(exact, probes, truth) - 0.01
    assert np.corrcoef(timed.recognize(probes).novelty, exact.recognize(probes).novelty)[0, 1] > 0.97


def test_a_full_class_keeps_its_latest_correction(clusters):
    source, recognizer = clusters(2, 8), Recognizer()
    recognizer.learn(*source.draw(700), roles=[Role.PICKED] * 1400, times=[1] * 1400)
    for time, place in enumerate(20 * np.eye(8), 2):
        recognizer.learn([place], ["0"], roles=[Role.PICKED], times=[time])
    assert recognizer.recognize(20 * np.eye(8) + 0.1).labels == ["0"] * 8


def test_the_latest_of_many_new_classes_does_not_take_the_others_items(clusters, taught):
    """In many dimensions every example resembles every other a little, and rare classes come in runs."""
    source = clusters(15, 200, apart=0.25)
    recognizer, (probes, truth) = taught(*source.draw(100, range(3))), source.draw(100, range(3))
    vectors, labels = source.draw(2, range(3, 15))
    for time, (vector, label) in enumerate(zip(vectors, labels, strict=True), 1):
        recognizer.learn([vector], [label], roles=[Role.CORRECTED], times=[time])
        assert right_share(recognizer, probes, truth) > 0.85
