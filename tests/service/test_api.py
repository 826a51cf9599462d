import base64
import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import numpy as np
import pytest
from filelock import FileLock
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.processes import wait_until
from openworld import World


def metric(server, name, **labels):
    families = text_string_to_metric_families(server.api.get(f"{server.url}/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    return sum(sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items())


def test_the_whole_loop(server, vectors):
    server.post("/items", items=vectors.of("cat", 150) + vectors.of("dog", 150))
    fox = server.post("/items", items=vectors.of("fox", 60))["verdicts"]
    assert {verdict["label"] for verdict in fox} == {None}

    alert = next(alert for alert in server.get("/alerts") if alert["kind"] == "new_class")
    assert alert["group_id"] in [group["id"] for group in server.get("/groups")]
    assert server.get("/questions", count=3)
    event = server.post(
        "/labels", item_ids=server.get(f"/groups/{alert['group_id']}")["item_ids"], name="fox", by="ana"
    )
    assert server.get("/history")[0] == server.get(f"/history/{event['id']}") == event

    probes = vectors.of("fox", 20)
    assert [row["label"] for row in server.post("/recognize", items=probes)["verdicts"]].count("fox") >= 15
    server.post("/undo")
    assert {row["label"] for row in server.post("/recognize", items=probes)["verdicts"]} == {None}


def test_verdicts_are_the_librarys_in_either_encoding(server, world, vectors):
    items = vectors.of("cat", 5) + vectors.of("fox", 5)
    expected = world.recognize(items)
    packed = [base64.b64encode(np.array(item, "<f4").tobytes()).decode() for item in items]
    for sent in (items, packed):
        rows = server.post("/items", items=sent, ids=list("abcdefghij"))["verdicts"]
        assert [row["label"] for row in rows] == expected.labels
        assert [row["novelty"] for row in rows] == pytest.approx(expected.novelty.tolist(), abs=1e-4)
        assert [row["confidence"] for row in rows] == pytest.approx(expected.confidence.tolist(), abs=1e-4)
    assert [row["confidence"] for row in server.feed()] == [row["confidence"] for row in rows]
    assert server.get("/status")["items"] == 10
    assert np.array_equal(np.float32(server.post("/embed", items=items)["vectors"]), world.embed(items))


def test_an_item_reads_back_whatever_its_id(server, vectors):
    (item,) = vectors.of("cat", 1)
    server.post("/items", items=[item], ids=["a/b c?"], times=["2024-05-01T12:00:00Z"], metadata=[{"who": "<b>"}])
    stored = server.get("/items/a%2Fb%20c%3F")
    assert (stored["content"], stored["time"], stored["metadata"]) == (item, "2024-05-01T12:00:00Z", {"who": "<b>"})
    assert server.get("/explanations/a%2Fb%20c%3F")["nearest"][0]["label"] == "cat"
    assert server.post("/explanations", item=item)["verdict"]["closest"] == "cat"


def test_a_bad_item_does_not_stop_its_batch(server, vectors):
    for item in [[1.0], "text", "", None, [None] * 12, [1e39] * 12, {"a": 1}, [[1] * 12], []]:
        bad, good = server.post("/items", items=[item, *vectors.of("cat", 1)])["verdicts"]
        assert good["closest"] == "cat"
        assert bad["novelty"] is None
        assert server.get(f"/items/{bad['id']}")["error"] == bad["error"]


def test_an_id_with_other_content_is_an_error(server, vectors):
    first, other = vectors.of("cat", 2)
    server.post("/items", items=[first], ids=["x"])
    assert "error" in server.post("/items", items=[other], ids=["x"])["verdicts"][0]
    assert server.get("/items/x")["content"] == first


def test_refusals_are_one_line_with_a_fitting_status(server):
    as_json = {"content-type": "application/json"}
    answers = [
        (404, "nope", server.api.get("/items/nope")),
        (404, "Not Found", server.api.get("/itemz")),
        (404, "fox", server.api.post("/classes/forget", json={"name": "fox"})),
        (422, "2 ids", server.api.post("/items", json={"items": [[1]], "ids": ["a", "b"]})),
        (422, "body.id", server.api.post("/items", json={"items": [[1]], "id": ["a"]})),
        (422, "not JSON", server.api.post("/items", content=b'{"items": [[NaN]]}', headers=as_json)),
        (422, "not JSON", server.api.post("/items", content=b"[" * 100_000, headers=as_json)),
        (422, "Content-Type", server.api.post("/items", content=b'{"items": []}')),
        (422, "10000", server.api.post("/items", json={"items": [[1]] * 10_001})),
        (413, "64 MiB", server.api.post("/items", content=bytes(65 * 2**20), headers=as_json)),
        (413, "64 MiB", server.api.post("/items", content=(bytes(2**20) for _ in range(65)), headers=as_json)),
    ]
    for status, words, answer in answers:
        assert answer.status_code == status
        assert words in answer.text
        assert len(answer.text) < 300
    assert server.get("/status")["items"] == 0


def test_deep_metadata_is_a_bad_item_and_spares_the_feed(server, vectors):
    for depth in (250, 600):
        nested = '{"a":' * depth + "1" + "}" * depth
        body = f'{{"items": {vectors.of("cat", 1)}, "metadata": [{nested}]}}'
        answer = server.api.post("/items", content=body, headers={"content-type": "application/json"})
        assert "error" in answer.json()["verdicts"][0]
    assert len(server.feed()) == len(server.get("/items", status="bad")["items"]) == 2


def test_paging_visits_every_item_once(server, vectors):
    ids = [row["id"] for row in server.post("/items", items=vectors.of("dog", 25))["verdicts"]]
    seen, page = [], {"next": 0}
    while page["next"] is not None:
        page = server.get("/items", status="streamed", after=page["next"], limit=10)
        seen += [item["id"] for item in page["items"]]
    assert seen == ids


def test_the_feed_waits_and_resumes_across_a_restart(start, folder, world, vectors):
    server = start(folder)
    threading.Timer(0.3, world.ingest, [vectors.of("cat", 3)], {"ids": ["a", "b", "c"]}).start()  # another process's
    first = server.get("/feed", wait=50, limit=2)
    assert [row["id"] for row in first["verdicts"]] == ["a", "b"]
    server.kill()

    server = start(folder)
    rest = server.get("/feed", cursor=first["cursor"])
    assert [row["id"] for row in rest["verdicts"]] == ["c"]
    world.ingest(vectors.of("dog", 200) + vectors.of("fox", 60))
    page = wait_until(lambda: (page := server.get("/feed", cursor=rest["cursor"]))["alerts"] and page)
    assert len(page["verdicts"]) == 260
    assert server.get("/feed", cursor=page["cursor"]) == {"verdicts": [], "alerts": [], "cursor": page["cursor"]}


def test_waiting_requests_share_a_commit_and_a_full_queue_says_429(start, folder, vectors):
    server = start(folder, max_queue=20)
    items = vectors.of("cat", 10) + vectors.of("dog", 10)
    with ThreadPoolExecutor(20) as pool:
        with FileLock(folder / ".writer.lock"):  # as another process's long write would
            answers = [pool.submit(server.post, "/items", items=[item], ids=[str(n)]) for n, item in enumerate(items)]
            wait_until(lambda: metric(server, "openworld_queued_items") == 20)
            refused = server.api.post("/items", json={"items": items[:1]})
        verdicts = [answer.result()["verdicts"][0] for answer in answers]
    assert refused.status_code == 429
    assert int(refused.headers["retry-after"]) >= 1
    assert [(row["id"], row["closest"]) for row in verdicts] == [
        (str(n), "cat" if n < 10 else "dog") for n in range(20)
    ]
    assert metric(server, "openworld_batches_total", source="http") <= 2
    wait_until(lambda: metric(server, "openworld_items") == 20)
    assert metric(server, "openworld_http_request_seconds_count", status="429") == 1
    assert len(server.post("/items", items=vectors.of("cat", 50))["verdicts"]) == 50  # larger than the queue, but alone


def test_classes_are_managed(server, vectors):
    ids = server.post("/examples", items=vectors.of("fox", 20), labels=[7] * 20, metadata=[{"den": 3}] * 20)["ids"]
    assert server.get(f"/items/{ids[0]}")["metadata"] == {"den": 3}
    server.post("/classes/rename", old="7", new="a/fox")
    server.post("/classes/merge", names=["cat", "dog"], into="pet")
    assert server.get("/classes") == {"a/fox": 20, "pet": 120}
    assert {row["name"] for row in server.get("/classes/health")} == {"a/fox", "pet"}
    late = server.api.post("/labels", json={"item_ids": ids[:1], "name": "pet", "expected": {ids[0]: "7"}})
    assert late.status_code == 409 and "from '7' to 'a/fox'" in late.text
    server.post("/classes/forget", name="pet")
    assert server.api.put("/false-alarm-rate", json={"false_alarm_rate": 0.1}).json()["false_alarm_rate"] == 0.1
    assert server.post("/refit")["classes"] == 1


def test_backup_erase_and_prune(server, vectors, folder, tmp_path):
    server.post("/items", items=vectors.of("cat", 3), ids=["old", "secret", "new"], times=[1e9, None, None])
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy" / "world.db").write_bytes(server.api.get("/backup").content)
    server.post("/erase", item_ids=["secret"])
    assert server.post("/prune", older_than="2020-01-01T00:00:00Z") == {"pruned": 1}
    assert [row["id"] for row in server.feed()] == ["new"]
    assert not list(folder.glob(".backup-*"))
    with World.open(tmp_path / "copy") as copy:
        assert copy.status().items == 3


def test_an_empty_folder_becomes_a_world_that_takes_no_paths(start, tmp_path):
    server = start(tmp_path / "new")
    assert server.api.get("/status").status_code == 409
    assert server.api.get(f"{server.url}/healthz").json() == {"status": "ok"}
    assert server.api.post("/world", json={"kind": "image", "encoder": str(tmp_path)}).status_code == 422
    server.post("/world", kind="image", encoder="deep-svdd")
    assert server.api.post("/world", json={"kind": "text"}).status_code == 409

    pixels = np.random.default_rng(0).integers(0, 256, (8, 8), np.uint8)
    path = tmp_path / "private.png"
    Image.fromarray(pixels).save(path)
    names = [
        str(path),
        path.as_uri(),
        f"{server.url}/docs/assets/favicon.png",
        {"path": str(path)},
        {"bytes": str(path)},
    ]
    rows = server.post("/items", items=[base64.b64encode(path.read_bytes()).decode(), pixels.tolist(), *names])[
        "verdicts"
    ]
    assert ["error" in row for row in rows] == [False, False] + [True] * len(names)
    assert server.api.post("/examples", json={"items": [str(path)], "labels": ["a"]}).status_code == 422
    stored = base64.b64decode(server.get(f"/items/{rows[0]['id']}")["content"])
    assert np.array_equal(Image.open(io.BytesIO(stored)), pixels)


def test_sigterm_answers_what_is_under_way_and_exits_cleanly(server, folder, vectors):
    with ThreadPoolExecutor(2) as pool:
        feed = pool.submit(server.get, "/feed", wait=50, cursor="999999-0")
        with FileLock(folder / ".writer.lock"):
            answer = pool.submit(server.post, "/items", items=vectors.of("cat", 1))
            wait_until(lambda: metric(server, "openworld_queued_items") == 1)
            server.process.terminate()
            assert feed.result()["verdicts"] == []
        assert answer.result()["verdicts"][0]["closest"] == "cat"
    server.process.join(60)
    assert server.process.exitcode == 0
    assert [json.loads(line)["event"] for line in server.log.read_text().splitlines()] == ["serving", "stopped"]


def test_the_docs_need_no_network(server):
    page = httpx2.get(f"{server.url}/docs").text
    assert "https://" not in page
    assert httpx2.get(f"{server.url}/docs/assets/swagger-ui-bundle.js").status_code == 200


def test_keep_days_prunes_old_items(start, folder, world, vectors):
    world.ingest(vectors.of("cat", 2), ids=["old", "new"], times=[1e9, None])
    server = start(folder, keep_days=30)
    wait_until(lambda: [row["id"] for row in server.feed()] == ["new"])


def test_a_refit_that_is_due_happens_in_the_background(start, tmp_path, vectors):
    with World.create(tmp_path / "learning", kind="vector", encoder="deep-svdd") as world:
        world.teach(vectors.of("cat", 10), ["cat"] * 10)
        world.label(world.ingest(vectors.of("dog", 200)).ids, "dog")
        assert world.refit_due
        start(world.path)
        wait_until(lambda: not world.refit_due)


def test_feedback_in_bulk_shows_in_the_accuracy_and_its_metrics(server, vectors):
    rows = server.post("/items", items=vectors.of("cat", 75) + vectors.of("fox", 25))["verdicts"]
    assert server.get("/accuracy")["estimate"] is None
    server.post("/labels", item_ids=[row["id"] for row in rows], names=["cat"] * 75 + ["fox"] * 25)
    accuracy = server.get("/accuracy")
    assert accuracy["low"] < 0.75 < accuracy["high"] and accuracy["checked"] == 100
    assert server.get("/accuracy", since="2999-01-01T00:00:00Z")["checked"] == 0
    wait_until(lambda: metric(server, "openworld_accuracy", window="7d") == accuracy["estimate"])


def test_refit_takes_columns_and_built_in_encoders_only(start, tmp_path):
    with World.create(tmp_path / "flows", kind="table") as world:
        world.teach([{"size": n / 3, "port": 80 + n % 2} for n in range(30)], ["a", "b"] * 15)
    server = start(tmp_path / "flows")
    for name in (str(tmp_path), "inspection"):
        assert server.api.post("/refit", json={"encoder": name}).status_code == 422
    assert "deep-svdd" in server.get("/encoders")["table"]
    with ThreadPoolExecutor() as pool, FileLock(tmp_path / "flows/.learner.lock"):
        pool.submit(server.post, "/refit", encoder="deep-svdd", columns={"size": "ignore"})
        wait_until(lambda: server.get("/refit")["progress"] is not None)
    assert server.get("/refit") == {"progress": None}
    assert server.get("/input")["size"].startswith("ignored")


def test_a_read_only_server_follows_the_writers_and_changes_nothing(start, folder, world, vectors):
    (folder / "openworld.toml").write_text("keep_days = 1")
    server, foxes = start(folder, read_only=True), vectors.of("fox", 5)
    world.teach(vectors.of("fox", 40), ["fox"] * 40)
    assert {row["closest"] for row in server.post("/recognize", items=foxes)["verdicts"]} == {"fox"}
    for path, body in {"/items": {"items": foxes}, "/classes/forget": {"name": "fox"}, "/refit": {}}.items():
        assert server.api.post(path, json=body).status_code == 403
    assert server.api.get(f"{server.url}/healthz").json() == {"status": "ok"}
    assert "retry" not in server.log.read_text()


def test_a_model_only_backup_is_served_with_the_same_verdicts(start, server, vectors, tmp_path):
    (model := tmp_path / "model").mkdir()
    (model / "world.db").write_bytes(server.api.get("/backup", params={"model_only": True}).content)
    shipped, items = start(model), vectors.of("cat", 3) + vectors.of("fox", 3)
    assert shipped.post("/recognize", items=items) == server.post("/recognize", items=items)
    assert (shipped.get("/items")["items"], shipped.get("/history")) == ([], [])
    wait_until(lambda: metric(shipped, "openworld_classes") == 2)
    with pytest.raises(RuntimeError, match="read-only, and the setting 'keep_days'"):
        start(model, keep_days=1)
