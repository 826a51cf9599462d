from collections import Counter

import numpy as np
import pytest

from openworld.evaluation.replay import Person, taught_world, watch
from openworld.evaluation.sample import Choices, draw_sample
from openworld.evaluation.scenario import plan_rounds
from openworld.readers import Record


def sorted_labels(sizes):
    return np.repeat(np.array(list(sizes), object), list(sizes.values()))


def test_no_item_plays_two_parts_and_no_new_class_is_taught():
    labels = sorted_labels({f"c{number}": 40 + number for number in range(12)})
    rounds = plan_rounds(labels, seed=0)
    held = [name for scenario in rounds for name in scenario.new]
    assert len(held) == len(set(held)) == 9
    for scenario in rounds:
        rows = np.concatenate([scenario.taught, scenario.stream, scenario.test])
        assert len(rows) == len(set(rows))
        assert set(labels[scenario.taught]) == set(labels) - set(scenario.new)
        assert set(labels[scenario.test]) == set(labels)
        first_items = labels[scenario.stream[:15]]
        assert len(set(first_items)) > 3 and not scenario.is_new(first_items).any()


@pytest.mark.parametrize(
    ("sizes", "held"),
    [
        ({"a": 50}, [[]]),
        ({"a": 50, "b": 50}, [["a"], ["b"]]),
        ({"normal": 5000, "fault": 6}, [["fault"]]),
        ({"normal": 5000, "fault": 3}, [[]]),
        ({"normal": 5000, "fault": 40, "rare": 9, "once": 1}, [["fault"]]),
    ],
)
def test_which_classes_are_held_back(sizes, held):
    assert sorted(scenario.new for scenario in plan_rounds(sorted_labels(sizes), seed=0)) == held


def test_the_seed_decides_the_split():
    labels = sorted_labels({f"c{number}": 40 for number in range(60)})
    first, again, other = (plan_rounds(labels, seed)[0] for seed in (1, 1, 2))
    assert first.stream.tolist() == again.stream.tolist()
    assert first.new != other.new


def test_a_draw_from_a_long_sorted_stream_is_even_and_keeps_rare_classes():
    labels = sorted_labels({"early": 30_000, "late": 10_000, "rare": 12})
    records = (Record([row], label) for row, label in enumerate(labels))
    sample = draw_sample(records, Choices("vector", max_items=2000))
    rows, sizes = sample.vectors[:, 0].astype(int), Counter(sample.labels)
    assert len(set(rows)) == 2000 and (labels[rows] == sample.labels).all()
    assert sizes["rare"] == 12
    assert np.histogram(rows, bins=4, range=(0, 40_000))[0] == pytest.approx([500] * 4, abs=70)
    assert "2,000 of the 40,012" in sample.notes[0]


def test_the_person_labels_only_what_is_shown_and_unticks_misfits(blobs):
    vectors, labels = blobs({"known": 400, "new": 80})
    sample = draw_sample(map(Record, vectors, labels, strict=True), Choices("vector"))
    (scenario,) = plan_rounds(sample.labels, seed=0)
    with taught_world(sample, scenario, "cap") as world:
        assert watch(world, sample, scenario).delays["new"]
        truth = sample.labels[scenario.stream]
        shown = [
            str(place) for name, count in (("known", 2), ("new", 3)) for place in np.where(truth == name)[0][:count]
        ]
        person = Person(world, truth)
        person.name_group(shown)
        assert [item.label for item in world.items(ids=shown)] == [None, None, "new", "new", "new"]
        assert (world.classes()["new"], person.answers) == (3, 5)

        person.answer(7)
        said = [item for item in world.items(ids=range(len(truth))) if item.label]
        assert len(said) == 10 and all(item.label == truth[int(item.id)] for item in said)
