"""A backlog through each source."""

import shutil
import sys
import tempfile
from contextlib import closing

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
    with Redis(case.folder / "redis") as broker:
        broker.send("items", _messages(case))
        return {"ingest": pumped(case, clock, broker.url("items"))}


def mqtt(case, clock):
    with Mosquitto(case.folder / "mosquitto") as broker:
        return {"ingest": pumped(case, clock, broker.url("items"), fill=lambda: broker.send("items", _messages(case)))}


def kafka(case, clock):
    messages = _messages(case)
    messages = messages[: KAFKA_BYTES // max(map(len, messages))]
    with MockKafka() as broker:
        url = broker.url("items")
        broker.send("items", messages)
        return {"ingest": pumped(case, clock, url, len(messages), joins=True)}
