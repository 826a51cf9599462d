"""New classes, uneven classes, and what learning costs."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from openworld.recognition import Recognizer, Role


@pytest.mark.parametrize(("examples", "accepted"), [(1, 0.5), (3, 0.7), (5, 0.8)])
def test_a_newly_named_class_is_accepted_at_little_cost(digits, taught, unknown_share, examples, accepted):
    vectors, labels = digits
    shares, lost, moved = [], [], []
    for new in "0123456789":
        old, own = np.flatnonzero(labels != new), np.flatnonzero(labels == new)
        recognizer, fresh = taught(vectors[old[:300]], labels[old[:300]]), old[300:]
        before = recognizer.recognize(vectors[fresh])
        recognizer.learn(vectors[own[:examples]], [new] * examples, roles=[Role.PICKED] * examples)
        after = recognizer.recognize(vectors[fresh])
        shares.append(np.mean(np.array(recognizer.recognize(vectors[own[examples:]]).labels) == new))
        lost.append(np.mean(before.closest == labels[fresh]) - np.mean(after.closest == labels[fresh]))
        moved.append(after.labels.count(None) / len(fresh) - before.labels.count(None) / len(fresh))
    assert np.mean(shares) > accepted
    assert np.mean(lost) < 0.025
    assert abs(np.mean(moved)) < 0.01


def test_a_class_of_one_example_is_found_among_many_blocks(clusters, taught):
    source = clusters(130, 32)
    recognizer = taught(*source.draw(30, np.arange(120)))
    recognizer.learn(*source.draw(1, np.arange(120, 130)), roles=[Role.PICKED] * 10)
    fresh, truth = source.draw(50, np.arange(120, 130))
    assert np.mean(recognizer.recognize(fresh).labels == truth) > 0.9


def test_a_class_merged_from_distant_ones_is_recognised_in_each(clusters, taught):
    source = clusters(150, 4, apart=20)
    (vectors, labels), (fresh, _) = source.draw(25), source.draw(100, np.arange(5))
    recognizer = taught(vectors, np.where(labels.astype(int) < 5, "merged", labels))
    assert np.mean(np.array(recognizer.recognize(fresh).labels) == "merged") > 0.85


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_wide_class_does_not_absorb_the_false_alarms(clusters, taught, unknown_share, seed):
    source = clusters(4, apart=30, spreads=[0.1, 1, 1, 8], seed=seed)
    recognizer = taught(*source.draw([600, 500, 500, 80]))
    assert unknown_share(recognizer, source.draw(2000, [3])[0]) < 3 * 0.05
    assert 0.03 < unknown_share(recognizer, source.draw([3000, 2500, 2500, 400])[0]) < 0.07
    assert max(recognizer.false_alarm_rates().values()) < 3 * 0.05


def test_outliers_a_billion_times_the_spacing_hurt_nothing(clusters, taught, unknown_share):
    source = clusters(3, apart=5)
    vectors, labels = source.draw(200)
    vectors[::100] *= 1e9
    recognizer = taught(vectors, labels)
    assert 0.01 < unknown_share(recognizer, source.draw(500)[0]) < 0.07
    assert unknown_share(recognizer, source.draw(50)[0] + 5) == 1


def test_one_class_is_an_anomaly_detector(digits, taught):
    vectors, labels = digits
    areas = []
    for normal in "0123456789":
        recognizer = taught(vectors[:900][labels[:900] == normal], labels[:900][labels[:900] == normal])
        areas.append(roc_auc_score(labels[900:] != normal, recognizer.recognize(vectors[900:]).novelty))
    assert np.mean(areas) > 0.985


def test_a_huge_class_keeps_a_bounded_sample_in_any_order_and_its_weight(clusters, taught, unknown_share):
    source = clusters(2, 8, apart=20, spreads=[1, 2])
    vectors, labels = source.draw([40_000, 1000])
    at_once, grown = taught(vectors, labels), taught(vectors[25_000:], labels[25_000:])
    grown.learn(vectors[:25_000], labels[:25_000])
    assert grown.classes == {"0": 40_000, "1": 1000}
    digests = [{name: part.digest for name, part in one.to_parts().items()} for one in (at_once, grown)]
    assert digests[0] == digests[1]
    assert sum(len(part.to_bytes()) for part in grown.to_parts().values()) < vectors.nbytes / 4
    assert 0.035 < unknown_share(grown, source.draw([4000, 100])[0]) < 0.065


def test_one_more_example_rewrites_only_its_neighbourhood(clusters, taught):
    source = clusters(400, 3, apart=30)
    recognizer = taught(*source.draw(25))
    before = recognizer.to_parts()
    recognizer.learn(*source.draw(1, [7]))
    fresh = {name: part for name, part in recognizer.to_parts().items() if part not in set(before.values())}
    assert 1 <= sum(name.startswith("kernel") for name in fresh) <= 4
    assert sum(name.startswith("kernel") for name in before) > 15
    assert sum(len(part.to_bytes()) for part in fresh.values()) < 400_000


@pytest.mark.parametrize("role", [Role.PICKED, Role.FITTED, Role.INFERRED])
def test_only_typical_examples_certify_the_rate(clusters, role):
    recognizer, source = Recognizer(), clusters(3)
    recognizer.learn(*source.draw(30), roles=[role] * 90)
    assert recognizer.approximate
    assert recognizer.false_alarm_rates() == dict.fromkeys("012")
    recognizer.learn(*source.draw(10))
    assert not recognizer.approximate
    recognizer.false_alarm_rate = 0.01
    assert recognizer.recognize(source.centres).approximate


def test_a_copy_learns_alone_and_readers_see_whole_models(clusters, taught):
    source = clusters(12, apart=10)
    original = taught(*source.draw(20, [0, 1]))
    learner = original.copy()
    with ThreadPoolExecutor(4) as pool:
        learning = [pool.submit(learner.learn, *source.draw(20, [number])) for number in range(2, 12)]
        seen = list(pool.map(lambda _: learner.recognize(source.centres).labels, range(100)))
        assert [future.result() for future in learning] == [None] * 10
    assert all(label in (None, str(number)) for labels in seen for number, label in enumerate(labels))
    assert (len(original.classes), len(learner.classes)) == (2, 12)


def test_odd_examples_are_the_strays_of_each_class(clusters):
    recognizer, source = Recognizer(), clusters(3, apart=10)
    assert len(recognizer.odd_examples(0.1, 50).vectors) == 0
    vectors, labels = source.draw(200)
    vectors[[0, 201, 402]] += 3
    recognizer.learn(vectors, labels, roles=np.resize([Role.TYPICAL, Role.FITTED, Role.INFERRED, Role.TYPICAL], 600))
    odd = recognizer.odd_examples(0.1, 1000)
    rows = [int(np.flatnonzero((vectors == vector).all(axis=1))[0]) for vector in odd.vectors]
    assert {0, 201} <= set(rows) and 402 not in rows
    assert odd.labels.tolist() == labels[rows].tolist()
    assert 35 < len(rows) < 50 and odd.p_values.max() <= 0.1
    assert odd.sizes == dict.fromkeys("012", 150)
    assert recognizer.odd_examples(0.1, 10).sizes["0"] == pytest.approx(150 * 10 / len(rows))


def test_mislabelled_examples_in_many_blocks_do_not_let_unknowns_through(clusters, taught, unknown_share):
    source = clusters(10, 32, apart=0.8)
    vectors, labels = source.draw(300, np.arange(8))
    labels[::10] = source.rng.permutation(labels[::10])
    recognizer = taught(vectors, labels)
    assert 0.025 < unknown_share(recognizer, source.draw(300, np.arange(8))[0]) < 0.07
    assert unknown_share(recognizer, source.draw(300, [8, 9])[0]) > 0.5


def test_widening_is_the_same_as_teaching_the_zeros(clusters, taught):
    source = clusters(3)
    (vectors, labels), fresh = source.draw(30), np.pad(source.draw(20)[0], ((0, 0), (0, 2)))
    padded, widened = np.pad(vectors, ((0, 0), (0, 2))), taught(vectors, labels)
    widened.widen(2)
    widened.learn(padded, labels)
    assert np.array_equal(widened.recognize(fresh).novelty, taught(padded, labels).recognize(fresh).novelty)


@pytest.mark.parametrize("width", [4, 16, 100])
@pytest.mark.parametrize("named", [10, 24, 40])
def test_a_small_class_beside_a_dense_one_is_accepted(clusters, taught, unknown_share, width, named):
    source = clusters(3, width)
    source.centres[:] = 8 * width**0.25 * np.eye(3, width, -1)
    recognizer = taught(*source.draw(400, [0]))
    recognizer.learn(*source.draw(named, [1]), roles=[Role.CORRECTED] * named)
    assert unknown_share(recognizer, source.draw(300, [1])[0]) < (0.45 if width == 4 and named < 25 else 0.3)
    assert unknown_share(recognizer, source.draw(300, [2])[0]) > 0.95
