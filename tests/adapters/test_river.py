import numpy as np
import pandas as pd
import pytest
from river import checks

from openworld import OpenWorldError
from openworld.adapters.river import OpenWorldClassifier

NEAR = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])


@pytest.mark.parametrize("check", list(checks.yield_checks(OpenWorldClassifier())), ids=lambda check: check.__name__)
def test_river_checks(check):
    check(OpenWorldClassifier())


def test_an_unknown_becomes_a_class_with_features_of_its_own():
    classifier = OpenWorldClassifier()
    assert classifier.predict_one({"a": 0}) is None
    classifier.learn_many(NEAR, [False] * 60)
    assert classifier.predict_one({"a": 0.1}) is False
    assert classifier.predict_one({"a": 0.1, "late": 30}) is None
    classifier.learn_one({"late": 30.5}, ("any", "value"))
    fresh = pd.DataFrame({"a": [0.1, 0.1, 90], "late": [0, 30, 0]}, index=[4, 5, 6])
    assert classifier.predict_many(fresh).to_dict() == {4: False, 5: ("any", "value"), 6: None}


@pytest.mark.parametrize(("x", "y"), [({"a": "red"}, 1), ({"a": np.nan}, 1), ({"a": 1e99}, 1), ({"a": 50}, None)])
def test_a_bad_example_is_refused_at_once_and_changes_nothing(x, y):
    classifier = OpenWorldClassifier()
    classifier.learn_many(NEAR, [0] * 60)
    with pytest.raises(OpenWorldError, match=r"feature 'a'|one label"):
        classifier.learn_one(x, y)
    assert [classifier.predict_one({"a": a}) for a in (0, 50)] == [0, None]


def test_confidence_is_high_amid_a_class_and_low_far_from_it():
    classifier = OpenWorldClassifier()
    for x in range(30):
        classifier.learn_one({"x": x}, "low")
    assert classifier.confidence_one({"x": 10.2}) > 0.9 > 0.1 > classifier.confidence_one({"x": 500})
