import numpy as np
import pytest

from openworld.errors import NotFoundError, OpenWorldError
from openworld.recognition import Recognizer

GOOD = [1.0, 2.0]


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        ([GOOD, [1, np.nan]], "Row 1.*NaN"),
        (np.array([GOOD, [np.inf, 1]], np.float32), "Row 1.*infinity"),
        ([GOOD, [1e300, 1]], "Row 1.*beyond"),
        ([GOOD, [1, None]], "Row 1"),
        ([GOOD, [1, 2, 3]], "Row 1.*3 numbers where 2"),
        ([[1, 2, 3], [1, 2, 3]], "Row 0.*3 numbers where 2"),
        ([GOOD, ["1", "x"]], "Row 1.*real numbers"),
        ([GOOD, [1j, 2]], "Row 1.*real numbers"),
        ([GOOD, 5], "Row 1"),
        (GOOD, "one row of numbers per item"),
        (None, "one row of numbers per item"),
        (np.zeros((2, 2, 2)), r"shape \(2, 2, 2\)"),
    ],
)
def test_bad_vectors_are_refused_by_row_and_change_nothing(taught, vectors, message):
    recognizer = taught([GOOD], ["a"])
    with pytest.raises(OpenWorldError, match=message):
        recognizer.recognize(vectors)
    with pytest.raises(OpenWorldError, match=message):
        recognizer.learn(vectors, ["b", "b"])
    assert recognizer.classes == {"a": 1}


@pytest.mark.parametrize("label", [None, float("nan"), "", " ", "a\0", "\ud800", "x" * 501, ["a"]], ids=range(8))
def test_a_bad_label_is_refused_by_row(label):
    with pytest.raises(OpenWorldError, match=r"Row 1.*class name"):
        Recognizer().learn([GOOD, GOOD], ["a", label])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Recognizer().learn([GOOD, GOOD], ["a"]), "2 vectors came with 1 label"),
        (lambda: Recognizer().learn([GOOD, GOOD], "ab"), "one label per vector"),
        (lambda: Recognizer().learn([GOOD], ["a"], roles=[9]), "one Role"),
        (lambda: Recognizer(model="svm"), "cap, nno"),
        *[(lambda r=r: Recognizer(false_alarm_rate=r), "above 0 and below 1") for r in (0, 1, 5, np.nan, "0.1")],
    ],
)
def test_bad_arguments_name_the_fix(call, message):
    with pytest.raises(OpenWorldError, match=message):
        call()


def test_forgetting_an_absent_class_is_an_error():
    with pytest.raises(NotFoundError, match="'a'"):
        Recognizer().forget("a")


def test_an_empty_batch_gives_empty_verdicts(taught):
    assert len(taught([GOOD], ["a"]).recognize([])) == 0


def test_the_callers_array_is_not_kept(taught):
    vectors = np.array([GOOD], np.float32)
    recognizer = taught(vectors, ["a"])
    vectors += 1000
    assert recognizer.recognize([GOOD]).labels == ["a"]
