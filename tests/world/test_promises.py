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
