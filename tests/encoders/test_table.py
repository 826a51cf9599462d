import io
import uuid
from csv import DictReader
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from openworld import World
from openworld.encoders import codec_for
from openworld.errors import OpenWorldError

COUNT = 60
START = datetime(2024, 3, 1, tzinfo=UTC)
RNG = np.random.default_rng(0)
PHRASES = ["the pump is leaking oil", "belt makes a loud noise", "the door will not close"]
FRAME = pd.DataFrame(
    {
        "size": RNG.normal(50, 5, COUNT).round(2),
        "bytes": RNG.lognormal(6, 3, COUNT).round(),
        "sensor": np.where(RNG.random(COUNT) < 0.2, np.nan, RNG.integers(0, 9, COUNT)),
        "site": RNG.choice(["north", "south"], COUNT),
        "urgent": RNG.random(COUNT) < 0.5,
        "version": 7,
    }
)
ROW = FRAME.iloc[0].to_dict()


@pytest.fixture(scope="module")
def table(fit):
    return fit("table", FRAME)


@pytest.mark.parametrize(
    ("name", "cells", "treatment"),
    [
        ("a", [str(uuid.UUID(int=7919**9 * i)) for i in range(COUNT)], "ignored: an id"),
        ("a", [f"T-{i}" for i in range(6)], "ignored: an id"),
        ("orderId", RNG.choice(10**6, COUNT), "ignored: an id"),
        ("a", range(1000, 1000 + COUNT), "ignored: a counter"),
        ("a", [START + timedelta(hours=i) for i in range(COUNT)], "ignored: a date"),
        ("a", ["01/03/2024 10:15 AM", "02/03/2024 11:00 PM"] * 9, "ignored: a date"),
        ("a", ["Fri, 01 Mar 2024 10:15:00 GMT", "01/Mar/2024:10:15:00 +0100"] * 9, "ignored: a date"),
        ("a", [START.timestamp() * 1000 + 977 * i for i in range(COUNT)], "ignored: a date"),
        ("a", [None, ""] * 9, "ignored: always empty"),
        ("store_id", [3, 17, 250] * 20, "category"),
        ("doors", ["2", "4"] * 28 + ["5+"] * 4, "category"),
        ("a", ["10.0.0.1", "10.0.0.2"] * 9, "category"),
        ("a", PHRASES * 20, "category"),
        ("a", [f"{PHRASES[i % 3]} since {i} days" for i in range(COUNT)], "text"),
        ("a", [f"水泵漏油已经很久了{i}" for i in range(COUNT)], "text"),
        ("response_time", RNG.random(COUNT), "number"),
        ("valid", RNG.choice(10**6, COUNT), "number"),
        ("a", ["1.5", "NA", "2", " 3e2 "], "number"),
        ("a", [1.5, 2.5, 3.5, "oops"], "number"),
    ],
)
def test_how_a_column_is_treated(fit, name, cells, treatment):
    rows = [{name: cell, "anchor": 0.5} for cell in cells]
    assert fit("table", rows).encoder.describe()[name].startswith(treatment)


def test_copied_rows_do_not_hide_an_id(fit):
    rows = [{"ticket": f"T-{i}", "x": 0.5} for i in range(COUNT)]
    assert fit("table", rows * 3).encoder.describe()["ticket"].startswith("ignored: an id")


def test_counters_are_used_when_there_is_nothing_else(fit):
    assert fit("table", [{"x": i} for i in range(COUNT)]).encoder.describe() == {"x": "number"}
    with pytest.raises(OpenWorldError, match="no column can be used"):
        fit("table", [{"id": i} for i in range(COUNT)])


