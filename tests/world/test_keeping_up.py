"""A world follows its stream, and knows how well it is doing."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from openworld import World


def answer(world, truth, count):
    asked = []
    for _ in range(count):
        for question in world.questions(1):
            world.label([question.item_id], truth[question.item_id])
            asked.append(question)
    return asked


def unknown_share(world, vectors):
    return np.mean([label is None for label in world.recognize(vectors).labels])


@pytest.fixture
def crowded(make_blobs):
    """Classes that overlap, so that about one verdict in eight is wrong."""
    blobs = make_blobs()
    blobs.centres /= 5
    return blobs


def test_a_few_answers_bring_the_rate_back_on_a_stream_that_has_moved(world, blobs):
    blobs.centres[:4] += 0.9 * blobs.rng.standard_normal((4, 16))
    moved, strangers = blobs.mix(600)[0], blobs.draw(np.arange(200) % 8 + 4)
    assert unknown_share(world, moved) > 0.25
    truth = {}
    for _ in range(12):
        truth |= blobs.feed(world, 60)
        answer(world, truth, 1)
    assert 0.01 < unknown_share(world, moved) < 0.1
    assert unknown_share(world, strangers) > 0.95


def test_a_new_class_that_nobody_answers_about_does_not_move_the_threshold(world, blobs):
    truth = blobs.feed(world, 300, c5=200)
    for item_id in [item_id for item_id, number in truth.items() if number != 5][:6]:
        world.label([item_id], truth[item_id])
    assert unknown_share(world, blobs.draw([5] * 100)) == 1


def test_a_flood_of_shapeless_strangers_stays_unknown_after_answers(world, blobs):
    def strangers(count):
        return blobs.mix(count)[0] + 1.2 * blobs.rng.standard_normal((count, 16))

    truth, probes = blobs.feed(world, 100), strangers(300)
    before, flood = unknown_share(world, probes), world.ingest(strangers(300)).ids
    world.label([item_id := next(iter(truth))], truth[item_id])
    assert unknown_share(world, probes) == pytest.approx(before, abs=0.02) and before > 0.6
    for number, item_id in enumerate(flood[:3]):
        world.label([item_id], f"stranger {number}")
    assert unknown_share(world, probes) > before - 0.2


def test_confirming_wild_items_does_not_open_all_of_space(world, blobs):
    blobs.feed(world, 100)
    wild = world.ingest(40 * blobs.rng.standard_normal((60, 16)))
    for item_id, closest in zip(wild.ids[:20], wild.closest, strict=False):
        world.label([item_id], closest)
    verdicts = world.ingest(blobs.draw([5] * 30) + 10)
    assert set(verdicts.labels) == {None} and verdicts.confidence.max() <= 0.5
    assert set(verdicts.ids) in [set(group.item_ids) for group in world.groups()]


def test_a_small_class_that_suddenly_takes_the_stream_is_asked_about(world, blobs):
    world.teach(blobs.draw([5] * 6), ["rare"] * 6)
    blobs.feed(world, 30)
    surge = world.ingest(blobs.centres[5] + 0.3 * blobs.rng.standard_normal((40, 16)))
    assert set(surge.labels) == {"rare"} and surge.p_values.min() > 0.25
    (question,) = [each for each in world.questions(2) if each.item_id in surge.ids and each.reason == "doubt"]
    world.label([question.item_id], "rare")
    assert not [each for each in world.questions(5) if each.item_id in surge.ids and each.reason == "doubt"]


def test_undo_and_reopening_restore_what_answers_recalibrated(world, blobs):
    def said(world):
        verdicts = world.recognize(probes)
        return verdicts.p_values.tolist(), verdicts.confidence.tolist()

    blobs.centres[:4] += 0.5
    probes, truth = blobs.mix(50)[0], blobs.feed(world, 200)
    answer(world, truth, 3)
    before = said(world)
    answer(world, truth, 1)
    assert said(world) != before
    world.undo()
    with World.open(world.path) as again:
        assert said(world) == said(again) == before


def test_confidence_learns_from_feedback_that_known_classes_are_mixed_up(world, blobs):
    def noisy(count):
        vectors, classes = blobs.mix(count)
        return vectors, np.where(blobs.rng.random(count) < 0.3, (classes + 1) % 4, classes)

    probes, _ = noisy(300)
    assert np.median(world.recognize(probes).confidence) > 0.95
    for _ in range(3):
        vectors, classes = noisy(60)
        world.label(world.ingest(vectors).ids, classes)
    assert np.median(world.recognize(probes).confidence) == pytest.approx(0.7, abs=0.15)


def test_questions_say_why_they_are_asked(empty, crowded):
    crowded.teach(empty)
    crowded.centres[5] *= 8
    truth = crowded.feed(empty, 400, c5=20)
    asked = empty.questions(20)
    reasons = Counter(question.reason for question in asked)
    assert reasons["check"] == 4 and reasons["doubt"] and reasons["new"]
    assert {question.reason for question in asked if truth[question.item_id] == 5} - {"check"} == {"new"}


def test_accuracy_is_not_dragged_down_by_hard_questions(empty, crowded):
    crowded.teach(empty)
    assert (empty.accuracy().estimate, empty.accuracy().low, empty.accuracy().high) == (None, 0, 1)
    truth, asked = {}, []
    for _ in range(4):
        truth |= crowded.feed(empty, 300)
        asked += (batch := empty.questions(25))
        for question in batch:
            empty.label([question.item_id], truth[question.item_id])
    right = {item.id: item.verdict.closest == str(truth[item.id]) for item in empty.verdicts(limit=len(truth))}
    accuracy = empty.accuracy()
    assert accuracy.checked == 20 == sum(question.reason == "check" for question in asked)
    checks = np.mean([right[question.item_id] for question in asked if question.reason == "check"])
    assert np.mean([right[question.item_id] for question in asked]) < np.mean([*right.values()]) - 0.15
    assert accuracy.estimate == pytest.approx(checks, abs=0.1) and accuracy.low < checks < accuracy.high


def test_feedback_measures_accuracy_and_a_fall_raises_one_drift_alert(world, blobs):
    def give_feedback(day, wrong):
        vectors, classes = blobs.mix(120)
        classes[:wrong] = (classes[:wrong] + 1) % 4
        world.label(world.ingest(vectors, times=[start + timedelta(day)] * 120).ids, classes)

    def falls():
        return [alert for alert in world.alerts() if alert.message.startswith("Accuracy has fallen")]

    start = datetime(2026, 1, 1, tzinfo=UTC)
    give_feedback(0, 2), give_feedback(1, 3)
    assert world.accuracy().estimate == pytest.approx(0.98, abs=0.01) and not falls()
    give_feedback(2, 48)
    latest = world.accuracy(since=start + timedelta(2))
    assert latest.checked == 120 and latest.low < 0.6 < latest.high
    assert [alert.kind for alert in falls()] == ["drift"]


def test_a_list_of_corrections_is_not_taken_for_a_fair_sample(empty, crowded):
    crowded.teach(empty)
    vectors, classes = crowded.mix(600)
    verdicts = empty.ingest(vectors)
    wrong = np.flatnonzero(verdicts.closest != classes.astype(str))
    empty.label([verdicts.ids[place] for place in wrong], classes[wrong])
    assert empty.accuracy().estimate is None


def test_an_answer_about_a_small_class_does_not_draw_a_new_class_into_it(empty, blobs):
    blobs.teach(empty, each=10)
    truth = blobs.feed(empty, 12, c5=16)
    for item_id in [item_id for item_id, number in truth.items() if number != 5]:
        empty.label([item_id], truth[item_id])
    assert unknown_share(empty, blobs.draw([5] * 50)) == 1
