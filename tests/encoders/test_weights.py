"""Blocks of features and the embedding get the weights that the labels show."""

import numpy as np

from openworld import World


def test_an_embedding_joins_vectors_whose_classes_hide_in_noise(tmp_path, rng):
    def draw(count):
        classes = rng.integers(9, size=count)
        places = np.stack(np.divmod(classes, 3), axis=1) * 2 + rng.normal(0, 0.3, (count, 2))
        return np.hstack([places, rng.normal(size=(count, 30))]), classes

    (taught, labels), (fresh, truth) = draw(1200), draw(1500)
    mistakes = {}
    for encoder in ("as-given", "auto"):
        with World.create(tmp_path / encoder, kind="vector", encoder=encoder) as world:
            world.teach(taught, labels)
            verdicts = world.recognize(fresh)
            mistakes[encoder] = np.mean(verdicts.labels != truth.astype(str))
            assert 0.025 < verdicts.labels.count(None) / len(fresh) < 0.08
            described = world.describe_input()
    assert "embedding none" not in described["(weights)"]
    assert mistakes["auto"] <= mistakes["as-given"]


def test_vectors_that_need_no_embedding_stay_as_given(fit, rng):
    labels = np.arange(400) % 4
    vectors = (np.eye(8)[labels] * 20 + rng.normal(size=(400, 8))).astype(np.float32)
    fitted = fit("vector", vectors, list(map(str, labels)))
    np.testing.assert_array_equal(fitted.vectors(vectors), vectors)
    assert not fitted.trained.any()
    assert fitted.encoder.describe()["(weights)"] == "features 1, Deep SVDD embedding none"


def test_categories_that_tell_nothing_lose_weight(fit, rng):
    labels = np.arange(180) % 6
    rows = [
        {"size": label + rng.normal(0, 0.15)} | {name: rng.choice([*"abcde"]) for name in "xyz"} for label in labels
    ]
    fitted, plain = fit("table", rows, list(map(str, labels))), fit("table", rows)
    row, other_size, other_category = (
        rows[0],
        rows[0] | {"size": 1},
        rows[0] | {"x": "b" if rows[0]["x"] == "a" else "a"},
    )
    ratios = [one.distance(row, other_category) / one.distance(row, other_size) for one in (fitted, plain)]
    assert 0 < ratios[0] < ratios[1] / 3
