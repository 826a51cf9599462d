"""The fast path beside the model's equations, written plainly."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score


def exact_scores(vectors, labels, items):
    """f_i for every item and class: one float64 solve over all examples, with no blocks and no routing."""
    names = np.unique(labels)
    among, to_items = cdist(vectors, vectors, "sqeuclidean"), cdist(items, vectors, "sqeuclidean")
    scale = np.median(np.sort(among)[:, 10])
    weights = np.linalg.solve(np.exp(-0.6 * among / scale) + 0.1 * np.eye(len(vectors)), labels[:, None] == names)
    sums = np.exp(-0.6 * to_items / scale) @ weights
    nearest = np.column_stack([to_items[:, labels == name].min(axis=1) for name in names])
    return names, sums.clip(1e-3, 1) * np.exp(-0.1 * nearest / scale)


def test_one_block_computes_the_equations(digits, taught):
    vectors, labels = digits
    names, exact = exact_scores(vectors[:600], labels[:600], vectors[600:900])
    recognizer = taught(vectors[:600], labels[:600])
    top = recognizer.top_classes(vectors[600:900], 10)
    np.testing.assert_allclose([[scores[name] for name in names] for scores in top], exact, atol=3e-3)
    assert [next(iter(scores)) for scores in top] == recognizer.recognize(vectors[600:900]).closest


def test_blocks_and_routing_lose_little_against_one_exact_solve(in_blocks):
    recognizer, vectors, labels, (fresh, truth) = in_blocks
    (names, exact), known = exact_scores(vectors, labels, fresh), np.isin(truth, labels)
    verdicts = recognizer.recognize(fresh)
    assert np.mean((verdicts.closest == truth)[known]) > np.mean((names[exact.argmax(axis=1)] == truth)[known]) - 0.01
    assert roc_auc_score(~known, verdicts.novelty) > roc_auc_score(~known, -exact.max(axis=1)) - 0.01
    top = recognizer.top_classes(fresh, 3)
    assert [next(iter(scores)) for scores in top] == verdicts.closest
    assert all(len(scores) == 3 and sorted(scores.values(), reverse=True) == [*scores.values()] for scores in top)


@pytest.mark.parametrize("families", [1, 70], ids=["shapeless", "in families"])
def test_thousands_of_classes_are_found_as_by_exact_class_means(clusters, taught, families):
    source = clusters(2100, 24, apart=3)
    source.centres += clusters(families, 24, apart=8, seed=1).centres[np.arange(2100) % families]
    (vectors, labels), (fresh, truth) = source.draw(3), source.draw(1)
    exact = cdist(fresh, vectors.reshape(2100, 3, 24).mean(axis=1)).argmin(axis=1).astype(str)
    assert np.mean(taught(vectors, labels).recognize(fresh).closest == truth) > np.mean(exact == truth) - 0.02
