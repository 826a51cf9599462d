from collections import Counter

import numpy as np
import pytest

from openworld import World


def classes_in(holder, truth):
    return Counter(truth[item_id] for item_id in holder.item_ids)


def kinds(world):
    return [alert.kind for alert in world.alerts()]


def stream(world, blobs, batches, known, **new):
    truth = {}
    for _ in range(batches):
        truth |= blobs.feed(world, known, **new)
        world.alerts()
    return truth


def test_a_new_class_is_announced_once_with_its_evidence_and_closes_when_named(world, blobs):
    stream(world, blobs, 5, 100)
    truth = stream(world, blobs, 20, 50, c5=4)
    (alert,) = world.alerts()
    assert alert.kind == "new_class" and set(classes_in(alert, truth)) == {5} and len(alert.item_ids) <= 16
    assert alert.evidence.size == len(alert.item_ids) and alert.evidence.first_seen < alert.evidence.last_seen
    assert set(alert.evidence.representative_ids) <= set(alert.item_ids) and alert.evidence.closest in world.classes()
    group = world.groups()[0]
    assert group.id == alert.group_id and classes_in(group, truth)[5] >= 70

    world.label(group.item_ids[:25], "five")
    assert group.id not in [each.id for each in world.groups()] and world.classes()["five"] == 25
    world.undo()
    assert world.groups()[0].item_ids == group.item_ids
    assert world.alerts(after=alert.id) == []


@pytest.mark.parametrize("width", [2, 16, 128])
@pytest.mark.parametrize("size", [30, 500])
def test_a_backlog_gets_one_alert_per_class(empty, make_blobs, width, size):
    blobs = make_blobs(width)
    blobs.centres[:, 0] += 20 * np.arange(12)
    blobs.teach(empty)
    truth = blobs.feed(empty, 300, c5=size, c6=size)
    assert sorted(tuple(classes_in(alert, truth)) for alert in empty.alerts()) == [(5,), (6,)]


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e4)])
def test_discovery_works_at_any_scale(empty, blobs, scale, offset):
    for (vectors, classes), known in ((blobs.mix(300), True), (blobs.mix(200, c5=30), False)):
        empty.teach(vectors * scale + offset, classes) if known else empty.ingest(vectors * scale + offset)
    assert kinds(empty) == ["new_class"]


def test_a_calm_stream_and_a_surge_of_a_known_class_raise_nothing(world, blobs):
    stream(world, blobs, 20, 200)
    stream(world, blobs, 10, 20, c2=200)
    assert world.alerts() == []


def test_groups_keep_their_ids_across_restarts(world, blobs):
    blobs.feed(world, 50, c5=25)
    (before,) = world.groups()
    with World.open(world.path) as again:
        assert again.groups() == [before]
        blobs.feed(again, 50, c5=25)
        (after,) = again.groups()
    assert after.id == before.id and set(after.item_ids) > set(before.item_ids)
    assert world.groups() == [after] and len(world.alerts()) == 1


def test_a_dismissed_group_stays_quiet_and_is_no_class(world, blobs):
    blobs.feed(world, 50, c5=30)
    event = world.dismiss(world.groups()[0].id)
    truth = stream(world, blobs, 10, 50, c5=60)
    assert len(world.alerts()) == 1 and world.groups() == [] and len(world.classes()) == 4
    assert world.recognize(blobs.centres[5:6]).labels == [None]
    assert sum(truth.get(question.item_id) == 5 for question in world.questions(5)) <= 1
    world.undo(event)
    assert len(world.groups()[0].item_ids) > 500


def test_items_left_out_of_a_dismissal_are_still_asked_about(world, blobs):
    blobs.feed(world, 0, c5=30)
    (group,) = world.groups()
    world.dismiss(group.id, left_out=group.item_ids[:2])
    assert {question.item_id for question in world.questions(10)} & {*group.item_ids} == {*group.item_ids[:2]}
    assert world.groups() == [] and world.alerts()[0].outcome == "It was dismissed."


@pytest.mark.parametrize("given", [1, 2])
def test_a_few_items_given_to_a_known_class_leave_the_alert_open_and_ask_about_the_rest(world, blobs, given):
    blobs.feed(world, 50, c5=40)
    (before,) = world.groups()
    world.label(before.item_ids[:given], "3")
    (after,), (alert,) = world.groups(), world.alerts(only_open=True)
    assert {*after.item_ids} == {*before.item_ids[given:]} and alert.outcome is None
    assert before.drift is None and "'3'" in after.drift and after.evidence.closest == "3"
    world.label(after.item_ids, "3")
    assert world.groups() == world.alerts(only_open=True) == []
    assert world.alerts()[0].outcome == "Its items were labelled or recognised as '3'."


def test_an_alert_says_so_when_other_items_have_taught_its_class(world, blobs):
    blobs.feed(world, 50, c5=30)
    assert world.alerts()[0].open
    world.teach(blobs.draw([5] * 30), ["five"] * 30)
    (alert,) = world.alerts()
    assert not alert.open and alert.outcome.startswith("Its items are recognised as 'five'")


def test_a_flood_of_copies_is_one_group_and_hides_no_other(world, blobs):
    truth = {}
    for _ in range(6):
        truth |= blobs.feed(world, 100, c5=4)
        world.ingest(np.repeat(blobs.centres[6:7], 1500, axis=0))
    flood, other = world.groups()[:2]
    assert flood.evidence.size == 9000 and classes_in(other, truth)[5] >= 20
    assert kinds(world) == ["new_class"] * 2


