"""What a person says holds."""

import numpy as np
import pytest

from openworld import OpenWorldError, World


def test_every_label_holds_in_a_large_class_through_a_refit_and_a_restart(empty, blobs):
    blobs.teach(empty, each=700)
    vectors, classes = blobs.mix(2400)
    said = ((classes + 1) % 4).astype(str).tolist()  # each against all the evidence
    empty.label(empty.ingest(vectors).ids, said)
    empty.refit()
    with World.open(empty.path) as again:
        assert again.recognize(vectors).labels == again.ingest(vectors).labels == said


def test_of_two_labels_on_one_content_the_later_wins_and_both_are_suspects(world, blobs):
    item = blobs.draw([0])
    (taught,) = world.teach(item, ["0"])
    (copy,) = world.ingest(item).ids
    world.label([copy], "1")
    assert world.recognize(item).labels == ["1"] == [world.item(taught).current.label]
    assert world.explain(item[0]).verdict.label == "1"
    assert {(each.item_id, each.suggestion) for each in world.suspects()} == {(taught, "1"), (copy, "0")}
    world.label([taught], "0")  # it has that label, but saying so again makes it the later
    assert world.recognize(item).labels == ["0"]
    world.undo()
    assert world.recognize(item).labels == ["1"]
    world.erase([copy])
    assert world.recognize(item).labels == ["0"] and world.suspects() == []


def test_items_left_out_of_a_class_are_not_guessed_into_it(world, blobs, tmp_path):
    first, second, *rest = blobs.feed(world, 0, c5=12)
    world.label([first], "five", left_out=rest)
    world.label([second], "five")
    with World.create(tmp_path / "without", kind="vector") as without:
        examples = world.items(status="example", limit=1000)[::-1]
        without.teach([each.content for each in examples[:-2]], [each.label for each in examples[:-2]])
        for example in examples[-2:]:
            without.label(without.ingest([example.content]).ids, "five")
        probes = blobs.draw([5] * 20)
        assert world.recognize(probes).novelty == pytest.approx(without.recognize(probes).novelty, abs=1e-4)


@pytest.mark.stores("sqlite", "postgresql")
def test_mixed_labels_are_one_event(world, blobs, scores):
    truth, before = blobs.feed(world, 20, c5=3, c6=3), scores(world)
    event = world.event(world.label(list(truth), np.array([*truth.values()])))
    assert (event.item_count, event.summary) == (26, "Labelled 26 items as 6 classes")
    assert [item.label for item in world.items(ids=list(truth))] == [*map(str, truth.values())]
    world.undo()
    assert scores(world) == before
    one, other, *_ = truth
    for ids, names, cause in (([one, other], ["a"], "2 items and 1"), ([one, one], ["a", "b"], "twice")):
        with pytest.raises(OpenWorldError, match=cause):
            world.label(ids, names)


def test_a_label_that_an_item_has_is_no_event(world):
    (example,), history = world.items(status="example", limit=1), world.history()
    event = world.label([example.id], example.label)
    assert event == world.undo(event) == world.event(event).item_count == 0 and world.history() == history


def test_a_repeat_is_answered_with_its_own_metadata(world, blobs):
    for sender in "ab":
        assert world.ingest(blobs.centres[:1], ["x"], metadata=[{"from": sender}]).metadata == [{"from": sender}]
    assert world.item("x").metadata == {"from": "a"}


def test_a_contested_content_is_no_surer_than_its_labels(world, blobs):
    item = blobs.draw([0])
    world.label(world.ingest(item.repeat(20, axis=0)).ids, ["0"] * 11 + ["1"] * 9)
    assert (world.recognize(item).labels, world.recognize(item).confidence.tolist()) == (["0"], [0.55])


def test_a_merge_does_not_turn_right_answers_into_wrong_ones(world, blobs):
    truth, probes = blobs.feed(world, 120), blobs.draw([3] * 50)
    world.label(list(truth), list(truth.values()))
    before = world.recognize(probes).confidence.mean()
    world.merge(["0", "1"], "2")
    assert world.recognize(probes).confidence.mean() == pytest.approx(before, abs=0.01)


def test_leaving_the_same_items_out_again_is_no_event(world, blobs):
    first, *rest = blobs.feed(world, 0, c5=6)
    assert world.label([first], "five", left_out=rest) and not world.label([first], "five", left_out=rest)


@pytest.mark.parametrize(
    ("again", "clashes"), [("2024-05-01 10:22:01", True), ("2024-01-05 10:22:59", True), ("1/5/24 10:22", False)]
)
def test_another_date_under_one_id_is_a_clash_with_no_confidence(tmp_path, again, clashes):
    with World.create(tmp_path / "world", kind="table") as world:
        world.teach([{"size": size, "when": "2024-01-01 00:00:00"} for size in range(30)], ["usual"] * 30)
        world.ingest([{"size": 3.5, "when": "2024-01-05 10:22:01"}], ids=["x"])
        receipt = world.ingest([{"size": 3.5, "when": again}], ids=["x"])
        assert bool(receipt.errors) == np.isnan(receipt.confidence[0]) == clashes


def test_a_shipped_model_can_be_replaced_by_another_worlds(tmp_path, blobs):
    for name in ("old", "new"):
        with World.create(tmp_path / name, kind="vector") as world:
            world.teach(blobs.draw([0] * 30), [name] * 30)
            world.backup(tmp_path / f"{name} model", model_only=True)
    with World.open(tmp_path / "old model", read_only=True) as served:
        assert served.recognize(blobs.centres[:1]).labels == ["old"]
        (tmp_path / "new model/world.db").replace(tmp_path / "old model/world.db")
        assert served.recognize(blobs.centres[:1]).labels == ["new"]
