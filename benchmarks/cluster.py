"""Two Ray nodes and PostgreSQL on this machine. Run as root: python -m benchmarks.cluster [OPTION]

Kills a replica, a node, the learner, the database and the worker in turn during a stream, and checks what was stored.
It runs in a network namespace that has nothing but loopback, so the options need their models downloaded already.
"""

import argparse
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx2
import numpy as np
import orjson
from huggingface_hub.constants import HF_HOME
from PIL import Image

from benchmarks.brokers import Redis
from benchmarks.faults import TAUGHT, Stream, notified, taught_world
from benchmarks.processes import (
    PATIENCE,
    Postgres,
    Server,
    Webhook,
    descendants,
    kill_with_descendants,
    listening,
    wait_until,
)
from openworld import World

HEAD = "127.0.0.1:6380"  # the namespace is ours, so every port is free
OPENWORLD = [sys.executable, "-m", "openworld_services.cli"]
SMALL_STORE = "--object-store-memory=100000000"  # Ray would reserve a third of the memory for each node
BACKFILL_ITEMS = 7_000  # four batches
TEXTS, TEXT_EXAMPLES, WARM_TEXTS = 12_288, 1_000, 2_560


class Cluster(ExitStack):
    """A head and a second node, with a core each."""

    def __init__(self, scratch):
        super().__init__()
        assert [name for _, name in socket.if_nameindex()] == ["lo"]
        self.scratch = Path(scratch)
        self.environment = os.environ | {"HOME": scratch, "RAY_TMPDIR": scratch, "HF_HOME": HF_HOME}

    def start(self):
        head = self.run("head", "node", "--cpus", 1, "--", SMALL_STORE)
        self.postgres = self.enter_context(Postgres())
        wait_until(lambda: listening(6380), "the head")
        self.nodes = [head, self.run("node", "node", "--join", HEAD, "--cpus", 1, "--", SMALL_STORE)]
        wait_until(lambda: all("Ray runtime started" in self.log(name) for name in ("head", "node")), "the nodes")

    def run(self, name, *arguments, **options):
        with (self.scratch / f"{name}.log").open("a") as log:
            options = {"stdout": log, "stderr": log, "env": self.environment | {"PYTHONUNBUFFERED": "1"}} | options
            process = subprocess.Popen([*OPENWORLD, *map(str, arguments)], **options)
        self.callback(kill_with_descendants, process)
        return process

    def log(self, name):
        return (self.scratch / f"{name}.log").read_text()

    def replica(self, node):
        """The process id of the one on this node, if it is there."""
        for pid in descendants(self.nodes[node].pid):
            with suppress(OSError):
                if Path(f"/proc/{pid}/cmdline").read_bytes().startswith(b"ray::Replica"):
                    return pid
        return None


