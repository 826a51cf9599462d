"""What the design promises, over seeded random worlds."""

import numpy as np
import pytest

from openworld.parts import Part
from openworld.recognition import Recognizer, Role

SEEDS = range(3)


def assert_same(one, other):
    assert (one.labels, one.closest) == (other.labels, other.closest)
    assert np.array_equal(one.novelty, other.novelty)
    assert np.array_equal(one.p_values, other.p_values)


@pytest.mark.parametrize("model", ["cap", "nno"])
@pytest.mark.parametrize("distance", [1e3, 1e9, 1e36])
def test_open_space_is_bounded(clusters, taught, model, distance):
    source = clusters(5)
    vectors, labels = source.draw(30)
    recognizer = taught(vectors, labels, model=model)
    far = distance * source.rng.standard_normal((50, 16))
    verdicts = recognizer.recognize(far)
    assert verdicts.labels == [None] * 50
    assert (verdicts.novelty == 1).all() and (verdicts.p_values == 0).all()
    assert all(set(scores.values()) == {0.0} for scores in recognizer.top_classes(far, 5))
    if model == "cap" and distance < 1e15:
        means = vectors.reshape(5, 30, 16).mean(axis=1, dtype=float)
        assert verdicts.closest == ((far[:, None] - means) ** 2).sum(axis=2).argmin(axis=1).astype(str).tolist()


def test_a_class_ends_at_its_own_examples(clusters, taught):
    vectors, labels = clusters(2, apart=100).draw(30)
    assert taught(vectors, labels).top_classes(vectors[:1], 2)[0]["1"] == 0


