import numpy as np


def test_a_class_of_all_but_identical_examples_works_beside_a_wide_one(taught):
    rng = np.random.default_rng(0)
    spot = np.full((30, 4), 8, np.float32)
    spot[:, 0] = np.arange(30) * 1e-20  # distinct, so they are no copies, yet at distance 0 in any arithmetic
    recognizer = taught(np.vstack([rng.standard_normal((60, 4)), spot]), ["wide"] * 60 + ["spot"] * 30)
    verdicts = recognizer.recognize([[0, 0, 0, 0], spot[0], [0, 9, 9, 9]])
    assert verdicts.labels == ["wide", "spot", None] and np.isfinite(verdicts.novelty).all()