def test_the_user_has_the_last_word(fit):
    frame = FRAME.assign(id=range(COUNT))
    treated = fit("table", frame, columns={" SENSOR": "category", "size": "ignore", "id": "number"}).encoder.describe()
    assert [treated[name] for name in ("sensor", "size", "id")] == ["category", "ignored: as asked", "number"]
    chosen = fit("table", frame, columns=["size", "id"]).encoder.describe()
    assert {name for name, treatment in chosen.items() if not treatment.startswith("ignored")} == {"size", "id"}
    with pytest.raises(OpenWorldError, match=r"no column 'weight'.*'size'"):
        fit("table", frame, columns=["weight"])


def test_cells_from_a_file_mean_what_typed_ones_do(fit):
    from_file = list(DictReader(io.StringIO(FRAME.to_csv(index=False))))
    for columns in (None, {"sensor": "category", "urgent": "category"}):
        typed, untyped = fit("table", FRAME, columns=columns), fit("table", from_file, columns=columns)
        np.testing.assert_array_equal(typed.vectors(from_file), typed.vectors(FRAME))
        np.testing.assert_allclose(untyped.vectors(FRAME), typed.vectors(FRAME), atol=1e-6)


def test_a_row_is_stored_the_same_from_any_container(table):
    contents = table.pack(FRAME)
    assert table.pack(FRAME.to_dict("records")) == contents
    assert table.pack(FRAME.convert_dtypes()[FRAME.columns[::-1]]) == contents
    assert table.pack(FRAME.astype({"site": "category"})) == contents


def test_whole_numbers_beside_floats_keep_every_digit(table):
    (content,) = table.pack(pd.DataFrame({"id": [2**60 + 1], "x": [0.5]}))
    assert table.codec.unpack(content) == {"id": 2**60 + 1, "x": 0.5}


def test_other_types_of_cell_are_stored_plainly(table):
    row = {"a": Decimal("1.5"), "b": date(2024, 3, 1), "c": pd.NA, "d": pd.NaT, "e": np.int8(3), 5: timedelta(0, 9)}
    (content,) = table.pack([row])
    assert table.codec.unpack(content) == {"a": 1.5, "b": "2024-03-01", "c": None, "d": None, "e": 3, "5": 9}


def test_names_match_loosely_and_extra_columns_are_no_features(table):
    assert table.distance(ROW, {f" {name.upper()}": cell for name, cell in ROW.items()} | {"extra": 5}) == 0


def test_nested_objects_become_columns(fit):
    fitted = fit("table", [{"source": {"port": port, "tags": ["a"]}} for port in (80, 443, 80, 22)])
    assert fitted.encoder.describe() == {"source.port": "number", "source.tags": "category"}


@pytest.mark.parametrize("cell", ["12 kg", "1,5", float("inf"), [1]])
def test_a_cell_that_is_no_number_is_an_error_and_not_a_gap(table, cell):
    errors = table.errors([ROW, ROW | {"size": cell}, ROW | {"size": ""}])
    assert list(errors) == [1]
    assert errors[1].startswith("column 'size' holds")


def test_a_missing_column_is_an_error_unless_examples_lacked_it(fit, table):
    assert "no column 'size'" in table.errors([{name: ROW[name] for name in ROW if name != "size"}])[0]
    sparse = fit("table", [{"a": 1.5, "b": 2}, {"a": 2.5}, {"b": 3}])
    assert sparse.distance({"a": 2}, {"a": 2, "b": None}) == 0
    assert list(sparse.errors([{"c": 1}])) == [0]


@pytest.mark.parametrize("change", [{"size": None}, {"sensor": None}, {"site": "east"}, {"version": 8}])
def test_gaps_unseen_categories_and_changed_constants_show(table, change):
    row = ROW | {"size": FRAME["size"].median(), "sensor": FRAME["sensor"].median()}
    assert 0.4 < table.distance(row, row | change) < 5


def test_unseen_categories_differ_from_each_other(table):
    assert table.distance(ROW | {"site": "east"}, ROW | {"site": "west"}) > 1
    assert table.distance(ROW | {"site": "köln"}, ROW | {"site": " Ko\u0308ln"}) == 0


