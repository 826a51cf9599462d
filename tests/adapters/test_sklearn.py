import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from openworld import OpenWorldError
from openworld.adapters.sklearn import OpenWorldClassifier

NEAR = np.random.default_rng(0).normal(size=(60, 2))


@parametrize_with_checks([OpenWorldClassifier()])
def test_scikit_learn_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or one check skips itself
    check(estimator)


def test_it_works_in_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), OpenWorldClassifier())
    assert cross_val_score(pipeline, *load_wine(return_X_y=True)).mean() > 0.95


@pytest.mark.parametrize(
    ("old", "new", "unknown"), [(5, 2, -1), (" b", "", "something else"), (5, 2, "new"), ("b", "a", 0)]
)
def test_an_unknown_becomes_a_class_and_labels_keep_their_type(old, new, unknown):
    classifier = OpenWorldClassifier(unknown_label=unknown).fit(NEAR, [old] * 60)
    assert classifier.predict([[0, 0], [20, 20]]).tolist() == [old, unknown]
    classifier.partial_fit(NEAR[:5] + 20, [new] * 5)
    assert classifier.predict([[0, 0], [20, 20], [-40, 40]]).tolist() == [old, new, unknown]
    assert classifier.classes_.tolist() == [new, old]


def test_the_rate_can_change_after_fit():
    classifier = OpenWorldClassifier(unknown_label=-1).fit(NEAR, [0] * 60).set_params(false_alarm_rate=0.5)
    fresh = np.random.default_rng(1).normal(size=(500, 2))
    assert np.array_equal(classifier.predict(fresh) == -1, classifier.p_values(fresh) <= 0.5)
    assert 0.35 < np.mean(classifier.predict(fresh) == -1) < 0.65


def test_the_unknown_label_cannot_be_a_class():
    with pytest.raises(OpenWorldError, match="also a class"):
        OpenWorldClassifier(unknown_label=0).fit(NEAR, [0] * 60).predict(NEAR)


def test_confidence_is_high_amid_a_class_and_low_far_from_it():
    amid, far = OpenWorldClassifier().fit(NEAR, [0] * 60).confidence([[0, 0], [40, 40]])
    assert amid > 0.95 and far < 0.1
