"""Speed through the server's doors, beside the library's. Run: python -m benchmarks.service [--items N]

Every run starts from a copy of one vector world, and ends when its items are durable and discovery has seen them.
Requests and messages are encoded beforehand, as a client on another machine would do at no cost to this one.
"""

import argparse
import base64
import http.client
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import orjson

from benchmarks.processes import MockKafka, Mosquitto, Redis, Server
from openworld import World
from openworld_services.sources import Pump

CLASSES, EXAMPLES = 20, 100  # examples per class
HTTP_WIDTH = 384  # a sentence embedding
SOURCE_WIDTH = 64  # Kafka's mock cluster keeps only 5 MB a partition
SOURCE_ITEMS = 20_000  # at most, for the same reason
BATCH = 1_000
SINGLES_PER_SECOND, SINGLES_SECONDS = 200, 10


class Bench:
    def __init__(self, scratch, width, count):
        self.scratch, self.width = Path(scratch), width
        self.random = np.random.default_rng(0)
        self.vectors = self.draw(self.random.integers(CLASSES + 1, size=count))  # one class is new
        classes = np.arange(CLASSES * EXAMPLES) % CLASSES
        self.taught = self.scratch / f"taught-{width}"
        with World.create(self.taught, kind="vector") as world:
            world.teach(self.draw(classes), classes.tolist())

    def draw(self, classes):
        centres = np.random.default_rng(1).normal(size=(100, self.width))
        return (centres[classes] + self.random.normal(size=(len(classes), self.width))).astype(np.float32)

    @contextmanager
    def folder(self):
        with tempfile.TemporaryDirectory(dir=self.scratch) as scratch:
            yield shutil.copytree(self.taught, Path(scratch, "world"))

    def batches(self):
        return [self.vectors[start : start + BATCH] for start in range(0, len(self.vectors), BATCH)]

    def library(self):
        with self.folder() as folder, World.open(folder) as world:
            world.recognize(self.vectors[:1])
            started = time.perf_counter()
            for batch in self.batches():
                world.ingest(batch)
            world.alerts()
            return len(self.vectors) / (time.perf_counter() - started)

    def http(self, encode, clients):
        bodies = [as_json({"items": encode(batch)}) for batch in self.batches()]
        with self.folder() as folder, Server(folder) as server, ThreadPoolExecutor(clients) as pool:
            post = poster(server)
            post("/recognize", as_json({"items": self.vectors[:1]}))
            started = time.perf_counter()
            list(pool.map(lambda body: post("/items", body), bodies))
            server.get("/alerts")
            rate = len(self.vectors) / (time.perf_counter() - started)
            assert (server.get("/status")["items"], server.get("/status")["bad"]) == (len(self.vectors), 0)
            return rate

    def latencies(self, learning):
        """Milliseconds from when each request was due, so that a stall counts against all that it delays."""
        bodies = [as_json({"items": [vector]}) for vector in self.vectors[: SINGLES_PER_SECOND * SINGLES_SECONDS]]
        with self.folder() as folder, Server(folder) as server, ThreadPoolExecutor(32) as pool:
            post = poster(server)
            lessons = [server.post("/items", items=self.draw([50 + n] * 50).tolist()) for n in range(SINGLES_SECONDS)]
            server.get("/alerts")

            def send(body, due):
                post("/items", body)
                return (time.perf_counter() - due) * 1000

            started, answers, labelled = time.perf_counter(), [], []
            for number, body in enumerate(bodies):
                due = started + number / SINGLES_PER_SECOND
                time.sleep(max(0, due - time.perf_counter()))
                answers.append(pool.submit(send, body, due))
                if learning and number % SINGLES_PER_SECOND == 0:
                    label = {"item_ids": [row["id"] for row in lessons.pop()["verdicts"]], "name": f"new {number}"}
                    labelled.append(pool.submit(post, "/labels", as_json(label)))
            for answer in labelled:
                answer.result()
            return [answer.result() for answer in answers]

    def pumped(self, url, fill=None):
        """Items a second from a source with a backlog. The clock starts at its first poll that gives anything."""
        with self.folder() as folder, World.open(folder) as world, closing(Pump(url)) as pump:
            world.recognize(self.vectors[:1])
            if fill:  # MQTT keeps messages only for a session that exists
                pump.move(world)
                pump.close()
                fill()
            done = 0
            while done < len(self.vectors):
                if not done:
                    started = time.perf_counter()
                done += len(pump.move(world) or ())
            world.alerts()
            seconds = time.perf_counter() - started
            assert (world.status().items, world.status().bad) == (len(self.vectors), 0)
            return done / seconds

    def stdin(self, path):
        script = (
            "import sys, time; from openworld import World; from openworld_services.sources import pump_url;"
            "world = World.open(sys.argv[1]); started = time.perf_counter(); pump_url(world, '-', len);"
            "world.alerts(); print(world.status().items / (time.perf_counter() - started))"
        )
        with self.folder() as folder, path.open("rb") as lines:
            return float(subprocess.check_output([sys.executable, "-c", script, folder], stdin=lines))


