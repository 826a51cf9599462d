"""Every expected value here can be worked out on paper from the rows beside it."""

from collections import Counter
from dataclasses import astuple

import numpy as np
import pytest

from openworld.evaluation import metrics, pooling
from openworld.evaluation.figures import Alerts, NewClass, OldClass, Step
from openworld.evaluation.metrics import Detection, Outcomes, Raised, automation
from openworld.evaluation.replay import Round


def outcomes(*rows):
    """Rows of truth, closest class and p-value, at a rate of 0.05. The classes x and y are new."""
    truth, closest, p_values = zip(*rows, strict=True)
    labels = [name if p > 0.05 else None for name, p in zip(closest, p_values, strict=True)]
    is_new = np.array([name in "xy" for name in truth])
    return Outcomes(
        np.array(truth, object),
        is_new,
        np.array(labels, object),
        np.array(closest, object),
        np.array(p_values),
        np.array(p_values),
    )


KNOWN = [("a", "a", 0.9), ("a", "a", 0.5), ("a", "b", 0.3), ("b", "b", 0.04), ("b", "a", 0.02)]
NEW = [("x", "a", 0.0), ("x", "a", 0.03), ("x", "b", 0.05), ("x", "b", 0.3)]


def test_open_set_figures():
    found = metrics.open_set(outcomes(*KNOWN, *NEW))
    assert (found.known_items, found.new_items) == (5, 4)
    assert (found.accuracy, found.wrong_class, found.f_new) == (2 / 5, 1 / 5, 2 / 5)
    assert found.m_new == 1 / 4
    assert found.open_world_error == pytest.approx(3 / 5 + 1 / 4)
    assert found.closed_set_error == 2 / 5
    # The new items are stranger than 5, 4, 3 and 2 known ones, and the last ties with a third.
    assert found.auroc == pytest.approx((5 + 4 + 3 + 2.5) / 20)


def test_without_new_items_only_the_known_figures_exist():
    found = metrics.open_set(outcomes(*KNOWN))
    assert (found.f_new, found.m_new, found.open_world_error, found.auroc) == (2 / 5, None, None, None)
    assert metrics.roc(outcomes(*KNOWN)) == []


def test_trade_off_rejects_at_the_rate_itself():
    found = metrics.trade_off(outcomes(*KNOWN, *NEW), [0.01, 0.3])
    assert astuple(found[0]) == pytest.approx((0.01, 0, 3 / 4, 2 / 5 + 3 / 4))
    assert astuple(found[1]) == pytest.approx((0.3, 3 / 5, 0, 3 / 5))


def test_the_area_under_the_plotted_curve_is_the_auroc():
    false, true = zip(*metrics.roc(outcomes(*KNOWN, *NEW)), strict=True)
    assert np.trapezoid(true, false) == pytest.approx(14.5 / 20)


def test_alerts_are_sorted_into_first_repeated_mixed_and_false():
    stream = np.array(list("aaxxaxxyxyaxyy"), object)
    raised = [
        Raised(4, [0, 1, 2, 3]),  # half known: false
        Raised(7, [2, 3, 4, 5]),  # three quarters x, of which four have come
        Raised(10, [6, 7, 8, 9]),  # x and y alike: mixed
        Raised(12, [8, 11]),  # x again
    ]
    found = metrics.score_alerts(raised, stream, ["x", "y"])
    assert found == Detection(Counter(a=4, x=6, y=4), {"x": 4, "y": None}, repeats=1, mixed=1, false=1)
    other = Detection(Counter(a=6), {"v": 9, "w": 30}, repeats=0, mixed=0, false=2)
    assert metrics.total_alerts([found, other]) == Alerts(20, 4, 3, 9, repeats=1, mixed=1, false=3)


def test_learning_and_forgetting_pool_the_rounds():
    def played(new, delay, answers, before, after):
        first, last = outcomes(*before), outcomes(*after)
        return Round(first, Detection(Counter({new: 7}), {new: delay}, 0, 0, 0), 0, [0, answers], [first, last])

    rounds = [
        played(
            "x",
            None,
            4,
            [("a", "a", 1), ("a", "a", 1), ("x", "a", 1), ("x", "a", 0)],
            [("a", "a", 1), ("a", "x", 1), ("x", "x", 1), ("x", "x", 0)],
        ),
        played("y", 5, 2, [("a", "a", 1), ("b", "b", 0), ("y", "b", 0)], [("a", "a", 0), ("b", "b", 1), ("y", "y", 1)]),
    ]
    assert pooling.learning(rounds) == [Step(0, 3 / 4, 0), Step(3, 2 / 4, 2 / 3)]
    assert pooling.forgetting(rounds) == [OldClass("a", 3, 1, 1 / 3), OldClass("b", 1, 0, 1)]
    assert pooling.new_classes(rounds) == [NewClass("y", 7, 5, 0, None, 1), NewClass("x", 7, None, 1 / 2, "a", 1 / 2)]


def test_automation_counts_a_sure_item_of_a_new_class_as_wrong():
    by_confidence = {one.confidence: one for one in automation(outcomes(*KNOWN, *NEW))}
    assert astuple(by_confidence[0.3]) == pytest.approx((0.3, 3 / 5, 2 / 3, 2 / 4))
    assert astuple(by_confidence[0.95]) == (0.95, 0, None, None)
