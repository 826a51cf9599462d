"""Dealing questions, and what people say besides labels."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from openworld import ConflictError, NotFoundError, World

pytestmark = pytest.mark.stores("sqlite", "postgresql")


def asked(world, count, reviewer=None):
    return [question.item_id for question in world.questions(count, reviewer=reviewer)]


def test_reviewers_get_different_questions_and_keep_theirs(world, blobs, monkeypatch):
    blobs.feed(world, 50, c5=30, c6=30)
    unleased = asked(world, 3)
    with World.open(world.path) as other, ThreadPoolExecutor() as threads:
        dealt = dict(zip("abcd", threads.map(asked, [world, other] * 2, [3] * 4, "abcd"), strict=True))
    assert len({item_id for ids in dealt.values() for item_id in ids}) == 12 and asked(world, 3) == unleased

    first, second, third = dealt["a"]
    world.label([first], "five"), world.skip(second)
    again = asked(world, 3, "a")
    assert again[0] == third and not {first, second, *dealt["b"]} & set(again)

    later = time.time() + 301
    monkeypatch.setattr(time, "time", lambda: later)
    assert asked(world, 20, "e") == asked(world, 20)


def test_a_question_names_its_open_group(world, blobs):
    blobs.feed(world, 0, c5=30)
    (group,) = world.groups()
    questions = world.questions(10)
    assert {each.group_id for each in questions if each.item_id in group.item_ids} == {group.id}
    assert questions[0].reason == "new"


def test_a_skipped_item_is_not_asked_about_until_the_skip_is_undone(world, blobs):
    blobs.feed(world, 0, c5=5)
    (first,) = asked(world, 1)
    event = world.skip(first, by="ana")
    assert world.skip(first) == 0 and first not in asked(world, 5)
    assert (world.event(event).kind, world.event(event).by) == ("skip", "ana")
    world.undo()
    assert asked(world, 1) == [first]


def test_a_change_of_rate_is_an_event(world, scores):
    before, first = scores(world), world.set_false_alarm_rate(0.3, by="ana")
    world.false_alarm_rate = 0.2
    assert world.set_false_alarm_rate(0.2) == 0
    with pytest.raises(ConflictError, match="from 30% to 20%"):
        world.undo(first)
    world.undo(), world.undo()
    with World.open(world.path) as again:
        assert (again.false_alarm_rate, scores(again)) == (0.05, before)


def test_an_alert_is_open_until_it_is_dealt_with(world, blobs):
    blobs.feed(world, 0, c5=30)
    (alert,) = world.alerts()
    world.dismiss_alert(alert.id)
    assert alert.open and not world.alerts()[0].open and world.groups() == []
    world.undo()
    assert world.alerts()[0].open
    with pytest.raises(NotFoundError):
        world.dismiss_alert(2)


def test_a_drift_alert_closes_when_it_is_dismissed_or_labelled(world, blobs):
    for noise in (0, 0, 1.2, 1.2, 1.2):
        vectors = blobs.mix(300)[0]
        world.ingest(vectors + noise * blobs.rng.standard_normal(vectors.shape))
        world.alerts()
    alert = next(alert for alert in world.alerts() if alert.group_id is None)

    def is_open():
        return world.alerts(alert.id - 1)[0].open

    world.dismiss_alert(alert.id)
    assert not is_open()
    world.undo()
    assert is_open()
    world.label(alert.item_ids, "0")
    assert not is_open()


def test_a_confirmed_label_is_no_suspect_while_it_stands(world, blobs):
    (wrong,) = world.teach(blobs.centres[:1], ["1"])
    assert [each.item_id for each in world.suspects(label="1")] == [wrong] and world.suspects(label="0") == []
    world.confirm([wrong])
    assert world.suspects() == [] and {each.suspects for each in world.class_health()} == {0}
    world.label([wrong], "2")
    assert [each.label for each in world.suspects()] == ["2"]