def test_a_heavy_tail_neither_hides_small_values_nor_overflows(fit, table):
    assert table.distance(ROW | {"bytes": 500}, ROW | {"bytes": 5_000}) > 0.3
    assert np.isfinite(table.vectors([ROW | {"bytes": 1.7e308}, ROW | {"size": -1.7e308}])).all()
    extremes = [{"x": x} for x in (1.7e308, -1.7e308, 1e-320, 0)]
    assert np.isfinite(fit("table", extremes).vectors(extremes)).all()


def test_a_columns_unit_does_not_matter(fit):
    labels = FRAME["site"].tolist()
    other = FRAME.assign(size=FRAME["size"] * 1e-6 + 3)
    one, two = fit("table", FRAME, labels).vectors(FRAME), fit("table", other, labels).vectors(other)
    np.testing.assert_allclose(one, two, atol=1e-4)


def test_texts_that_share_words_are_close(fit):
    fitted = fit("table", [{"note": phrase} for phrase in PHRASES])
    note = {"note": "The pump is leaking oil again"}
    assert fitted.distance(note, {"note": PHRASES[0]}) < fitted.distance(note, {"note": PHRASES[1]}) / 2


def test_a_refit_accepts_the_examples_that_were_accepted(fit):
    first = [{"grade": grade, "x": 0.5} for grade in ("a", "b", "1")]
    fitted = fit("table", first)
    contents = fitted.pack(first + [{"grade": i / 7, "x": 0.5} for i in range(COUNT)])
    assert fitted.encoder.fit(contents, None)[0].encode(contents).errors == {}


def test_unusual_names_the_columns_that_differ(table):
    row, *neighbours = table.pack([ROW | {"size": 500, "site": "east"}, ROW, ROW])
    shares = table.encoder.unusual(row, neighbours)
    assert list(shares) == ["size", "site"]
    assert sum(shares.values()) == pytest.approx(1)
    assert table.encoder.unusual(neighbours[0], neighbours) == {}


def test_bad_rows(refusal):
    loop = {}
    loop["self"] = loop
    for bad, reason in [
        ([1, 2], "must be a dict"),
        ({}, "no columns"),
        ({"a": 1, "A ": 2}, "share a name"),
        ({"a": object()}, "type object"),
        ({"a": "\ud800"}, "cannot be stored"),
        ({"a": "x" * 1_000_001}, "limit is 1,000,000"),
        (dict.fromkeys(range(10_001), 0), "limit is 10,000"),
        (loop, "nested"),
    ]:
        assert reason in refusal("table", {"a": 1}, bad)
    with pytest.raises(OpenWorldError, match="share a name"):
        codec_for("table").pack(pd.DataFrame([[1, 2]], columns=["a", "a"]))


def test_ids_and_times_do_not_make_new_rows_look_novel(tmp_path, rng):
    def rows(first, centre):
        numbers = range(first, first + 400)
        times = [START + timedelta(minutes=number) for number in numbers]
        return pd.DataFrame(rng.normal(centre, 1, (400, 3))).assign(ticket=numbers, seen=times)

    with World.create(tmp_path / "world", kind="table") as world:
        world.teach(rows(0, 0), ["normal"] * 400)
        assert world.recognize(rows(10_000, 0)).labels.count(None) < 0.12 * 400
        assert world.recognize(rows(10_000, 5)).labels.count(None) > 0.95 * 400


def test_few_rows_of_many_columns_keep_the_false_alarm_rate(tmp_path, rng):
    def rows(count):
        sparse = rng.exponential(size=(count, 40)) * (rng.random((count, 40)) < 0.1)
        return pd.DataFrame(sparse + np.arange(count)[:, None] % 10 * (np.arange(40) < 3)).add_prefix("x")

    rates = []
    for trial in range(8):
        with World.create(tmp_path / str(trial), kind="table") as world:
            world.teach(rows(100), np.arange(100) % 10)
            rates.append(world.recognize(rows(200)).labels.count(None) / 200)
    assert 0.015 < np.mean(rates) < 0.075
