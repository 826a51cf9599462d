import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from openworld import NotFoundError, OpenWorldError, World
from openworld.errors import BadItem

pytestmark = pytest.mark.stores("sqlite", "postgresql")


def test_an_ingested_item_reads_back_whole_after_reopening(world, blobs):
    vectors, when = blobs.draw([0, 7]), datetime(2020, 5, 17, 12, tzinfo=UTC)
    receipt = world.ingest(
        vectors, ids=["a", 7], times=[when, "2020-05-17T12:00:00Z"], metadata=[{"from": "é\0"}, None]
    )
    assert (receipt.ids, receipt.labels, receipt.metadata) == (["a", "7"], ["0", None], [{"from": "é\0"}, None])
    with World.open(world.path) as again:
        first, second = again.item("a"), again.item("7")
    assert np.array_equal(first.content, vectors[0])
    assert (first.time, second.time, first.metadata) == (when, when, {"from": "é\0"})
    assert (first.verdict.label, second.verdict.label, first.verdict.p_value) == ("0", None, receipt.p_values[0])


def test_ids_times_and_metadata_may_come_from_pandas_with_gaps(world, blobs):
    frame = pd.DataFrame({"id": [1000, None], "time": pd.array(["1600000000", None], "string")})
    frame["due"] = pd.to_datetime(["2020-01-01", None])
    receipt = world.ingest(blobs.centres[:2], ids=frame["id"], times=frame["time"], metadata=frame[["due"]])
    assert (receipt.errors, receipt.ids[0], world.item(1000).time.timestamp()) == ({}, "1000", 1.6e9)
    assert receipt.metadata == [{"due": "2020-01-01 00:00:00"}, {"due": None}]
    assert [item.id for item in world.items(label=0)] == ["1000"]
    assert len(world.traffic(slices=np.int64(3))) == 3


def test_reading_and_ingesting_leave_the_model_alone(world, blobs, scores):
    before, version = scores(world), world.status().model_version
    world.recognize(blobs.draw([5] * 50))
    assert world.status().items == 0
    blobs.feed(world, 300, c5=40)
    world.alerts(), world.groups(), world.questions(3), world.map()
    assert (scores(world), world.status().model_version) == (before, version)


@pytest.mark.parametrize(
    ("item", "field", "cause"),
    [
        ([np.nan] * 16, {}, "NaN"),
        ([1.0, 2.0], {}, "16"),
        (BadItem("{oops", "not JSON"), {}, "not JSON"),
        (None, {"times": [None, "yesterday", None]}, "time"),
        (None, {"times": [None, 1.7e12, None]}, "seconds"),
        (None, {"times": [None, np.zeros(2), None]}, "time"),
        (None, {"ids": ["a", 2.0**53, "c"]}, "id"),
        (None, {"ids": ["a", 2.5, "c"]}, "id"),
        (None, {"ids": ["a", "nul\0", "c"]}, "NUL"),
        (None, {"metadata": [None, "text", None]}, "dict"),
    ],
)
def test_a_bad_item_is_kept_with_its_reason_and_the_rest_go_on(world, blobs, item, field, cause):
    good = blobs.centres[:3].tolist()
    receipt = world.ingest([good[0], good[1] if item is None else item, good[2]], **field)
    assert list(receipt.errors) == [1] and cause in receipt.errors[1]
    assert receipt.labels == ["0", None, "2"] and np.isnan(receipt.p_values[1])
    assert [(each.id, each.error) for each in world.items(status="bad")] == [(receipt.ids[1], receipt.errors[1])]
    status = world.status()
    assert (status.items, status.bad, status.unknown) == (3, 1, 0)


def test_the_same_id_is_stored_once_and_other_content_under_it_is_an_error(world, blobs):
    one, other = blobs.centres[:2]
    for _ in range(2):
        receipt = world.ingest([one, one, other], ids=["x", "x", "x"])
        assert receipt.labels == ["0", "0", None] and list(receipt.errors) == [2]
    assert receipt.repeats == [0, 1, 2]
    assert np.allclose(world.item("x").content, one)
    (kept,) = world.items(status="bad")
    assert np.allclose(kept.content, other) and world.status().items == 2
    world.erase(["x"])
    assert world.items(status="streamed") == []


def test_a_mistaken_first_ingest_can_be_erased_and_sent_again(empty, blobs):
    empty.ingest([[1.0, 2.0], [3.0, 4.0]], ids=["a", "b"], times=[None, "yesterday"])
    assert "erase that" in empty.ingest([[3.0, 4.0]], ids=["b"]).errors[0]
    empty.erase(["a", "b"])
    assert empty.ingest(blobs.draw([0, 1]), ids=["a", "b"]).errors == {}


