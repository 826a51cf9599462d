import numpy as np
import pytest

from openworld import ConflictError, NotFoundError, World

pytestmark = pytest.mark.stores("sqlite", "postgresql")


def ids_of(truth, number):
    return [item_id for item_id, each in truth.items() if each == number]


def test_it_starts_from_nothing(empty, blobs):
    assert empty.recognize(blobs.draw([0])).closest == [None]
    assert (empty.alerts(), empty.groups(), empty.questions(3), empty.map(), empty.class_health()) == ([],) * 5
    assert len(empty.ingest([])) == 0
    item = blobs.draw([0])
    empty.label(empty.ingest(item).ids, "first")
    assert empty.recognize([item[0], item[0] + 1e4]).labels == ["first", None]
    empty.undo()
    assert empty.classes() == {} and empty.recognize(item).labels == [None]


def test_after_undoing_the_first_teaching_a_world_goes_on_from_what_it_holds(empty, blobs):
    empty.teach([[1.0, 2.0]], ["the wrong file"])
    empty.undo()
    ids = blobs.teach(empty)
    empty.undo()
    empty.label(ids[:5], "again")
    assert empty.recognize(blobs.centres[:1]).labels == ["again"]
    empty.undo()
    blobs.teach(empty)
    streamed = set(blobs.feed(empty, 0, c5=30))
    empty.undo()
    assert empty.classes() == {} and [set(group.item_ids) for group in empty.groups()] == [streamed]


@pytest.mark.parametrize("seed", range(3))
def test_every_event_is_undone_exactly_and_survives_reopening(world, blobs, scores, seed):
    rng, truth = np.random.default_rng(seed), blobs.feed(world, 100, c5=30, c6=30)
    actions = [
        lambda step: world.label(rng.choice(list(truth), 3, replace=False).tolist(), rng.choice(["0", "new"])),
        lambda step: world.label(ids_of(truth, 5)[step : step + 1], "five"),
        lambda step: world.teach(blobs.draw([7] * 5), ["seven"] * 5),
        lambda step: world.rename(rng.choice(list(world.classes())), f"renamed {step}"),
        lambda step: world.merge(list(world.classes())[:2], f"merged {step}"),
        lambda step: world.forget(rng.choice(list(world.classes()))),
    ]
    earlier = []
    for step, action in enumerate(rng.permutation(len(actions))):
        earlier.append((world.classes(), scores(world)))
        actions[action](step)
    with World.open(world.path) as again:
        assert scores(again) == scores(world)
        while earlier:
            again.undo()
            assert (world.classes(), scores(world)) == earlier.pop()


def test_the_order_of_teaching_does_not_matter(tmp_path, blobs):
    vectors, classes = blobs.mix(400)
    probes, answers = blobs.mix(400, c5=100)[0], []
    for name, batches in {"once": [np.arange(400)], "bits": np.array_split(np.argsort(-classes), 7)}.items():
        with World.create(tmp_path / name, kind="vector") as world:
            for rows in batches:
                world.teach(vectors[rows], classes[rows])
            answers.append(np.array(world.recognize(probes).labels))
    assert np.mean(answers[0] == answers[1]) >= 0.99


def test_an_older_event_can_be_undone_unless_a_later_one_builds_on_it(world, blobs):
    truth = blobs.feed(world, 0, c5=20, c6=20)
    five, six = world.label(ids_of(truth, 5), "five"), world.label(ids_of(truth, 6), "six")
    merged = world.merge(["six"], "6")
    world.undo(five)
    assert world.recognize(blobs.centres[5:7]).labels == [None, "6"]
    with pytest.raises(ConflictError, match=f"Event {merged} "):
        world.undo(six)
    with pytest.raises(ConflictError, match="already"):
        world.undo(five)


def test_undoing_an_undo_brings_the_event_back(world, blobs, scores):
    event = world.label(list(blobs.feed(world, 0, c5=20)), "five")
    learned = scores(world)
    world.undo(world.undo())
    assert scores(world) == learned and not world.event(event).undone


def test_each_person_can_take_back_their_own_last_action(world, blobs):
    first, second = blobs.feed(world, 0, c5=1, c6=1)
    world.label([first], "a", by="ana")
    world.label([second], "b", by="ben")
    world.undo(by="ana", only_own=True)
    assert [(item.label, item.labelled_by) for item in world.items(ids=[first, second])] == [(None, None), ("b", "ben")]
    with pytest.raises(NotFoundError):
        world.undo(by="ana", only_own=True)


def test_a_label_that_has_changed_since_it_was_seen_is_a_conflict(world, blobs):
    first, guessed, *_ = blobs.feed(world, 0, c5=5)
    world.label([first], "a", by="ana", expected={first: None})
    with pytest.raises(ConflictError, match=r"^ana has already labelled .* as 'a'"):
        world.label([guessed, first], "b", expected={guessed: None, first: None})
    world.rename("a", "b", by="ben")
    with pytest.raises(ConflictError, match=r"^ben .* from 'a' to 'b'"):
        world.label([first], "c", expected={first: "a"})
    world.label([guessed, first], "c", expected={guessed: None, first: "b"})
    world.undo(by="cy")
    with pytest.raises(ConflictError, match=r"^cy .* from 'c' to no label"):
        world.label([guessed], "d", expected={guessed: "c"})
    assert [item.label for item in world.items(ids=[first, guessed])] == ["b", None]