@pytest.mark.parametrize("seed", SEEDS)
def test_few_false_alarms_fall_beyond_tau_even_with_heavy_tails(taught, seed):
    vectors = np.random.default_rng(seed).standard_t(1.5, (5000, 4))
    p_values = taught(vectors[:1000], ["a"] * 1000).recognize(vectors[1000:]).p_values
    assert 0.03 < np.mean(p_values <= 0.05) < 0.07
    assert np.mean(p_values == 0) <= 0.005


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("classes", "each"), [(1, 1000), (10, 100), (90, 10), (30, 80)])
def test_the_rate_asked_is_the_rate_delivered(clusters, taught, unknown_share, seed, classes, each):
    source = clusters(classes, seed=seed)
    recognizer, fresh = taught(*source.draw(each)), source.draw(4000 // classes)[0]
    assert not recognizer.approximate
    assert 0.025 < unknown_share(recognizer, fresh) < 0.07
    recognizer.false_alarm_rate = 0.01
    assert unknown_share(recognizer, fresh) < 0.02


@pytest.mark.parametrize(("scale", "offset"), [(1e-25, 0), (1e25, 0), (1, 1e4)])
def test_scale_and_offset_do_not_matter(in_blocks, taught, scale, offset):
    recognizer, vectors, labels, (fresh, _) = in_blocks
    moved = taught(vectors * scale + offset, labels).recognize(fresh * scale + offset)
    assert np.mean(np.array(moved.labels) == np.array(recognizer.recognize(fresh).labels)) > 0.99


def test_labelling_the_hard_cases_leaves_the_rate_alone(clusters, taught, unknown_share):
    source = clusters(10)
    recognizer, (stream, truth), fresh = taught(*source.draw(60)), source.draw(300), source.draw(400)[0]
    before, hardest = unknown_share(recognizer, fresh), np.argsort(recognizer.recognize(stream).novelty)[-150:]
    recognizer.learn(stream[hardest], truth[hardest], roles=[Role.PICKED] * 150)
    assert unknown_share(recognizer, fresh) == pytest.approx(before, abs=0.02)


def test_duplicates_never_raise_the_rate(clusters, taught):
    source = clusters(5)
    (vectors, labels), fresh = source.draw(40), source.draw(100)[0]
    thrice = taught(np.tile(vectors, (3, 1)), np.tile(labels, 3))
    assert thrice.classes["0"] == 120
    assert_same(thrice.recognize(fresh), taught(vectors, labels).recognize(fresh))


def test_ties_never_raise_the_rate(taught, unknown_share):
    corners = np.random.default_rng(0).integers(2, size=(3000, 5))
    assert unknown_share(taught(corners[:1000], corners[:1000, 0]), corners[1000:]) <= 0.05


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("each", [2, 3, 5, 10])
def test_what_is_plainly_far_is_rejected_however_few_the_examples(clusters, taught, unknown_share, seed, each):
    source = clusters(2, apart=50, seed=seed)
    recognizer = taught(*source.draw(each))
    assert unknown_share(recognizer, source.draw(50)[0] + 8) == 1
    assert unknown_share(recognizer, source.draw(100)[0]) < 0.25


def test_a_verdict_does_not_depend_on_its_batch(in_blocks):
    recognizer, _, _, (fresh, _) = in_blocks
    together = recognizer.recognize(fresh)
    for row in range(0, len(fresh), 7):
        alone = recognizer.recognize(fresh[row : row + 1])
        assert alone.closest == [together.closest[row]]
        assert alone.novelty[0] == pytest.approx(together.novelty[row], abs=1e-4)
    assert_same(together, recognizer.recognize(fresh))


def test_novelty_alone_decides(in_blocks):
    recognizer, _, _, (fresh, _) = in_blocks
    verdicts = recognizer.recognize(fresh)
    assert (np.diff(verdicts.p_values[np.argsort(verdicts.novelty)]) <= 0).all()
    assert [label is None for label in verdicts.labels] == (verdicts.p_values <= 0.05).tolist()
    stricter = recognizer.copy()
    stricter.false_alarm_rate = 0.2
    assert np.array_equal(stricter.recognize(fresh).novelty, verdicts.novelty)


@pytest.mark.parametrize("order", ["shuffled", "by class"])
def test_order_and_batches_do_not_matter(in_blocks, order):
    recognizer, vectors, labels, (fresh, _) = in_blocks
    rows = np.random.default_rng(0).permutation(len(labels)) if order == "shuffled" else np.arange(len(labels))[::-1]
    grown = Recognizer()
    for batch in np.split(rows, [1, 2, 3, 40, 900, 2200, 2300, 2490, 2495, 2499]):
        grown.learn(vectors[batch], labels[batch])
    assert_same(grown.recognize(fresh), recognizer.recognize(fresh))


@pytest.mark.parametrize("seed", SEEDS)
def test_any_history_of_edits_gives_the_model_of_what_is_left(clusters, taught, seed):
    source = clusters(160, 8, seed=seed)
    vectors, labels = source.draw(4, np.arange(130))
    recognizer = taught(vectors, labels)
    for number in source.rng.integers(160, size=12):
        if str(number) in labels and number % 2:
            recognizer.forget(number)
            vectors, labels = vectors[labels != str(number)], labels[labels != str(number)]
        else:
            more, names = source.draw(source.rng.integers(1, 30), [number])
            recognizer.learn(more, names)
            vectors, labels = np.concatenate([vectors, more]), np.concatenate([labels, names])
    fresh = source.draw(5)[0]
    assert_same(recognizer.recognize(fresh), taught(vectors, labels).recognize(fresh))


def test_stored_parts_restore_verdicts_exactly_and_go_on_learning(in_blocks):
    recognizer, _, _, (fresh, truth) = in_blocks
    stored = {name: Part.from_bytes(part.to_bytes()) for name, part in recognizer.to_parts().items()}
    restored, original = Recognizer.from_parts(stored, false_alarm_rate=0.05), recognizer.copy()
    assert restored.classes == original.classes
    assert_same(restored.recognize(fresh), original.recognize(fresh))
    for one in (restored, original):
        one.learn(fresh[-3:], truth[-3:])
    assert_same(restored.recognize(fresh), original.recognize(fresh))
    restored.forget(truth[-1])
    assert_same(restored.recognize(fresh), recognizer.recognize(fresh))


@pytest.mark.parametrize("model", ["cap", "nno", "ocodm"])
@pytest.mark.parametrize("example", [[1.0, 2.0, 3.0], [0.0, 0.0, 0.0]])
@pytest.mark.parametrize("copies", [1, 100])
def test_it_starts_from_nothing(model, example, copies):
    recognizer = Recognizer(model=model)
    nothing = recognizer.recognize([example])
    assert (nothing.labels, nothing.closest, nothing.novelty, nothing.p_values) == ([None], [None], 1, 0)
    recognizer.learn([example] * copies, ["a"] * copies)
    verdicts = recognizer.recognize([example, [500, 500, 500]])
    assert (verdicts.labels, verdicts.closest, verdicts.approximate) == (["a", None], ["a", "a"], True)
    recognizer.learn([example], ["b"])
    assert recognizer.recognize([example]).labels[0] in ("a", "b")
    recognizer.learn([], [], replacing=["a", "b"])
    assert recognizer.recognize([example]).closest == [None]


def test_a_class_may_have_any_name(clusters, taught):
    names = ["unknown", "None", "0", "-1", "nan", "a/b", "<b>😀</b>"]
    source = clusters(len(names), apart=10)
    vectors, numbers = source.draw(10)
    recognizer = taught(vectors, [f" {names[int(number)]}\n" for number in numbers])
    recognizer = Recognizer.from_parts(recognizer.to_parts(), false_alarm_rate=0.05)
    assert recognizer.recognize(source.centres).labels == names
    recognizer.learn(source.centres[2:4], [0, np.int8(-1)])
    assert recognizer.classes == dict.fromkeys(names, 10) | {"0": 11, "-1": 11}


def test_thousands_of_small_classes_give_one_model_in_any_order(clusters, taught):
    source = clusters(2020, 8, apart=4)
    (vectors, labels), fresh = source.draw(2), source.draw(1)[0]
    grown = taught(vectors[:3990], labels[:3990])
    for rows in np.split(np.arange(3990, 4040), [20, 21, 25, 40, 49]):
        grown.learn(vectors[rows], labels[rows])
    assert_same(grown.recognize(fresh), taught(vectors, labels).recognize(fresh))


@pytest.mark.parametrize(("classes", "each", "apart"), [(3, 8, 0.6), (4, 100, 0.4), (20, 20, 0.8), (60, 50, 1.0)])
@pytest.mark.parametrize("seed", range(2))
def test_confidence_means_what_it_says(clusters, taught, seed, classes, each, apart):
    """One item in fifty is of a class that was not taught."""
    source = clusters(classes + 5, apart=apart, seed=seed)
    recognizer = taught(*source.draw(each, np.arange(classes)))
    vectors, labels = source.draw(1, np.append(np.arange(1960) % classes, np.arange(40) % 5 + classes))
    verdicts = recognizer.recognize(vectors)
    right, sure = verdicts.closest == labels, verdicts.confidence >= 0.95
    assert np.sum(~right[sure]) <= 0.06 * sure.sum() + 1
    assert verdicts.confidence.mean() == pytest.approx(right.mean(), abs=0.05 + 1 / each)