def test_a_repeat_gets_its_first_verdict_though_the_model_has_moved_on(world, blobs):
    item = blobs.centres[5:6]
    assert world.ingest(item, ids=["x"]).labels == [None]
    world.teach(blobs.draw([5] * 30), ["new"] * 30)
    assert world.ingest(item, ids=["x"]).labels == [None]
    assert (world.item("x").verdict.label, world.item("x").current.label) == (None, "new")
    assert world.items(status="unknown") == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda w, x: w.teach([x[0], x[1] * np.inf], ["a", "b"]), "Row 1"),
        (lambda w, x: w.teach([x[0], x[1][:3]], ["a", "b"]), "Row 1"),
        (lambda w, x: w.teach(x, ["a", None]), "Row 1"),
        (lambda w, x: w.teach(x, ["a", " "]), "Row 1"),
        (lambda w, x: w.teach(x, ["a"]), "2 items and 1 labels"),
        (lambda w, x: w.teach(x, "ab"), "list"),
        (lambda w, x: w.teach(x, {"a", "b"}), "order"),
        (lambda w, x: w.teach(x, pd.Series([1, None])), "Row 1: It has no label"),
        (lambda w, x: w.teach(x[:1], pd.DataFrame({"label": ["a"]})), "one column"),
        (lambda w, x: w.group(None), "None"),
        (lambda w, x: w.items(ids=["a"], status="bad"), "not both"),
        (lambda w, x: w.traffic(slices=2.5), "slices"),
        (lambda w, x: w.teach(x, ["a", "a"], ids=["same", "same"]), "other content"),
        (lambda w, x: w.teach([x[0], x[0]], ["a", "b"], ids=["same", "same"]), "twice"),
        (lambda w, x: w.recognize([x[0], x[1] * np.nan]), "Row 1"),
        (lambda w, x: w.ingest(x, ids=["one"]), "2 items and 1 ids"),
        (lambda w, x: w.label(["nobody"], "a"), "nobody"),
        (lambda w, x: w.label("one-id", "a"), "list"),
        (lambda w, x: w.dismiss(99), "99"),
        (lambda w, x: w.forget("nothing"), "nothing"),
        (lambda w, x: w.undo(99), "99"),
        (lambda w, x: setattr(w, "false_alarm_rate", 5), "rate"),
    ],
)
@pytest.mark.stores("sqlite")  # most never reach the database
def test_a_refused_call_names_the_cause_and_changes_nothing(world, blobs, call, message):
    before = world.status(), world.history(), len(world.items(limit=1000))
    with pytest.raises(OpenWorldError, match=message):
        call(world, blobs.draw([5, 6]))
    assert (world.status(), world.history(), len(world.items(limit=1000))) == before


def test_pages_of_items_cover_the_stream_once_in_either_direction(world, blobs):
    ids = list(blobs.feed(world, 25))
    newest = world.items(status="streamed", limit=10)
    older = world.items(status="streamed", before=newest[-1].position)
    assert [item.id for item in newest + older] == ids[::-1]
    assert [item.id for item in world.verdicts(after=older[0].position)] == ids[15:]
    assert [item.id for item in world.items(search=ids[24].upper())] == [ids[24]]
    assert {item.label for item in world.items(status="example", label="2")} == {"2"}
    with pytest.raises(NotFoundError):
        world.item("nobody")


def test_traffic_follows_the_items_own_times(world, blobs):
    start = datetime(2024, 1, 1, tzinfo=UTC)
    world.ingest(blobs.centres[[0, 0, 7, 1]], times=[start + timedelta(days=day) for day in (0, 0, 10, 20)])
    slices = world.traffic(slices=21)
    busy = [((each.start - start).days, each.known, each.unknown) for each in slices if each.known or each.unknown]
    assert busy == [(0, {"0": 2}, 0), (10, {}, 1), (20, {"1": 1}, 0)]


def test_two_handles_that_bring_the_same_ids_at_once_store_them_once(world, blobs):
    vectors = blobs.mix(200)[0]
    with World.open(world.path) as other, ThreadPoolExecutor() as threads:
        receipts = list(threads.map(lambda each: each.ingest(vectors, ids=range(200)), [world, other]))
    assert sorted(len(receipt.repeats) for receipt in receipts) == [0, 200] and world.status().items == 200


def test_handles_in_several_threads_share_one_world(world, make_blobs):
    def stream(seed):
        with World.open(world.path) as own:
            for _ in range(10):
                own.ingest(make_blobs().mix(18, c5=2)[0] + seed / 10)
                own.alerts()

    threads = [threading.Thread(target=stream, args=(seed,)) for seed in range(3)]
    for thread in threads:
        thread.start()
    world.teach(make_blobs().draw([6] * 30), ["six"] * 30)
    for thread in threads:
        thread.join()
    assert world.status().items == sum(sum(s.known.values()) + s.unknown for s in world.traffic()) == 600
    with World.open(world.path) as other:
        world.rename("six", "renamed")
        assert other.recognize(make_blobs().centres[6:7]).labels == ["renamed"]


def test_search_finds_values_however_old_and_not_the_names_of_columns(tmp_path, database):
    texts = [
        "Übergabe FEHLT",
        "ЗАКАЗ 17 ΟΔΟΣ",
        "注文が届かない İzmir Straße",
        'a "quoted" c:\\path',
        "nul\0then 100%_sure",
    ]
    with World.create(tmp_path, kind="table", columns=["size"], database=database) as world:
        world.ingest(
            [{"size": 1, "remark": text} for text in texts], [*"abcd", "É-1"], metadata=[{"sender": "Åsa"}, *[None] * 4]
        )
        world.ingest([{"size": 2, "remark": "заказы"}] * 1100)
        searches = {
            "übergabe fehlt": "a",
            " åSA ": "a",
            "заказ 17": "b",
            "οδος": "b",
            "届か": "c",
            "İZMIR straße": "c",
            '"quoted" C:\\p': "d",
            "é-1": "É-1",
            "%_s": "É-1",
        }
        for search, item_id in searches.items():
            assert [item.id for item in world.items(search=search)] == [item_id], search
        assert world.items(search="remark") == world.items(search="sender") == world.items(search="\ud800") == []
        world.ingest([{"size": 1, "remark": "Remarkable"}], ["e"])
        assert [item.id for item in world.items(search="remark", after=0)] == ["e"]
        world.label(["a"], "late")
        assert [item.id for item in world.items(status="streamed", label="late", search="fehlt")] == ["a"]