@pytest.mark.parametrize("name", ["unknown", "None", "0", "-1", "ünï 名", "a'b\"; --", "x" * 200])
def test_a_class_may_have_any_name(empty, blobs, name):
    empty.teach(blobs.draw([1] * 20), ["other"] * 20)
    empty.label(empty.ingest(blobs.draw([0] * 20)).ids, f"  {name} ")
    with World.open(empty.path) as again:
        assert again.ingest(blobs.centres[[0, 7]]).labels == [name, None]
        assert again.classes() == {name: 20, "other": 20}
        assert again.traffic()[-1].known == {name: 1}


def test_what_the_model_infers_is_no_label_and_goes_with_undo(world, blobs, scores):
    ids, before = list(blobs.feed(world, 0, c5=40)), scores(world)
    event = world.label(ids[:2], "five")
    assert world.classes()["five"] == 2 and len(world.items(status="example", label="five")) == 2
    rest = world.items(ids=ids[2:])
    recognised = sum(item.current.label == "five" for item in rest)
    assert recognised >= 25 and world.event(event).recognised == recognised
    assert {(item.label, item.verdict.label) for item in rest} == {(None, None)}
    world.undo()
    assert scores(world) == before and {item.current.label for item in world.items(ids=ids)} == {None}


def test_a_class_does_not_outlive_its_last_example(world, blobs):
    ids = list(blobs.feed(world, 0, c5=40))
    world.label(ids[:1], "mistake")
    world.label(ids[:1], "five")
    assert "mistake" not in world.recognize(blobs.draw([5] * 50)).closest


def test_the_false_alarm_rate_changes_on_a_live_world(world, blobs):
    vectors = blobs.mix(1500)[0]
    world.ingest(vectors)
    previewed = world.unknown_share_at(0.3)
    with World.open(world.path) as other:
        other.false_alarm_rate = 0.3
    assert world.recognize(vectors).labels.count(None) / 1500 == pytest.approx(previewed) == pytest.approx(0.3, abs=0.1)


def test_suspect_labels_and_twin_classes_are_listed(world, blobs):
    assert (world.suspects(), world.look_alikes()) == ([], [])
    (wrong,) = world.teach(blobs.centres[:1], ["1"])
    assert [(each.item_id, each.label, each.suggestion) for each in world.suspects()] == [(wrong, "1", "0")]
    assert {each.name: each.suspects for each in world.class_health()} == {"0": 0, "1": 1, "2": 0, "3": 0}
    world.teach(blobs.draw([3] * 50), ["three"] * 50)
    assert [pair.names for pair in world.look_alikes()] == [("3", "three")]


@pytest.mark.parametrize("scale", [1e-25, 1])
def test_the_audit_after_each_edit_is_that_of_a_fresh_look(empty, scale):
    rng = np.random.default_rng(0)

    def teach(count, names):
        return empty.teach(scale * rng.standard_normal((count, 3)), rng.choice(names, count))

    ids = teach(300, [*"aaaaabc"])
    edits = [
        lambda: teach(1, ["b"]),
        lambda: teach(25, ["c", "d"]),
        lambda: empty.label(ids[:9], "d"),
        lambda: empty.forget("b"),
        lambda: empty.undo(),
        lambda: empty.erase(ids[20:30]),
    ]
    for edit in edits:
        assert empty.suspects()
        edit()
        with World.open(empty.path) as fresh:
            assert (empty.suspects(500), empty.look_alikes()) == (fresh.suspects(500), fresh.look_alikes())


def test_a_class_keeps_its_traffic_through_a_rename_and_a_merge(world, blobs):
    world.ingest(blobs.centres[[0, 0, 1, 2]])
    world.rename("0", "zero")
    world.ingest(blobs.centres[:1])
    world.merge(["zero", "1"], "both")
    assert {each.name: each.traffic for each in world.class_health()} == {"both": 4, "2": 1, "3": 0}


def test_the_map_keeps_each_class_together(world, blobs):
    blobs.feed(world, 0, c5=40)
    points = world.map()
    places = np.array([[point.x, point.y] for point in points])
    nearest = np.argsort(np.linalg.norm(places[:, None] - places, axis=2), axis=1)[:, 1]
    assert sum(point.label is None for point in points) == 40
    assert np.mean([points[other].label == point.label for point, other in zip(points, nearest, strict=True)]) > 0.97


def test_an_answer_reaches_as_far_in_a_large_pool_as_a_fresh_look_does(world, blobs):
    truth = blobs.feed(world, 2000, c5=400, c6=400, c7=400)
    for number in (5, 6):
        event = world.event(world.label(ids_of(truth, number)[:3], f"class {number}"))
        with World.open(world.path) as fresh:
            assert [{*each.item_ids} for each in world.groups()] == [{*each.item_ids} for each in fresh.groups()]
        assert event.recognised > 300