def as_json(value):
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def as_base64(batch):
    return [base64.b64encode(vector).decode() for vector in batch]


def poster(server):
    """The standard library's client, which takes least from the cores that it shares with the server."""
    idle = threading.local()

    def post(path, body):
        if not hasattr(idle, "connection"):
            idle.connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
        idle.connection.request("POST", f"/api/v1{path}", body, {"content-type": "application/json"})
        answer = idle.connection.getresponse()
        text = answer.read()
        assert answer.status == 200, text

    return post


def bare_redis(broker, count):
    """Each bare client reads, decodes and acknowledges in batches, and stores nothing."""
    client = broker.client()
    client.xgroup_create("items", "bare", id="0")
    started = time.perf_counter()
    while answer := client.xreadgroup("bare", "bare", {"items": ">"}, count=BATCH):
        client.xack("items", "bare", *[entry for entry, fields in answer[0][1] if orjson.loads(fields[b"data"])])
    return count / (time.perf_counter() - started)


def bare_mqtt(broker, payloads):
    from paho.mqtt.client import CallbackAPIVersion, Client

    client, received = Client(CallbackAPIVersion.VERSION2, "bare", clean_session=False), []
    client.on_message = lambda _client, _data, message: received.append(len(orjson.loads(message.payload)))
    client.on_subscribe = lambda *_: client.disconnect()
    client.connect("127.0.0.1", broker.port)
    client.subscribe("bare", qos=1)
    client.loop_forever()
    broker.send("bare", payloads)
    started = time.perf_counter()
    client.reconnect()
    while len(received) < len(payloads):
        client.loop()
    return len(payloads) / (time.perf_counter() - started)


def bare_kafka(broker, count):
    with closing(broker.consumer("items")) as consumer:
        consumer.poll()
        started, done = time.perf_counter(), 1
        while done < count:
            done += len([orjson.loads(message.value()) for message in consumer.consume(min(BATCH, count - done), 1)])
            consumer.commit(asynchronous=False)
        return count / (time.perf_counter() - started)


def table(*columns):
    print("\n| " + " | ".join(columns) + " |\n" + "| --- " * len(columns) + "|")
    return lambda *cells: print("| " + " | ".join(cells) + " |", flush=True)


def report_http(bench):
    row = table(f"Batches of {BATCH:,} × {bench.width}", "Items/s", "Share of the library")
    library = bench.library()
    runs = {"Library": library}
    for name, encode in {"JSON numbers": lambda batch: batch, "base64": as_base64}.items():
        runs |= {f"HTTP, {name}, {clients} at a time": bench.http(encode, clients) for clients in (1, 3)}
    for name, rate in runs.items():
        row(name, f"{rate:,.0f}", f"{rate / library:.0%}")

    row = table(f"Single items at {SINGLES_PER_SECOND} a second", "p50, ms", "p99, ms", "Slowest, ms")
    for name, learning in {"Steady": False, "A new class learned each second": True}.items():
        row(name, *(f"{value:.1f}" for value in np.percentile(bench.latencies(learning), [50, 99, 100])))


def report_sources(bench):
    row = table(f"Source, JSON × {bench.width}", "Items/s", "Share of the library", "Bare client", "Share of the lower")
    payloads = [as_json(vector) for vector in bench.vectors]
    library = bench.library()

    def report(name, rate, bare=None):
        beside = (f"{bare:,.0f}", f"{rate / min(bare, library):.0%}") if bare else ("", "")
        row(name, f"{rate:,.0f}", f"{rate / library:.0%}", *beside)

    report("Library", library)
    file = bench.scratch / "inbox" / "items.jsonl"
    file.parent.mkdir()
    file.write_bytes(b"\n".join([*payloads, b""]))
    report("Followed file", bench.pumped(str(file)))
    report("Watched folder", bench.pumped(str(file.parent)))
    report("stdin", bench.stdin(file))
    with Redis(bench.scratch / "redis") as broker:
        broker.send("items", payloads)
        report("Redis Streams", bench.pumped(broker.url("items")), bare_redis(broker, len(payloads)))
    with Mosquitto(bench.scratch / "mosquitto") as broker:
        rate = bench.pumped(broker.url("items"), lambda: broker.send("items", payloads))
        report("MQTT", rate, bare_mqtt(broker, payloads))
    with MockKafka() as broker:
        url = broker.url("items")
        broker.send("items", payloads)
        report("Kafka (mock cluster)", bench.pumped(url), bare_kafka(broker, len(payloads)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=30_000)
    count = parser.parse_args().items
    with tempfile.TemporaryDirectory() as scratch:
        report_http(Bench(scratch, HTTP_WIDTH, count))
        report_sources(Bench(scratch, SOURCE_WIDTH, min(count, SOURCE_ITEMS)))


if __name__ == "__main__":
    main()
