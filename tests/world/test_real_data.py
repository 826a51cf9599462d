"""The loop with trained and pretrained encoders."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from openworld import OpenWorldError, World


@pytest.fixture(scope="module")
def digits():
    pixels, numbers = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(numbers))
    return pd.DataFrame(pixels[order]).add_prefix("pixel "), numbers[order]


def test_the_rate_holds_with_a_trained_encoder_and_after_hard_cases_are_labelled(tmp_path, digits):
    table, numbers = digits
    with World.create(tmp_path / "world", kind="table", false_alarm_rate=0.1) as world:
        world.teach(table[:700], numbers[:700])
        assert 0.06 < world.recognize(table[1100:]).labels.count(None) / 697 < 0.15
        world.ingest(table[700:1100], ids=range(700, 1100))
        for question in world.questions(25):
            world.label([question.item_id], numbers[int(question.item_id)])
        assert 0.05 < world.recognize(table[1100:]).labels.count(None) / 697 < 0.15


def test_the_rate_holds_where_the_network_can_only_learn_its_examples_by_heart(tmp_path):
    rng = np.random.default_rng(0)
    with World.create(tmp_path / "world", kind="vector", encoder="deep-svdd", false_alarm_rate=0.1) as world:
        world.teach(rng.standard_normal((600, 256)), rng.integers(20, size=600))
        rate = world.recognize(rng.standard_normal((2000, 256))).labels.count(None) / 2000
        assert 0.05 < rate < 0.14  # 0.18 if the examples that trained it also calibrated


def test_a_refit_keeps_groups_and_undo_of_a_teach_brings_the_old_encoder_back(tmp_path, digits):
    table, numbers = digits
    known, new = np.flatnonzero(numbers > 0), np.flatnonzero(numbers == 0)
    with World.create(tmp_path / "world", kind="table") as world:
        world.teach(table.iloc[known[:120]], numbers[known[:120]])
        world.ingest(table.iloc[new[:60]])
        groups, before = [group.id for group in world.groups()], world.embed(table[:5])
        world.teach(table.iloc[known[120:300]], numbers[known[120:300]])
        assert world.embed(table[:5]).shape != before.shape and not world.refit_due
        assert [group.id for group in world.groups()] == groups != []
        world.undo()
        assert np.array_equal(world.embed(table[:5]), before)
        ids = world.ingest(table.iloc[known[300:450]]).ids
        for number in range(1, 10):
            world.label(np.array(ids)[numbers[known[300:450]] == number], number)
        assert world.refit_due
        world.refit()
        assert not world.refit_due and groups[0] in [group.id for group in world.groups()]


def test_an_untaught_table_scales_itself_and_groups_its_rows(tmp_path, digits):
    table, numbers = digits
    rows = np.flatnonzero(np.isin(numbers, [0, 4, 6]))
    with World.create(tmp_path / "world", kind="table") as world:
        with pytest.raises(OpenWorldError, match="first"):
            world.embed(table[:1])
        for batch in np.array_split(rows, 4):
            assert not world.ingest(table.iloc[batch], ids=batch).errors
        groups = [numbers[[*map(int, group.item_ids)]] for group in world.groups()]
    assert {np.bincount(group).argmax() for group in groups} == {0, 4, 6}
    assert sum(np.bincount(group).max() for group in groups) > 0.9 * sum(map(len, groups))


def test_an_explanation_names_the_column_that_makes_a_row_unusual(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(80, 3)) + np.repeat([0, 9], 40)[:, None], columns=["a", "b", "c"])
    with World.create(tmp_path / "world", kind="table") as world:
        world.teach(table, ["low"] * 40 + ["high"] * 40)
        odd, usual = world.explain({"a": 0, "b": -25, "c": 0}), world.explain(table[-1:])
    assert odd.verdict.label is None and next(iter(odd.unusual_columns)) == "b"
    assert list(usual.scores) == ["high", "low"] and {item.label for item in usual.nearest} == {"high"}


def test_a_group_of_texts_comes_with_its_words(tmp_path):
    def texts(*stems):
        return [f"{start} {stem}{end}" for stem in stems for start in ("Help,", "Hi,", "Sorry,") for end in "?.!"]

    with World.create(tmp_path / "world", kind="text") as world:
        parcels = texts("my parcel is late", "where is my order", "the delivery never came", "track my shipment")
        bills = texts("I was charged twice", "send me the invoice", "the bill is too high", "refund my payment")
        world.teach(parcels + bills, ["parcel"] * 36 + ["bill"] * 36)
        world.ingest(texts("I must reset password", "how to reset password", "reset password link fails"))
        (alert,), (group,) = world.alerts(), world.groups()
    assert set(alert.evidence.words[:2]) == {"reset", "password"} and group.suggested_name == "reset_password"


def test_a_script_without_a_main_guard_runs_once(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys\n"
        "from sklearn.datasets import load_breast_cancer\n"
        "from openworld import World\n"
        "print('top level', flush=True)\n"
        "table, labels = load_breast_cancer(return_X_y=True, as_frame=True)\n"
        "(world := World.create(sys.argv[1], kind='table')).teach(table, labels)\n"
        "print(len(world.classes()))\n"
    )
    result = subprocess.run([sys.executable, script, tmp_path / "world"], capture_output=True, text=True, check=True)
    assert result.stdout.splitlines() == ["top level", "2"]


def test_a_vector_world_loads_no_heavy_library(tmp_path):
    script = (
        "import sys\n"
        "from openworld import World\n"
        "world = World.create(sys.argv[1], kind='vector')\n"
        "world.teach([[0, 0], [0, 1]], ['a', 'a'])\n"
        "world.label(world.ingest([[9, 9]]).ids, 'b')\n"
        "world.groups(), world.questions(1), world.class_health()\n"
        "print(*sys.modules)\n"
    )
    result = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True)
    assert not {"torch", "river", "transformers", "streamlit", "pandas", "sklearn"} & {*result.stdout.split()}