def test_items_that_come_twice_raise_no_more_alerts(empty, blobs):
    vectors = blobs.mix(160)[0]
    for _ in range(3):
        empty.ingest(vectors)
        assert len(empty.alerts()) == len(empty.groups()) == 4


def test_a_dozen_items_are_enough_in_a_small_world(empty, blobs):
    blobs.teach(empty, each=15)
    truth = blobs.feed(empty, 48, c5=12)
    assert [classes_in(alert, truth) for alert in empty.alerts()] == [{5: 12}]


def test_a_slow_trickle_is_announced_and_what_is_held_stays_bounded(world, blobs):
    truth, held = {}, []
    for thousand in range(40):
        vectors, classes = blobs.mix(998, c5=2 * (thousand >= 20))
        noise = np.flatnonzero(classes != 5)[::10]
        vectors[noise], classes[noise] = 8 * blobs.rng.standard_normal((len(noise), 16)), -1
        truth |= dict(zip(world.ingest(vectors).ids, classes.tolist(), strict=True))
        held.append(len(world.map(limit=50_000)) if thousand in (24, 39) else 0)
    announced = [classes_in(alert, truth).most_common(1)[0][0] for alert in world.alerts() if alert.kind == "new_class"]
    assert announced.count(5) == 1 and len(announced) <= 2
    assert held[39] < 1.2 * held[24] < 6000


def test_an_empty_world_groups_what_it_sees_and_asks_for_names(empty, blobs):
    truth = stream(empty, blobs, 4, 50)
    assert sorted(tuple(classes_in(group, truth)) for group in empty.groups()) == [(0,), (1,), (2,), (3,)]
    assert {truth[question.item_id] for question in empty.questions(4)} == {0, 1, 2, 3}
    empty.label(empty.groups()[0].item_ids, "first")
    assert len(empty.groups()) == 3


def test_questions_find_each_new_class_and_never_repeat(world, blobs):
    truth, asked = blobs.feed(world, 600, c5=25, c6=25, c7=25), []
    for turn in range(12):
        (question,) = world.questions(1)
        assert question.item_id not in asked and set(question.suggestions) <= set(world.classes())
        asked.append(question.item_id)
        world.label([question.item_id], truth[question.item_id]) if turn < 9 else world.skip(question.item_id)
    assert {5, 6, 7} <= {truth[item_id] for item_id in asked[:5]}
    classes = np.repeat(np.arange(8)[[0, 1, 2, 3, 5, 6, 7]], 200)
    right = np.array(world.recognize(blobs.draw(classes)).labels) == classes.astype(str)
    assert right[classes > 4].mean() > 0.8 and 0.88 < right[classes < 4].mean() < 0.995


@pytest.mark.parametrize("steps", [1, 15])
def test_a_known_class_that_moves_is_drift(world, blobs, steps):
    stream(world, blobs, 6, 100)
    for step in range(20):
        blobs.centres[1] += 1.5 / steps * (step < steps)
        stream(world, blobs, 1, 100)
    *earlier, alert = world.alerts()
    # The first stage of a slow move looks just like a new class that overlaps the old one.
    assert [each.group_id for each in earlier] in ([], [alert.group_id] * (steps > 1))
    assert (alert.kind, alert.evidence.closest) == ("drift", "1")
    assert "'1' has drifted" in alert.message and "new class" not in alert.message


def test_an_unknown_rate_that_leaves_its_promise_is_drift(world, blobs):
    stream(world, blobs, 6, 100)
    for _ in range(12):
        vectors = blobs.mix(100)[0]
        vectors[::3] += 1.2 * blobs.rng.standard_normal(vectors[::3].shape)
        world.ingest(vectors)
        world.alerts()
    (alert,) = world.alerts()
    assert alert.kind == "drift" and "against the 5% expected" in alert.message
    world.label(alert.item_ids[1:], "0")
    assert world.alerts()[0].open
    world.label(alert.item_ids[:1], "0")
    assert world.alerts()[0].outcome == "Its items were labelled."


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(12))
def test_any_run_of_actions_leaves_groups_disjoint_unlabelled_and_the_same_on_reopening(empty, make_blobs, seed):
    blobs = make_blobs([1, 2, 8, 64][seed % 4], seed)
    rng, streamed = blobs.rng, set()
    if seed % 3:
        blobs.teach(empty, each=[1, 30][seed % 3 - 1])
    for _ in range(20):
        vectors = blobs.draw(rng.choice(rng.integers(12, size=3), rng.choice([1, 4, 20, 120])))
        streamed.update(empty.ingest(np.round(vectors / 3) if rng.random() < 0.3 else vectors).ids)
        groups, action = empty.groups(), rng.integers(6)
        if groups and action < 2:
            empty.label(groups[-1].item_ids[: rng.choice([1, 50])], rng.integers(6))
        elif groups and action == 2:
            empty.dismiss(groups[0].id)
        elif empty.classes() and action == 3:
            empty.forget(min(empty.classes()))
            if rng.random() < 0.5:
                empty.undo()
        members = [item_id for group in empty.groups() for item_id in group.item_ids]
        offered = {*members, *(question.item_id for question in empty.questions(3))}
        assert len(members) == len(set(members)) and offered <= streamed
        assert {item.label for item in empty.items(ids=offered)} <= {None}
    announced = [alert.group_id for alert in empty.alerts() if alert.kind == "new_class"]
    assert len(announced) == len(set(announced))
    with World.open(empty.path) as again:
        assert again.groups() == empty.groups()
