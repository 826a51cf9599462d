"""The models other than the default."""

import numpy as np
import pytest

from openworld.parts import Part
from openworld.recognition import MODELS, Recognizer, Role


def detectors(recognizer):
    return sum(name.startswith("detector") for name in recognizer.to_parts())


@pytest.mark.parametrize("model", MODELS[1:])
def test_each_model_is_calibrated_bounded_restorable_and_open_to_new_classes(clusters, taught, unknown_share, model):
    source = clusters(3, 8, apart=6)
    recognizer = taught(*source.draw(400, [0, 1]), model=model)
    (fresh, truth), strangers = source.draw(500, [0, 1]), source.draw(200, [2])[0]
    assert np.mean(recognizer.recognize(fresh).closest == truth) > 0.98
    assert 0.02 < unknown_share(recognizer, fresh) < 0.08
    assert unknown_share(recognizer, strangers) > 0.95
    assert (recognizer.recognize(fresh + 1e4).p_values == 0).all()

    recognizer.learn(strangers[:3], ["new"] * 3, roles=[Role.PICKED] * 3)
    assert recognizer.recognize(strangers).labels.count("new") > 140
    assert 0.02 < unknown_share(recognizer, fresh) < 0.08
    stored = {name: Part.from_bytes(part.to_bytes()) for name, part in recognizer.to_parts().items()}
    restored = Recognizer.from_parts(stored, false_alarm_rate=0.05)
    assert np.array_equal(restored.recognize(fresh).novelty, recognizer.recognize(fresh).novelty)


def test_detectors_train_at_the_first_learn_and_at_refit_and_go_with_their_examples(clusters, taught):
    source = clusters(3)
    vectors, labels = source.draw([60, 10], [0, 1])
    recognizer = taught(vectors, labels, model="ocodm")
    assert not np.allclose(recognizer.recognize(vectors).novelty, taught(vectors, labels).recognize(vectors).novelty)
    recognizer.learn(*source.draw(60, [2]))
    assert detectors(recognizer) == 1
    recognizer.refit()
    assert detectors(recognizer) == 2
    recognizer.learn(vectors[:60], labels[:60], replacing=["0"])
    assert detectors(recognizer) == 2
    recognizer.learn(vectors[:20], labels[:20], replacing=["0"])
    assert detectors(recognizer) == 1


def test_nno_learns_to_ignore_a_noisy_direction(clusters, taught):
    source = clusters(6, 6, apart=4)
    (vectors, labels), (fresh, truth) = source.draw(100), source.draw(100)
    for rows in (vectors, fresh):
        rows[:, 0] = source.rng.normal(0, 40, len(rows))
    recognizer = taught(vectors[:1], labels[:1], model="nno")
    recognizer.learn(vectors[1:], labels[1:])
    euclidean = np.mean(recognizer.recognize(fresh).closest == truth)
    recognizer.refit()
    assert np.mean(recognizer.recognize(fresh).closest == truth) > max(euclidean + 0.15, 0.85)