class Trial:
    """A stream through Redis, a copy of the world at each model version, and the check of one against the other."""

    def __init__(self, cluster, world, redis):
        self.cluster, self.world, self.redis = cluster, world, redis
        self.stream, self.sent, self.labels, self.copies = Stream(0), {}, {}, {}
        self.version = self.copy_model()

    def copy_model(self):
        folder = tempfile.mkdtemp(dir=self.cluster.scratch)
        self.world.backup(folder)
        with World.open(folder) as copy:
            version = copy.status().model_version
        self.copies[version] = folder
        return version

    def note(self, rows):
        self.sent |= {row["metadata"]["n"]: (row["item"], self.version) for row in rows}

    @contextmanager
    def streaming(self):
        stop = threading.Event()

        def feed():
            while not stop.wait(0.05):
                self.note(rows := self.stream.take(12))
                self.redis.send("items", map(orjson.dumps, rows))

        (thread := threading.Thread(target=feed)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def caught_up(self):
        """Seconds until an item that is sent now is stored."""
        started, sent = time.monotonic(), len(self.sent)
        wait_until(lambda: (self.latest().metadata or {}).get("n", 0) > sent, "the stream")
        return time.monotonic() - started

    def latest(self):
        return self.world.items(limit=1)[0]

    def label(self, server):
        """Seconds from the label's answer to the first stored verdict of the new model."""
        item = next(item for item in self.world.items() if item.label is None and item.metadata["class"] < TAUGHT)
        name = f"class {item.metadata['class']}"
        server.post("/labels", item_ids=[item.id], name=name)
        self.labels[item.id], started = name, time.monotonic()
        self.version += 1
        wait_until(lambda: self.latest().verdict.model_version == self.version, "the new model")
        seconds = time.monotonic() - started
        assert self.copy_model() == self.version
        return seconds

    def kill_while_learning(self, server):
        def label():
            with suppress(httpx2.TransportError):
                server.post("/labels", item_ids=[self.latest().id], name="never acknowledged")

        (thread := threading.Thread(target=label)).start()
        time.sleep(0.03)
        server.kill()
        thread.join()

    def backfill(self):
        rows = []
        while len(rows) < BACKFILL_ITEMS:
            rows += self.stream.take(500)
        file = self.cluster.scratch / "backfill.jsonl"
        file.write_bytes(b"\n".join(map(orjson.dumps, rows)))
        self.note(rows)
        ingest = self.cluster.run("ingest", "ingest", self.world.path, file, "--ray", HEAD, stdout=subprocess.PIPE)
        printed = [orjson.loads(line)["metadata"] for line in ingest.communicate(timeout=2 * PATIENCE)[0].splitlines()]
        assert printed == [row["metadata"] for row in rows], self.cluster.log("ingest")

    def check(self, webhook):
        items, alerts = self.world.verdicts(limit=10**6), self.world.alerts()
        versions = {item.verdict.model_version for item in items}
        stored = Counter(item.metadata["n"] for item in items)
        with suppress(TimeoutError):
            wait_until(lambda: published(self.redis) >= {item.id for item in items})
            wait_until(lambda: notified(webhook) >= {alert.id for alert in alerts})
        lost = [
            *(self.sent.keys() - stored.keys()),
            *({item.id for item in items} - published(self.redis)),
            *({alert.id for alert in alerts} - notified(webhook)),
            *(id_ for id_, name in self.labels.items() if self.world.item(id_).label != name),
        ]
        groups = Counter(alert.group_id for alert in alerts if alert.kind == "new_class")
        return {
            "items": len(self.sent),
            "alerts": len(alerts),
            "lost": len(lost),
            "stored twice": sum(count > 1 for count in (*stored.values(), *groups.values())),
            "model versions": len(versions),
            "verdicts of an outdated model": sum(
                item.verdict.model_version < self.sent[item.metadata["n"]][1] for item in items
            ),
            "verdicts unlike one process's": sum(self.unlike(items, version) for version in versions),
        }

    def unlike(self, items, version):
        items = [item for item in items if item.verdict.model_version == version]
        with World.open(self.copies[version]) as copy:
            alone = copy.recognize([self.sent[item.metadata["n"]][0] for item in items])
        return sum(
            item.verdict.label != label or bool(abs(item.verdict.novelty - novelty) > 1e-4)
            for item, label, novelty in zip(items, alone.labels, alone.novelty, strict=True)
        )


def published(redis):
    return {orjson.loads(message)["id"] for message in redis.listen("verdicts")()}


def _with_a_batch(replica):
    """Stops it until it is sure to have been given one."""
    os.kill(replica, signal.SIGSTOP)
    time.sleep(0.5)
    return replica


def faults(cluster):
    folder, seconds = cluster.scratch / "world", {}
    taught_world(folder, Stream(1))
    assert cluster.run("move", "move", folder, "--database", cluster.postgres.new_database()).wait() == 0
    redis, webhook = cluster.enter_context(Redis(cluster.scratch / "redis")), cluster.enter_context(Webhook())
    trial = Trial(cluster, cluster.enter_context(World.open(folder)), redis)
    source, publish, notify = redis.url("items"), redis.url("verdicts"), webhook.url

    learner = cluster.enter_context(Server(folder, publish=[publish], notify=[notify]))
    jobs = ["--source", source, "--publish", publish, "--notify", notify]
    worker = cluster.run("worker", "worker", folder, "--ray", HEAD, *jobs)
    with trial.streaming():
        wait_until(lambda: cluster.replica(0) and cluster.replica(1), "a replica on each node")
        trial.caught_up()
        seconds["a new model"] = trial.label(learner)

        os.kill(first := _with_a_batch(cluster.replica(0)), signal.SIGKILL)
        seconds["a replica killed"] = trial.caught_up()
        wait_until(lambda: cluster.replica(0) not in (None, first), "Ray to restart the replica")

        _with_a_batch(cluster.replica(1))
        kill_with_descendants(cluster.nodes[1])
        seconds["a node killed"] = trial.caught_up()

        assert cluster.log("worker").count("standing by") == 4  # for discovery, refit, publishing and alerts
        trial.kill_while_learning(learner)
        started = time.monotonic()
        wait_until(lambda: cluster.log("worker").count("took over") == 4, "the takeover")
        seconds["the learner killed"] = time.monotonic() - started
        trial.version = trial.copy_model()

        cluster.postgres.kill()
        wait_until(lambda: "will retry" in cluster.log("worker"), "the outage")
        cluster.postgres.start()
        seconds["the database killed"] = trial.caught_up()

        successor = cluster.enter_context(Server(folder, sources=[source], publish=[publish], notify=[notify]))
        trial.label(successor)
        worker.kill()
        seconds["the worker killed"] = trial.caught_up()
    with suppress(TimeoutError):
        wait_until(lambda: trial.world.status().items >= len(trial.sent))
    trial.backfill()
    return trial.check(webhook) | {f"seconds to go on after {what}": round(took, 1) for what, took in seconds.items()}


def raw_log(cluster):
    """An empty world must take the file's first lines as usual, whichever replica is quickest."""
    folder, file = cluster.scratch / "logs", cluster.scratch / "app.log"
    news = {2_500: "disk sda is full", 4_500: "replica lags behind", 6_500: "certificate has expired"}
    messages = [news.get(number, f"request {number} served in {number % 90} ms") for number in range(BACKFILL_ITEMS)]
    file.write_text("".join(f"2024-05-01 12:00:00 {message}\n" for message in messages))
    with World.create(folder, kind="log", database=cluster.postgres.new_database()) as world:
        assert cluster.run("log", "ingest", folder, file, "--ray", HEAD).wait() == 0, cluster.log("log")
        alerted = {alert.evidence.template.removeprefix("<*> ") for alert in world.alerts()}
    return {"missed or false alerts on a log": len(alerted ^ {*news.values()})}


def changed_encoder(cluster):
    """Running replicas follow a world of photos as it changes to the inspection encoder."""
    folder, inbox, random = cluster.scratch / "parts", cluster.scratch / "inbox", np.random.default_rng(0)
    photos = random.normal(128, 6, (20, 112, 112)).astype(np.uint8)
    photos[13::2, 40:70, 50:54] = 0  # a scratch
    inbox.mkdir()
    with World.create(folder, kind="image", database=cluster.postgres.new_database()) as world:
        world.teach(photos[:12], ["good"] * 12)
        cluster.run("photos", "worker", folder, "--ray", HEAD, "--source", inbox)
        unlike = 0
        for start in (12, 16):
            for number in range(start, start + 4):
                Image.fromarray(photos[number]).save(inbox / f"{number}.png")
            wait_until(lambda start=start: world.status().items == start - 8, "the photos")
            items = world.items(limit=4)
            unlike += sum(abs(item.verdict.novelty - item.current.novelty) > 1e-3 for item in items)
            if start == 12:
                world.refit(encoder="inspection")
        scratched = next(item for item in items if item.metadata["file"].endswith("19.png"))
        row, column = divmod(int(world.explain_stored(scratched.id).heatmap.argmax()), 112)
    return {"photos unlike one process's": unlike, "hottest pixel of a scratch at 40-70, 50-54": [row, column]}


def speed(cluster, data):
    """The clock starts once every replica has loaded the model, and ends at the last verdict."""
    from benchmarks.datasets import load
    from openworld.encoders.choices import ENGLISH
    from openworld.encoders.hub import model_folder
    from openworld.encoders.text.recipe import FILES

    found, random = load(data, "clinc150"), np.random.default_rng(0)
    examples, file = random.choice(found.train, TEXT_EXAMPLES, replace=False), cluster.scratch / "texts.jsonl"
    texts = found.take(random.choice(found.train, WARM_TEXTS + TEXTS, replace=False))
    file.write_bytes(b"\n".join(orjson.dumps({"text": text}) for text in texts))
    model = str(model_folder(ENGLISH, *FILES))
    with World.create(cluster.scratch / "taught", kind="text", encoder=model) as world:
        world.teach(found.take(examples), found.labels[examples])

    def rate(name, *options, threads=1):
        with World.open(cluster.scratch / "taught") as taught:
            taught.backup(folder := cluster.scratch / name)
        World.move(folder, cluster.postgres.new_database())
        environment = cluster.environment | {"OMP_NUM_THREADS": str(threads)}
        ingest = cluster.run(name, "ingest", folder, file, *options, stdout=subprocess.PIPE, env=environment)
        arrivals = [time.perf_counter() for _ in ingest.stdout]
        assert ingest.wait() == 0, cluster.log(name)
        return round(TEXTS / (arrivals[-1] - arrivals[WARM_TEXTS - 1]))

    one, two = (rate(f"replicas-{count}", "--ray", HEAD, "--replicas", count) for count in (1, 2))
    return {
        "texts a second, one replica": one,
        "texts a second, two replicas": two,
        "two against one": round(two / one, 2),
        "texts a second without Ray, on two threads": rate("alone", threads=2),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speed", type=Path, metavar="DATA_FOLDER", help="time one replica and two on clinc150")
    parser.add_argument("--photos", action="store_true", help="stream photos while their encoder changes")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.isolated:
        again = [sys.executable, "-m", "benchmarks.cluster", *sys.argv[1:], "--isolated"]
        os.execvp("unshare", ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *again])
    with tempfile.TemporaryDirectory() as scratch, Cluster(scratch) as cluster:
        try:
            cluster.start()
            if options.photos:
                result = changed_encoder(cluster)
            else:
                result = speed(cluster, options.speed) if options.speed else raw_log(cluster) | faults(cluster)
            print(json.dumps(result, indent=2))
        except BaseException:
            for log in cluster.scratch.glob("*.log"):
                print(f"{log.name}:\n{log.read_text()[-3000:]}", file=sys.stderr)
            raise


if __name__ == "__main__":
    main()
