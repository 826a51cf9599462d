"""Changing the encoder or the columns of a world that is in use."""

import numpy as np
import pytest

from openworld import ConflictError, OpenWorldError, World

pytestmark = pytest.mark.stores("sqlite", "postgresql")


@pytest.fixture
def table(tmp_path, database):
    with World.create(tmp_path, kind="table", columns=["x"], database=database) as world:
        world.teach(rows(0, 0, 40) + rows(20, 0, 40), ["a"] * 40 + ["b"] * 40)
        yield world


def rows(x, y, count):
    return [{"x": x + dx, "y": y + dy} for dx, dy in np.random.default_rng([x, y, count]).normal(size=(count, 2))]


def test_the_columns_change_while_the_world_goes_on(table):
    table.ingest(rows(90, 0, 30))
    groups, history, shares = {each.id: {*each.item_ids} for each in table.groups()}, table.history(), []
    assert table.recognize([{"x": 0, "y": 50}]).labels == ["a"]

    def meanwhile(share):
        if not shares:
            table.label(table.ingest(rows(40, 0, 20)).ids, "c")
        shares.append(share)

    with World.open(table.path) as other:
        other.refit(columns=["x", "y"], progress=meanwhile)
    assert shares == sorted(shares) and (shares[0], shares[-1]) == (0, 1)
    assert table.recognize([{"x": 0, "y": 50}, {"x": 40, "y": 0}]).labels == [None, "c"]
    assert {each.id: {*each.item_ids} for each in table.groups()} == groups != {}
    assert table.history()[1:] == history
    table.undo(), table.refit()
    assert table.classes() == {"a": 40, "b": 40} and table.recognize([{"x": 0, "y": 50}]).labels == [None]


def test_a_guess_that_new_columns_cannot_read_stops_nothing(table):
    named = table.ingest(rows(90, 0, 2)).ids
    table.ingest([row | {"y": "unreadable"} for row in rows(90, 0, 20)])
    table.label(named, "c")
    table.refit(columns={"x": "number", "y": "number"})
    table.label(named[:1], "d")
    assert table.classes() == {"a": 40, "b": 40, "c": 1, "d": 1}


def test_a_change_that_fails_changes_nothing(table):
    before = table.status(), table.describe_input()
    for change in ({"columns": ["nowhere"]}, {"encoder": "nonsense"}):
        with pytest.raises(OpenWorldError):
            table.refit(**change)
    assert (table.status(), table.describe_input()) == before


def test_a_slow_refit_does_not_bring_back_the_old_columns(table):
    table.teach(rows(5, 0, 10), ["a"] * 10)
    with pytest.raises(ConflictError):
        table.refit(progress=lambda _: table.refit(columns=["x", "y"]))
    assert table.recognize([{"x": 0, "y": 50}]).labels == [None]


def test_the_encoder_changes_in_an_untaught_world_too(empty, blobs):
    ids = set(blobs.feed(empty, 0, c5=30))
    empty.refit(encoder="deep-svdd")
    assert empty.status().encoder == "deep-svdd" and {*empty.groups()[0].item_ids} == ids
