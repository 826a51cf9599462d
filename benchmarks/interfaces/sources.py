"""A backlog through each source, and through each broker's bare client."""

import shutil
import sys
import tempfile
from contextlib import closing

import orjson

from benchmarks.brokers import MockKafka, Mosquitto, Redis
from benchmarks.interfaces.cases import BATCH
from openworld import World
from openworld_services.sources import Pump

KAFKA_BYTES = 16_000_000  # the mock cluster keeps 5 MB in each of four partitions


def pumped(case, clock, url, count=None, fill=None, joins=False):
    """Seconds for the whole stream, at the rate of `count` items. The clock starts at the first poll that gives any."""
    count, folder = count or len(case.stream), tempfile.mkdtemp(dir=case.folder)
    shutil.copytree(case.folder / "taught", folder, dirs_exist_ok=True)
    with World.open(folder) as world, closing(Pump(url)) as pump:
        world.recognize(case.stream[:1])
        if fill:  # MQTT keeps messages only for a session that exists
            pump.move(world)
            pump.close()
            fill()
        done = 0
        while joins and not done and count > BATCH:  # the first poll is mostly the wait to join Kafka's group
            done = len(pump.move(world) or ())
        untimed = done
        while done < count:
            if done == untimed:
                started = clock()
            done += len(pump.move(world) or ())
        world.alerts()
        seconds = clock() - started
        assert (world.status().items, world.status().bad) == (count, 0)
    shutil.rmtree(folder)
    return seconds * len(case.stream) / (count - untimed)


def followed_file(case, clock):
    return {"ingest": pumped(case, clock, str(case.folder / "stream.jsonl"))}


def watched_folder(case, clock):
    return {"ingest": pumped(case, clock, str(case.file("stream").parent))}


def standard_input(case, clock):
    sys.stdin = (case.folder / "stream.jsonl").open()
    return {"ingest": pumped(case, clock, "-")}


def _messages(case):
    return (case.folder / "stream.jsonl").read_bytes().splitlines()


def redis(case, clock):
    """Each bare client reads, decodes and acknowledges in batches, and stores nothing."""
    with Redis(case.folder / "redis") as broker:
        broker.send("items", _messages(case))
        client = broker.client()
        client.xgroup_create("items", "bare", id="0")
        started = clock()
        while answer := client.xreadgroup("bare", "bare", {"items": ">"}, count=BATCH):
            client.xack("items", "bare", *[entry for entry, fields in answer[0][1] if orjson.loads(fields[b"data"])])
        return {"bare": clock() - started, "ingest": pumped(case, clock, broker.url("items"))}


def mqtt(case, clock):
    from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5
    from paho.mqtt.packettypes import PacketTypes
    from paho.mqtt.properties import Properties

    with Mosquitto(case.folder / "mosquitto") as broker:
        client, received = Client(CallbackAPIVersion.VERSION2, "bare", protocol=MQTTv5), []  # as ours
        session = Properties(PacketTypes.CONNECT)
        session.SessionExpiryInterval, session.ReceiveMaximum = 3600, BATCH
        client.on_message = lambda _client, _data, message: received.append(len(orjson.loads(message.payload)))
        client.on_subscribe = lambda *_: client.disconnect()
        client.connect("127.0.0.1", broker.port, clean_start=False, properties=session)
        client.subscribe("items", qos=1)
        client.loop_forever()
        ours = pumped(case, clock, broker.url("items"), fill=lambda: broker.send("items", _messages(case)))
        started = clock()
        client.reconnect()
        while len(received) < len(case.stream):
            client.loop()
        return {"bare": clock() - started, "ingest": ours}


def kafka(case, clock):
    messages = _messages(case)
    messages = messages[: KAFKA_BYTES // max(map(len, messages))]
    with MockKafka() as broker:
        url = broker.url("items")
        broker.send("items", messages)
        with closing(broker.consumer("items")) as consumer:
            consumer.poll()
            started, left = clock(), len(messages) - 1
            while left:
                left -= len([orjson.loads(message.value()) for message in consumer.consume(min(BATCH, left), 1)])
                consumer.commit(asynchronous=False)
            bare = (clock() - started) * len(case.stream) / len(messages)
        return {"bare": bare, "ingest": pumped(case, clock, url, len(messages), joins=True)}
