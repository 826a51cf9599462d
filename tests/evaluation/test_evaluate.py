import tempfile

import numpy as np
import pandas as pd
import pytest

from openworld import OpenWorldError
from openworld.evaluation import evaluate, render_report, summarize
from openworld.recognition import MODELS

SIZES = {"a": 300, "b": 100}


def test_classes_far_apart_are_flagged_announced_and_learned(blobs, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    found = evaluate(*blobs({"a": 300, "b": 200, "c": 20}), kind="vector")
    assert [ability.grade for ability in summarize(found).abilities] == ["good"] * 4
    assert (found.open_set.m_new, found.open_set.wrong_class) == (0, 0)
    assert found.open_set.auroc > 0.99
    assert [(one.name, one.stream_items) for one in found.new_classes] == [("b", 60)]
    assert found.alerts.announced == 1 and found.alerts.items_before_alert <= 30
    assert found.learning[0].new_accuracy == 0
    assert [step.answers_per_class for step in found.learning] == sorted(s.answers_per_class for s in found.learning)
    assert {one.name for one in found.forgetting} == {"a", "c"}
    (at_rate,) = [setting for setting in found.trade_off if setting.false_alarm_rate == 0.05]
    assert at_rate.open_world_error == found.open_set.open_world_error
    assert not list(tmp_path.glob("openworld-*"))


def test_labels_that_mean_nothing_get_a_bad_answer(blobs):
    found = evaluate(*blobs(SIZES, apart=0), kind="vector")
    assert found.open_set.auroc == pytest.approx(0.5, abs=0.15)
    assert found.alerts.announced == 0
    assert "flagging new items" in summarize(found).reason


def test_one_class_gives_the_false_alarm_rate_and_says_what_is_missing(blobs):
    found = evaluate(*blobs({"normal": 800}), kind="vector", false_alarm_rate=0.2)
    assert found.open_set.f_new == pytest.approx(0.2, abs=0.1)
    assert (found.open_set.m_new, found.learning, found.forgetting) == (None, [], [])
    assert "cannot show" in summarize(found).answer
    assert "only false alarms were measured" in render_report(found)


def test_compare_ranks_every_model_on_the_same_items(blobs):
    found = evaluate(*blobs(SIZES, apart=4), kind="vector", compare=True)
    assert sorted(rank.model for rank in found.models) == sorted(MODELS)
    errors = [rank.open_set.open_world_error for rank in found.models]
    assert errors == sorted(errors)
    assert {(rank.open_set.known_items, rank.open_set.new_items) for rank in found.models} == {(75, 85)}
    assert f"The model {found.models[0].model} has the lowest" in render_report(found)


def test_tables_signals_and_images(blobs, monkeypatch):
    monkeypatch.setattr("openworld.evaluation.replay.FEW_ITEMS", 0)  # spares training each encoder five times
    vectors, labels = blobs({"a": 60, "b": 16})
    table = pd.DataFrame(vectors).add_prefix("x").assign(colour=["red", "blue"] * 38)
    pitch = np.where(np.array(labels) == "a", 0.5, 2.0)[:, None]
    windows = np.sin(pitch * np.arange(64)) + 0.05 * np.random.default_rng(0).normal(size=(76, 64))
    pictures = np.clip(128 + 100 * np.repeat(windows[:, None, :16], 16, axis=1), 0, 255).astype(np.uint8)
    for kind, items, encoder in (("table", table, None), ("signal", windows, None), ("image", pictures, "deep-svdd")):
        found = evaluate(items, labels, kind=kind, encoder=encoder)
        assert found.setup.kind == kind and found.open_set.auroc > 0.95
        assert any("figures are rough" in note for note in found.notes)


def test_bad_items_and_copies_are_noted(blobs):
    vectors, labels = blobs({"a": 40})
    items = [*vectors, *vectors, [np.nan] * 8, [1.0, 2.0], vectors[0]]
    found = evaluate(items, [*labels, *labels, "a", "a", None], kind="vector")
    assert found.setup.items_used == 80
    assert "3 bad or unlabelled items" in found.notes[0] and "Row 82: no label" in found.notes[0]
    assert "copies" in found.notes[1]


@pytest.mark.parametrize(
    ("sizes", "options", "message"),
    [
        ({"a": 19, "b": 5}, {}, "largest of 2 classes has 19 items"),
        ({"a": 99, "b": 99, "c": 99}, {"max_items": 30}, "in the sample.*Set `max_items`"),
        ({"a": 40}, {"compare": True}, "none to hold back"),
        ({"a": 40}, {"model": "svm"}, "svm"),
        ({"a": 40}, {"false_alarm_rate": 5}, "rate"),
        ({"a": 40}, {"max_items": 0}, "at least 20"),
        ({"a": 40}, {"seed": -1}, "seed"),
        ({"a": 0}, {}, "no usable item"),
    ],
)
def test_what_cannot_be_evaluated_is_refused(blobs, sizes, options, message):
    with pytest.raises(OpenWorldError, match=message):
        evaluate(*blobs(sizes), kind="vector", **options)


def test_a_log_is_evaluated_by_its_templates():
    lines = [f"12:00:{n % 60:02} {'login accepted' if n % 4 else 'login failed'} for session {n}" for n in range(400)]
    found = evaluate(lines, [line.split()[2] for line in lines], kind="log")
    assert (found.open_set.accuracy, found.open_set.m_new, found.alerts.announced) == (1, 0, 1)
    assert found.alerts.items_before_alert <= 3
