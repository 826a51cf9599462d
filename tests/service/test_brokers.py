"""Real Redis and Mosquitto. Kafka is librdkafka's mock cluster."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from redis import Redis as RedisClient
from redis.backoff import ConstantBackoff
from redis.retry import Retry

from benchmarks.brokers import MockKafka, Mosquitto, Redis
from benchmarks.processes import Relay, free_port, wait_until
from openworld import OpenWorldError, World
from openworld.errors import StorageError
from openworld_services.sources import Pump, pump_url


@pytest.fixture(params=[Redis, Mosquitto, MockKafka])
def broker(request, tmp_path, needs):
    needs(request.param.program)
    with request.param(tmp_path / "broker") as broker:
        yield broker


@pytest.fixture
def redis(tmp_path, needs):
    needs("redis-server")
    with Redis(tmp_path / "redis") as broker:
        yield broker


def pump_until(pump, world, count):
    receipts = []
    wait_until(lambda: receipts.append(pump.move(world)) or world.status().items >= count)
    return list(filter(None, receipts))


def test_messages_come_in_and_verdicts_go_out(broker, start, folder, vectors):
    published = broker.listen("verdicts")
    server = start(folder, sources=[broker.url("items")], publish=[broker.url("verdicts")])
    wait_until(lambda: f'_up{{worker="{broker.url("")[:4]}' in server.api.get(f"{server.url}/metrics").text)
    cat, dog = vectors.of("cat", 1)[0], vectors.of("dog", 1)[0]
    named = json.dumps({"id": "rex", "item": dog, "metadata": {"by": "door"}})
    broker.send("items", [json.dumps(cat), json.dumps(cat), named, b"\xff not a vector"])
    server.post("/items", items=[dog], ids=["by-http"])

    wait_until(lambda: len(published()) >= 5)
    rows = {row["id"]: row for row in map(json.loads, published())}
    assert rows == {row["id"]: row for row in server.feed()}
    assert sorted(str(row["closest"]) for row in rows.values()) == ["None", "cat", "cat", "dog", "dog"]
    assert rows["rex"]["metadata"] == {"by": "door"}
    assert server.stop() == 0


def test_a_message_is_acknowledged_after_its_commit_and_only_then(broker, world, vectors, monkeypatch):
    def refuse(*_, **__):
        raise StorageError("the disk is full")

    with closing(Pump(broker.url("items"))) as pump:
        pump.move(world)
        broker.send("items", map(json.dumps, vectors.of("cat", 50)))
        with monkeypatch.context() as patch, pytest.raises(StorageError):
            patch.setattr(world, "ingest", refuse)
            pump_until(pump, world, 1)
        pump_until(pump, world, 50)
        pump.close()

        broker.send("items", map(json.dumps, vectors.of("dog", 1)))
        assert [receipt.closest for receipt in pump_until(pump, world, 51)] == [["dog"]]


def test_a_clean_stop_in_a_backlog_doubles_no_mqtt_message(tmp_path, needs, world, vectors):
    needs("mosquitto")
    with Mosquitto(tmp_path / "broker") as broker, closing(Pump(broker.url("line/+/#"))) as pump:
        pump.move(world)
        broker.send("line/1/camera", [json.dumps(item) for item in vectors.of("cat", 600)])
        while world.status().items < 600:
            pump.move(world)
            pump.close()
        assert pump.move(world) is None
    assert world.status().items == 600


def test_redis_fields_are_columns_and_each_world_gets_every_entry(redis, tmp_path):
    redis.client().xadd("rows", {"id": "a", "size": "3", "colour": "red"})
    for name in ("one", "two"):
        with World.create(tmp_path / name, kind="table") as world, closing(Pump(redis.url("rows"))) as pump:
            pump_until(pump, world, 1)
            assert world.item("a").content["colour"] == "red"


def test_verdicts_wait_for_a_broker_that_is_down_even_across_a_restart(redis, start, folder, vectors):
    redis.stop()
    server = start(folder, publish=[redis.url("verdicts")])
    server.post("/items", items=vectors.of("cat", 2), ids=["a", "b"], metadata=[{"huge": "x" * 900_000}, {"n": 1}])
    server.kill()
    start(folder, publish=[redis.url("verdicts")])
    redis.start()
    published = redis.listen("verdicts")
    wait_until(lambda: len(published()) == 2)
    assert [(row["id"], row.get("metadata")) for row in map(json.loads, published())] == [("a", None), ("b", {"n": 1})]


def test_a_wrong_password_is_reported_and_never_shown(redis, start, folder, world):
    redis.client().config_set("requirepass", "right")
    url = redis.url("items").replace("//", "//:hunter22@")
    with pytest.raises(OpenWorldError, match="password") as error:
        pump_url(world, url, print)
    server = start(folder, sources=[url])
    wait_until(lambda: "will retry" in server.log.read_text())
    assert "hunter22" not in str(error.value) + server.log.read_text() + server.api.get(f"{server.url}/metrics").text


def gaps(caplog):
    return [record.fields for record in caplog.records if "lost before" in record.getMessage()]


@pytest.fixture
def mosquitto(tmp_path, needs):
    needs("mosquitto")
    with ExitStack() as stack:
        yield lambda *settings: stack.enter_context(Mosquitto(tmp_path / "mosquitto", *settings))


@pytest.mark.parametrize("limit", ["max_packet_size", "message_size_limit"])
def test_a_verdict_over_the_brokers_limit_holds_no_other_back(mosquitto, start, folder, vectors, limit):
    broker = mosquitto(f"{limit} 500")
    published = broker.listen("verdicts")
    server = start(folder, publish=[broker.url("verdicts")])
    metadata = [{"note": "x" * 600}, None, {"n": 1}]
    server.post("/items", items=vectors.of("cat", 3), ids=["a", "b" * 550, "c"], metadata=metadata)
    wait_until(lambda: "too large to publish" in server.log.read_text() and len(published()) == 2)
    assert [(row["id"], row.get("metadata")) for row in map(json.loads, published())] == [("a", None), ("c", {"n": 1})]


def test_a_lost_mqtt_session_is_reported(mosquitto, world, caplog):
    broker = mosquitto()
    with closing(Pump(broker.url("items"))) as pump:
        for lost in (False, False, True):
            broker.stop()
            if lost:
                (broker.folder / "mosquitto.db").unlink()
            broker.start()
            pump.move(world)
            pump.close()
            assert len(gaps(caplog)) == lost


def test_an_earlier_topic_stops_feeding(mosquitto, world, vectors):
    broker = mosquitto()
    with closing(Pump(broker.url("old/#?client_id=line"))) as pump:
        pump.move(world)
    broker.send("old/1", map(json.dumps, vectors.of("cat", 3)))
    with closing(Pump(broker.url("new?client_id=line"))) as pump:
        pump.move(world)
        broker.send("old/1", map(json.dumps, vectors.of("cat", 3)))
        broker.send("new", map(json.dumps, vectors.of("dog", 1)))
        assert [receipt.closest for receipt in pump_until(pump, world, 1)] == [["dog"]]


def test_mqtt_over_tls_takes_large_and_mislabelled_messages(mosquitto, world, vectors, certificate):
    port = free_port()
    broker = mosquitto(f"listener {port} 127.0.0.1", f"certfile {certificate}", f"keyfile {certificate}")
    with pytest.raises(OpenWorldError, match="certificate"):
        Pump(f"mqtts://localhost:{port}/items").move(world)
    with closing(Pump(f"mqtts://localhost:{port}/items?ca_certs={certificate}")) as pump:
        pump.move(world)
        as_text = Properties(PacketTypes.PUBLISH)
        as_text.PayloadFormatIndicator = 1
        client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
        client.connect("127.0.0.1", broker.port)
        client.publish("items", b"\xff is no text", properties=as_text)
        broker.send("items", [json.dumps(vectors.of("dog", 1)[0]) + " " * 3_000_000])
        pump_until(pump, world, 2)
    assert world.status().bad == 1


def test_entries_trimmed_before_they_were_read_are_counted_once(redis, world, vectors, caplog):
    def send(count, keep=None):
        redis.send("items", map(json.dumps, vectors.of("cat", count)))
        if keep is not None:
            redis.client().xtrim("items", maxlen=keep, approximate=False)

    send(9, keep=5)  # before the world's time
    with closing(Pump(redis.url("items"))) as pump:
        pump_until(pump, world, 5)
        send(3, keep=3)  # only what has been read goes
        pump_until(pump, world, 8)
        send(10, keep=4)
        pump_until(pump, world, 12)
        send(2, keep=0)
        pump.move(world)
        send(1)
        pump_until(pump, world, 13)
        assert [gap["count"] for gap in gaps(caplog)] == [6, 2]

        redis.client().flushall()
        pump.close()
        pump.move(world)
        assert "group" in gaps(caplog)[2]["cause"]


def test_two_redis_streams_of_one_name_do_not_collide(redis, world, vectors):
    for database, name in enumerate(["cat", "dog"]):
        client = redis.client()
        client.select(database)
        client.xadd("items", {"data": json.dumps(vectors.of(name, 1)[0])}, id="1-1")
        with closing(Pump(redis.url("items").replace("/0?", f"/{database}?"))) as pump:
            pump_until(pump, world, database + 1)
    stored = {item.id: item.verdict.closest for item in world.verdicts()}
    assert stored == {"items:1-1": "cat", f"127.0.0.1:{redis.port}/1/items:1-1": "dog"}


@pytest.mark.parametrize("cut", [b"*8\r\n*2", b"XACK", b":8\r\n"], ids=["entries", "acknowledgement", "its answer"])
def test_a_lost_packet_from_or_to_redis_neither_loses_nor_doubles(redis, world, vectors, cut):
    redis.send("items", map(json.dumps, vectors.of("cat", 8)))
    cuts = []

    def lose_once(data):
        is_hit = data == cut if cut.startswith(b":") else cut in data
        return cuts.append(data) if is_hit and not cuts else data

    with Relay(redis.port, lose_once) as relay, closing(Pump(f"redis://127.0.0.1:{relay.port}/0?stream=items")) as pump:
        with pytest.raises(OpenWorldError):
            pump_until(pump, world, 9)
        for _ in range(3):
            pump.move(world)
    assert (world.status().items, redis.client().xpending("items", world.id)["pending"]) == (8, 0)


@pytest.mark.parametrize(("named", "stored"), [(False, 16), (True, 8)])
def test_a_sender_that_retries_across_a_restart_doubles_entries_that_have_no_id(redis, world, vectors, named, stored):
    """Redis saves what it has run before it stops, but does not answer. By default, redis-py then sends it again."""
    pipeline = RedisClient("127.0.0.1", redis.port, retry=Retry(ConstantBackoff(0.05), 1000)).pipeline(False)
    for number, item in enumerate(vectors.of("cat", 8)):
        pipeline.xadd("items", {"data": json.dumps({"item": item, "id": f"cat {number}" if named else None})})
    with ThreadPoolExecutor() as pool:
        pool.submit(pipeline.execute_command("SHUTDOWN").execute, raise_on_error=False)
        redis.process.wait()
        redis.settings = ["--rename-command", "SHUTDOWN", ""]
        redis.start()
    assert redis.client().xlen("items") == 16
    with closing(Pump(redis.url("items"))) as pump:
        assert len(wait_until(lambda: pump.move(world))) == 16
    assert world.status().items == stored
